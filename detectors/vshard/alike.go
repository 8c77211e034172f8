package vshard

import (
	"slices"
	"strings"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline/event/vshard"
)

// A report names the first keys of each kind and counts the rest. So unless a
// repair needs them all, one key of a bucket stands for the later ones of its kind.

// keyKind is all that a report tells of a key that it does not name, but for its bucket.
type keyKind struct {
	space, mayCome                string
	outcome                       outcome
	right, ofDoubling, ofLostRows bool
	owner, author, awaited        *instance
	strayOn                       string // the names of the masters that hold it without its bucket
	cause                         lossCause
	actor                         *instance
}

type keysOfKind struct {
	named    int
	byBucket map[vshard.BucketID]*harmedKey
}

func (a *audit) kindOf(k *harmedKey) keyKind {
	kind := keyKind{
		space: k.Space, mayCome: k.mayCome, outcome: k.outcome, right: k.right, ofDoubling: a.isDueToDoubling(k), ofLostRows: a.isOfLostRows(k),
		owner: k.owner, author: k.missing[0].in, strayOn: strings.Join(namesOf(k.strayOn), "\n"), cause: k.story.lossCause, actor: k.story.actor,
	}
	if k.awaited != nil {
		kind.awaited = k.awaited.in
	}
	return kind
}

// addHarmed keeps a key, or counts it with one that is alike.
func (a *audit) addHarmed(k *harmedKey) {
	if !a.repairing {
		kind := a.kindOf(k)
		alike := a.kinds[kind]
		if alike == nil {
			alike = &keysOfKind{byBucket: map[vshard.BucketID]*harmedKey{}}
			a.kinds[kind] = alike
		}
		switch standIn := alike.byBucket[k.bucket]; {
		case alike.named <= detectors.MaxKeys:
			alike.named++
		case standIn == nil:
			alike.byBucket[k.bucket] = k
		default:
			standIn.alike, a.abridged = standIn.alike+1, true
			return
		}
	}
	a.harmed = append(a.harmed, k)
}

func countKeys(keys []*harmedKey) (count int) {
	for _, k := range keys {
		count += 1 + k.alike
	}
	return count
}

// withOutcome returns those of the keys that came to an outcome.
func withOutcome(keys []*harmedKey, o outcome) []*harmedKey {
	return slices.DeleteFunc(slices.Clone(keys), func(k *harmedKey) bool { return k.outcome != o })
}

func countGone(keys []*harmedKey) int { return countKeys(withOutcome(keys, gone)) }
