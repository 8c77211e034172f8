// Package collect holds the shell scripts that gather evidence on a node.
// Package parsers/collected reads the notes that they leave in their archives.
package collect

import (
	"embed"
	"fmt"
	"strings"

	"github.com/replforensics/replforensics/timeline"
)

//go:embed *.sh
var files embed.FS

// Systems lists the systems that have a script. vshard's is Tarantool's.
var Systems = []string{"tarantool", "opensearch", "xdcr"}

// Script returns the script of a system.
func Script(name string) ([]byte, error) {
	system := string(timeline.System(strings.ToLower(name)).CollectedAs())
	parts := []string{system + ".usage", "common", "processes", system}
	if system == "xdcr" { // Couchbase's own tools find its processes
		parts = []string{system + ".usage", "common", system}
	}
	var script []byte
	for _, part := range parts {
		text, err := files.ReadFile(part + ".sh")
		if err != nil {
			return nil, fmt.Errorf("there is no script for %q; choose from %s", name, strings.Join(Systems, ", "))
		}
		script = append(script, text...)
	}
	return script, nil
}
