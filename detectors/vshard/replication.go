package vshard

import (
	"github.com/replforensics/replforensics/detectors/tarantool" //nolint:depguard // a sharded cluster is made of Tarantool's replica sets
)

// Whether replication works within a replicaset is for Tarantool's signatures to say.

// cutOff reports whether a holder's rows are proved never to reach a follower.
func (a *audit) cutOff(follower, holder *instance) bool {
	link := [2]*instance{follower, holder}
	answer, known := a.cutLinks.Load(link)
	if !known {
		answer, _ = a.cutLinks.LoadOrStore(link, follower != nil && tarantool.CutOff(a.pass, follower.Node, holder.Node))
	}
	return answer.(bool)
}
