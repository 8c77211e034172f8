package xdcr

import (
	"fmt"
	"math"
	"slices"

	"github.com/replforensics/replforensics/timeline/event/xdcr"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// reach says which keys a fault can have hit. Empty vBuckets or collections mean any.
type reach struct {
	harms       []harm // none: it leaves no difference that xdcrDiffer sees
	vbs         []xdcr.VB
	collections []string
}

// unsentWrites is what a mutation that never arrives leaves behind.
var unsentWrites = []harm{absent, outdated, undeleted, contested}

// within returns the differences that are consistent with a fault. The others are certainly not its work.
func (r *route) within(fault reach) []*group {
	count := r.vbCount
	return slices.DeleteFunc(r.differing(fault.harms...), func(g *group) bool {
		if _, hit := slices.BinarySearch(fault.vbs, g.slot%xdcr.VB(max(count, 1))); !hit && count > 0 && len(fault.vbs) > 0 {
			return true
		}
		name, known := r.comparison.collectionOf(g.groupKey)
		return known && len(fault.collections) > 0 && !slices.Contains(fault.collections, name)
	})
}

// worth says what it proves that keys are consistent with a fault.
func (r *route) worth(fault reach) string {
	hit, all := keysIn(r.within(fault)), keysIn(r.differences)
	if hit == 0 {
		return ""
	}
	match := fmt.Sprintf("%d of the %s that xdcrDiffer lists %s consistent with this finding", hit, phrase.Count(all, "key"), phrase.Agree(hit, "is", "are"))
	count := r.vbCount
	if count == 0 || len(fault.vbs) == 0 || len(fault.vbs) >= count {
		return match + ". That is no evidence for it, as a key in any vBucket would be."
	}
	share := float64(len(fault.vbs)) / float64(count)
	return fmt.Sprintf("%s, which covers %d of %d vBuckets. The chance of so many by luck is %s.", match, len(fault.vbs), count, chance(hit, all, share))
}

// chance words the probability that at least hit of all keys fall into a share of the vBuckets.
func chance(hit, all int64, share float64) string {
	const negligible = 1e-9
	logFactorial := func(n int64) float64 { value, _ := math.Lgamma(float64(n + 1)); return value }
	sum := 0.0
	for k := hit; k <= all; k++ {
		sum += math.Exp(logFactorial(all) - logFactorial(k) - logFactorial(all-k) + float64(k)*math.Log(share) + float64(all-k)*math.Log1p(-share))
	}
	switch {
	case sum < negligible:
		return "below 1 in a billion"
	case sum > 0.5:
		return "better than even, so the match proves nothing"
	}
	return fmt.Sprintf("1 in %.0f", 1/sum)
}
