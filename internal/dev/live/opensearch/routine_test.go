//go:build opensearch && unix

package opensearch

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/replforensics/replforensics/internal/catalog"
	"github.com/replforensics/replforensics/internal/dev/testcase/inmemory"
	"github.com/replforensics/replforensics/report"
)

// Each step takes a copy away or adds one, most of them without a logged change of health.
func TestLiveLogsOfRoutineWorkHaveNoGap(t *testing.T) {
	c := startCluster(t, 1)
	do := func(method, path, body string) {
		c.ask(method, path, body)
		c.awaitGreen()
	}
	do("PUT", "_snapshot/backups", fmt.Sprintf(`{"type":"fs","settings":{"location":%q}}`, filepath.Join(c.dir, "snapshots")))
	do("PUT", "orders", `{"settings":{"number_of_replicas":1,"replication.type":"SEGMENT"}}`)
	c.ask("POST", "orders/_bulk?refresh", "{\"index\":{}}\n{\"n\":1}\n")
	do("PUT", "_snapshot/backups/1?wait_for_completion=true", `{"indices":"orders"}`)
	do("PUT", "orders/_settings", `{"number_of_replicas":2}`)
	do("PUT", "orders/_settings", `{"number_of_replicas":1}`)
	_, replica, _ := c.placement("orders", 0)
	do("POST", "_cluster/reroute", fmt.Sprintf(`{"commands":[{"cancel":{"index":"orders","shard":0,"node":%q}}]}`, replica))
	do("POST", "orders/_close", "")
	do("POST", "orders/_open", "")
	do("POST", "_snapshot/backups/1/_restore?wait_for_completion=true", `{"rename_pattern":"orders","rename_replacement":"copy"}`)
	do("POST", "copy/_close", "")
	do("POST", "_snapshot/backups/1/_restore?wait_for_completion=true", `{"rename_pattern":"orders","rename_replacement":"copy"}`)
	do("DELETE", "copy", "")
	do("POST", "_snapshot/backups/1/_restore?wait_for_completion=true", `{"rename_pattern":"orders","rename_replacement":"copy"}`)
	do("PUT", "orders/_settings", `{"auto_expand_replicas":"0-all"}`)
	do("PUT", "orders/_block/write", "")
	do("POST", "orders/_clone/clone", "")
	c.nodes[2].stop(syscall.SIGKILL)
	c.start(c.nodes[2])
	c.awaitGreen()

	logs := map[string]string{}
	for _, n := range c.nodes {
		text, err := os.ReadFile(filepath.Join(n.dir, "logs", clusterName+".log"))
		c.must(err)
		logs[n.name+"/"+clusterName+".log"] = string(text)
	}
	gaps := func() (all []report.Gap) {
		for _, check := range inmemory.Analyze(t, logs, catalog.Detectors).Checks {
			all = append(all, check.Gaps...)
		}
		return all
	}
	if found := gaps(); len(found) > 0 {
		t.Errorf("the whole logs have a gap: %+v", found[0])
	}
	for name, text := range logs {
		logs[name] = regexp.MustCompile(`.*updating number_of_.*\n`).ReplaceAllString(text, "")
	}
	if len(gaps()) == 0 {
		t.Error("the logs pass for whole without the lines that explain a change of health")
	}
}
