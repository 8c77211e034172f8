package testcase

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
)

// Truth is what a case's truth.json says that an analysis must find.
type Truth struct {
	Provenance string    `json:"provenance"`
	Findings   []Finding `json:"findings"`
	Args       []string  `json:"args"`
	Answer     struct {
		Status []string   `json:"status"` // any of these is right for the worst account
		Cite   []struct{} `json:"cite"`   // lines that show a fault
	} `json:"answer"`
}

// Finding is the part of a finding that a truth states.
type Finding struct {
	Detector string         `json:"detector"`
	Verdict  string         `json:"verdict"`
	Facts    map[string]any `json:"facts"`
	Severity string         `json:"severity"`
	Optional bool           `json:"optional"` // a side fault, which may be reported or not
}

// ReadTruth reads the truth.json of the case in dir.
func ReadTruth(dir string) (truth Truth, err error) {
	text, err := os.ReadFile(filepath.Join(dir, "truth.json"))
	if err == nil {
		err = json.Unmarshal(text, &truth)
	}
	return truth, err
}

// comparedFacts are those that hold however the files are named. A truth's other facts are context.
var comparedFacts = strings.Fields(`
	replication source_manifest_uid target_manifest_old target_manifest_new vb_count resume_seqno_total
	vbs vbs_without_task vbs_with_short_task gap_vb_count gap_seqno_total gaps lost_target_seqnos
	outcome instance_uuid replica_id lost_lsn_from lost_lsn_to reused_lsn_from reused_lsn_to
	missing_lsn_from missing_lsn_to missing differing_keys
	index shard old_primary_node new_primary_node replica_node segments kind
	cause doubled_count bucket_ids stale_replicaset old_master new_master still_doubled_at_end
	writes_to_stale_copy_count writes_to_moved_copy_count buckets_written_on_both rows_lost_count row_count`)

// Listed are the signatures whose findings a truth lists in full. The others are judged by the data verdict.
var Listed = strings.Fields(`
	xdcr-default-manifest xdcr-backfill-before-checkpoint xdcr-stream-end-stall xdcr-idle-target-failover xdcr-backfill-dropped-collection
	xdcr-stale-backfill-checkpoint xdcr-checkpoint-out-of-order opensearch-segment-conflict opensearch-failover-segment-conflict
	opensearch-segment-mismatch opensearch-old-primary-call opensearch-replica-stuck-stale tarantool-lost-wal-tail tarantool-split-brain
	tarantool-write-conflict tarantool-wal-gap tarantool-lsn-order vshard-doubled-bucket vshard-lost-bucket vshard-stuck-transfer vshard-stray-rows`)

// Healthy reports whether no harm may be claimed of the case.
func (t Truth) Healthy() bool {
	if len(t.Answer.Status) == 0 {
		return len(t.Findings) == 0
	}
	return !slices.Contains(t.Answer.Status, "lost") && !slices.Contains(t.Answer.Status, "diverged") && !slices.Contains(t.Answer.Status, "unknown")
}

// Faults lists how findings differ from the truth.
func (t Truth) Faults(found []Finding) (faults []string) {
	isSideFault := func(f Finding) bool {
		harm := f.Verdict == "confirmed" && (f.Severity == "data-loss" || f.Severity == "divergence")
		if !slices.Contains(Listed, f.Detector) && (!harm || !t.Healthy()) {
			return true
		}
		return slices.ContainsFunc(t.Findings, func(want Finding) bool { return want.Optional && want.Detector == f.Detector })
	}
	unpaired := slices.DeleteFunc(slices.Clone(found), isSideFault)
	for _, want := range slices.DeleteFunc(slices.Clone(t.Findings), isSideFault) {
		closest, fewest := -1, []string{"missed " + want.Detector}
		for i, got := range unpaired {
			if differences := want.differences(got); got.Detector == want.Detector && (closest < 0 || len(differences) < len(fewest)) {
				closest, fewest = i, differences
			}
		}
		if faults = append(faults, fewest...); closest >= 0 {
			unpaired = slices.Delete(unpaired, closest, closest+1)
		}
	}
	for _, got := range unpaired {
		faults = append(faults, fmt.Sprintf("false alarm: %s (%s)", got.Detector, got.Verdict))
	}
	return faults
}

func (f Finding) differences(got Finding) (differences []string) {
	if got.Verdict != f.Verdict {
		differences = append(differences, fmt.Sprintf("%s is %s, want %s", f.Detector, got.Verdict, f.Verdict))
	}
	for _, name := range comparedFacts {
		if want, stated := f.Facts[name]; stated && !factHolds(name, want, got.Facts) {
			differences = append(differences, fmt.Sprintf("%s: %s is %.80s, want %.80s", f.Detector, name, fmt.Sprint(got.Facts[name]), fmt.Sprint(want)))
		}
	}
	return differences
}

func factHolds(name string, want any, facts map[string]any) bool {
	if name != "differing_keys" {
		return reflect.DeepEqual(facts[name], want)
	}
	wanted, got := keySet(want), keySet(facts[name])
	for key := range wanted {
		if !got[key] {
			return false
		}
	}
	return len(got) == len(wanted) || facts["keys_exact"] == false
}

func keySet(keys any) map[string]bool {
	set := map[string]bool{}
	list, _ := keys.([]any)
	for _, item := range list {
		key, _ := item.(map[string]any)
		set[fmt.Sprint(key["space_id"], key["key"])] = true
	}
	return set
}
