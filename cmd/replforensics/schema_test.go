package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/replforensics/replforensics/internal/dev/testcase"
)

// strictSchema refuses unlisted fields, so that none is added without its entry.
// The published schema allows them, as later releases may have more.
func strictSchema(t *testing.T, name string) *jsonschema.Schema {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	for _, file := range []string{"analyze.schema.json", "triage.schema.json"} {
		text, err := os.ReadFile(filepath.Join(projectRoot, "docs", "schema", file))
		if err != nil {
			t.Fatal(err)
		}
		strict := strings.ReplaceAll(string(text), `"properties":`, `"additionalProperties": false, "properties":`)
		document, err := jsonschema.UnmarshalJSON(strings.NewReader(strict))
		if err == nil {
			err = compiler.AddResource(file, document)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return compiler.MustCompile(name)
}

func validate(t *testing.T, schema *jsonschema.Schema, output string) {
	t.Helper()
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(output))
	if err == nil {
		err = schema.Validate(document)
	}
	if err != nil {
		t.Error(err)
	}
}

func TestAnalyzeFollowsItsSchema(t *testing.T) {
	schema := strictSchema(t, "analyze.schema.json")
	eachCase(t, func(t *testing.T, c incidentCase) {
		validate(t, schema, c.analysis(t).raw)
		validate(t, schema, c.analysis(t, "--redact").raw)
	})
}

func TestTriageFollowsItsSchema(t *testing.T) {
	t.Parallel()
	queues, err := filepath.Glob(testcase.Fixture("tickets", "*", "input"))
	if err != nil {
		t.Fatal(err)
	}
	validate(t, strictSchema(t, "triage.schema.json"), succeed(t, append([]string{"triage", "--format", "json", testcase.Fixture(lostTail)}, queues...)...))
}
