//go:build unix

package main

import (
	"fmt"
	"time"

	"github.com/replforensics/replforensics/internal/dev/waltest"
)

var _ = growing("hand-offs", 5_000, writeHandOffs)

// writeHandOffs has the primary of one shard move back and forth. Each move costs the replica a conflict and a rebuild.
func writeHandOffs(out files, count int) (findings []string) {
	now := time.Unix(waltest.Epoch, 0).UTC()
	log := func(node int, level, logger, format string, args ...any) {
		name := fmt.Sprintf("node-%d.log", node)
		now = now.Add(10 * time.Second)
		out[name] = fmt.Appendf(out[name], "[%s][%-5s][%s] [node-%d] [orders][0]%s\n", now.Format("2006-01-02T15:04:05,000"), level, logger, node, fmt.Sprintf(format, args...))
	}
	const replica, recovery = 3, "o.o.i.r.RecoverySourceHandler"
	for move := range count {
		from, to := 1+move%2, 2-move%2
		log(from, "TRACE", recovery, "[recover to node-%d] performing relocation hand-off", to)
		log(replica, "WARN", "o.o.i.c.IndicesClusterStateService", " marking and sending shard failed due to [shard failure, reason [replication failure]]\n"+
			"java.lang.IllegalStateException: Shard [orders][0] has local copies of segments that differ from the primary")
		log(to, "TRACE", recovery, "[recover to node-%d] finalizing recovery took [48ms]", replica)
		findings = append(findings, confirmed("opensearch-segment-conflict"))
	}
	return findings
}
