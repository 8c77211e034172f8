package vshard

import (
	"fmt"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline/event/vshard"
)

// The live tests run these steps on vshard 0.1.19 to 0.1.42.
const (
	freezeAdvice = "Pause failover, call vshard.storage.rebalancer_disable() on the masters, stop writes to these buckets, and copy every xlog and snapshot."
	thawAdvice   = "Check that the masters' active buckets add up to bucket_count, call vshard.router._route_map_clear() on the routers, " +
		"and vshard.storage.rebalancer_enable() on the masters."
	salvageAdvice = "Export the rows with salvage, review the script and run it on every master: each takes only the buckets that it owns."

	// From 0.1.22 bucket_force_drop refuses an active bucket. Every release accepts the states of a transfer.
	dropCode = "`local b = box.space._bucket; local g = b:format()[4] and {generation = (b:get(id)[4] or {generation = 0}).generation + 1}; " +
		"box.atomic(function() if g then b:update(id, {{'=', 2, 'readonly'}}) end b:replace{id, 'sending', owner, g} b:replace{id, 'sent', owner, g} end)`"
	forceCaution = "Do not pass {force = true} to bucket_delete_garbage, whatever its error suggests: that leaves the bucket active and empty."
)

// dropAdvice says how to end a doubling, and on which masters where the files show that.
func (a *audit) dropAdvice(ids []vshard.BucketID) string {
	type pair struct{ stale, kept *instance }
	var pairs []pair
	buckets := map[pair][]vshard.BucketID{}
	for _, id := range ids {
		if held := a.holdings[id]; held != nil && len(held.owners) > 1 {
			for _, stale := range held.owners[1:] {
				p := pair{stale, held.owners[0]}
				if buckets[p] = append(buckets[p], id); len(buckets[p]) == 1 {
					pairs = append(pairs, p)
				}
			}
		}
	}
	var places []string
	for _, p := range pairs {
		places = append(places, fmt.Sprintf("%s on %s, with owner = '%s'", namedBuckets(buckets[p]), p.stale.Name, p.kept.set.key()))
	}
	if len(places) == 0 {
		places = []string{"each stale bucket on its master, with the other replicaset's UUID or name as owner"}
	}
	return fmt.Sprintf("Only once you have settled the keys that the script leaves alone, and seen each bucket active on both masters, give up %s. "+
		"Run this for each id, and the collector removes the rows: %s", strings.Join(places, "; "), dropCode)
}

func (c *cluster) salvageCommand() detectors.Command {
	return detectors.Command{Purpose: "Export the rows that the owners lack", Words: []string{"salvage", "--data", c.id(), "--format", "lua"}}
}

// rebuildAdvice is the way out where a former master's rows must never arrive, or cannot.
func rebuildAdvice(former *instance) string {
	advice := fmt.Sprintf("Stop %s, keep its files for every later analysis, and let it join anew from an empty folder, so that its old rows are never replayed. "+
		"Then set box.cfg.replication on its master to {} and back.", former.Name)
	if former.set.master == nil || slices.Contains(former.set.silentSuccessors(), former) {
		return fmt.Sprintf("Skip this step if vshard.storage.info() shows %s as master, which the input does not rule out. %s", former.Name, advice)
	}
	return advice
}
