package text

import (
	"fmt"
	"strings"
	"testing"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/report"
)

func TestSubjectsThatShareALineKeepTheirCautions(t *testing.T) {
	var answer report.Report
	for shard := range 8 {
		answer.Data = append(answer.Data, report.Account{
			Subject: fmt.Sprint("shard ", shard), Status: detectors.Lost, Summary: "It lacks writes.",
			Cautions: []string{"Do not flush.", fmt.Sprintf("Do not start node-%d.", shard)},
		})
	}
	var out strings.Builder
	if err := Write(&out, &answer, Style{}); err != nil {
		t.Fatal(err)
	}
	if text := out.String(); !strings.Contains(text, "3 more") || strings.Count(text, "Do not start") != 8 || strings.Count(text, "Do not flush") != 1 {
		t.Error(text)
	}
}
