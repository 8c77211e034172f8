package tarantool

import (
	"testing"

	"github.com/replforensics/replforensics/timeline"
)

func TestSuspicionDoesNotWidenAProvenLoss(t *testing.T) {
	node := &timeline.Node{ID: "a"}
	clues := (&lossReview{}).weigh([]clue{
		{span: span{1, 3, 11}, author: node, proven: true},
		{span: span{1, 1, 19}, author: node},
		{span: span{1, 30, 32}, author: node},
	})
	if len(clues) != 3 || clues[1].span != (span{1, 3, 11}) || clues[2].span != (span{1, 30, 32}) {
		t.Errorf("got %v", clues)
	}
}
