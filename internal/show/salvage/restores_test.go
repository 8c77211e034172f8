package salvage_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/replforensics/replforensics/detectors"
	w "github.com/replforensics/replforensics/internal/dev/waltest"
	"github.com/replforensics/replforensics/internal/show/salvage"
	"github.com/replforensics/replforensics/internal/show/walprint"
	"github.com/replforensics/replforensics/timeline"
)

type noFiles struct{ detectors.Input }

func (noFiles) Nodes(timeline.System) []*timeline.Node { return nil }

func restore(id, group int, reason string) detectors.Restore {
	return detectors.Restore{
		Space: "orders", Key: w.Pack(w.A{id}), Group: group, Reason: reason, Rows: []detectors.RestoredRow{{Node: "replica"}},
		Found: detectors.Held{Known: true}, Wanted: detectors.Held{Known: true, Tuple: w.Pack(w.A{id, "new"})},
	}
}

func TestRestoresAreJudgedByGroup(t *testing.T) {
	groups := []detectors.Restore{restore(1, 1, ""), restore(2, 0, ""), restore(3, 1, "superseded"), restore(4, 0, "superseded")}
	differing := []detectors.Restore{restore(1, 0, ""), restore(2, 0, "")}
	differing[1].Found.Tuple = w.Pack(w.A{2, "paid"})
	for name, test := range map[string]struct {
		job  salvage.Job
		want []string
	}{
		"lost":  {salvage.Job{Restores: groups}, []string{"[1] manual REPLACE", "[3] manual REPLACE", "[2] restore REPLACE", "[4] manual REPLACE"}},
		"split": {salvage.Job{Restores: groups, Split: true}, []string{"[1] restore REPLACE", "[3] manual REPLACE", "[2] restore REPLACE", "[4] manual REPLACE"}},
		"the serving copy wins, but deletes nothing": {
			salvage.Job{Restores: differing, Diverged: true, Nodes: []string{"replica"}},
			[]string{"[1] conflict DELETE", "[2] restore REPLACE", "[1] conflict REPLACE", "[2] conflict REPLACE"},
		},
		"the serving copy is chosen": {
			salvage.Job{Restores: differing, Diverged: true, Side: "serving copy"}, []string{"[1] restore DELETE", "[2] restore REPLACE"},
		},
		"another copy is chosen": {
			salvage.Job{Restores: differing, Diverged: true, Nodes: []string{"replica"}, Side: "replica"}, []string{"[1] restore REPLACE", "[2] restore REPLACE"},
		},
	} {
		plan, err := salvage.New(noFiles{}, test.job)
		if err != nil {
			t.Fatal(err)
		}
		var out bytes.Buffer
		if err := plan.WriteJSONL(walprint.NewExactPrinter(&out, nil)); err != nil {
			t.Fatal(err)
		}
		var got []string
		for text := range bytes.Lines(out.Bytes()) {
			var line struct {
				Key          json.RawMessage
				Status, Type string
			}
			if err := json.Unmarshal(text, &line); err != nil {
				t.Fatal(err)
			}
			got = append(got, string(line.Key)+" "+line.Status+" "+line.Type)
		}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestTransactionTooLargeForOneCommitIsSetApartWhole(t *testing.T) {
	var job salvage.Job
	for id := range 100_001 {
		job.Restores = append(job.Restores, restore(id, 1, ""))
	}
	plan, err := salvage.New(noFiles{}, job)
	if err != nil {
		t.Fatal(err)
	}
	defer plan.Close()
	if got := plan.Summary(); !strings.Contains(got, "0 keys to restore, 0 in conflict, 100001 to do by hand") || !strings.Contains(got, "--split-transactions") {
		t.Error(got)
	}
}
