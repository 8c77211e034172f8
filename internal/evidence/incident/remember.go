package incident

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/replforensics/replforensics/internal/evidence/ingest"
)

// readingArguments gives the options that bear on an answer, as they would be typed.
func (in *Incident) readingArguments() (arguments []string) {
	if in.options.ShardIndex != "" {
		arguments = append(arguments, "--shard-index="+in.options.ShardIndex)
	}
	for _, name := range slices.Sorted(maps.Keys(in.options.Zones)) {
		value := in.options.Zones[name].String()
		if name != "" {
			value = name + "=" + value
		}
		arguments = append(arguments, zoneFlag+"="+value)
	}
	return arguments
}

// question names an answer that the index may remember, with all that it depends on but the data.
func (in *Incident) question(subject ...string) string {
	return fmt.Sprintf("%q", slices.Concat(subject, in.readingArguments(), []string{ingest.Build()}))
}

func (in *Incident) recall(question string, answer any) bool {
	encoded, ok := in.index.Recall(question)
	return ok && json.Unmarshal(encoded, answer) == nil
}

// remember only saves time, so its failure is none of the command's.
func (in *Incident) remember(question string, answer any) {
	if in.dir == "" || in.Err() != nil {
		return
	}
	if encoded, err := json.Marshal(answer); err == nil {
		_ = in.index.Remember(question, encoded)
	}
}
