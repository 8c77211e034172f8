package tarantool

import (
	"testing"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

func TestSuspicionDoesNotWidenAProvenLoss(t *testing.T) {
	node := &timeline.Node{ID: "a"}
	clues := (&lossReview{}).weigh([]clue{
		{Span: wal.Span{Origin: 1, From: 3, To: 11}, author: node, proven: true},
		{Span: wal.Span{Origin: 1, From: 1, To: 19}, author: node, witness: node},
		{Span: wal.Span{Origin: 1, From: 30, To: 32}, author: node, witness: node},
	})
	if len(clues) != 3 || clues[1].Span != (wal.Span{Origin: 1, From: 3, To: 11}) || clues[2].Span != (wal.Span{Origin: 1, From: 30, To: 32}) {
		t.Errorf("got %v", clues)
	}
}
