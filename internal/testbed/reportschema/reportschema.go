// Package reportschema holds JSON output to the published schema.
package reportschema

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Path returns the schema's file.
func Path() string {
	_, source, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(source), "..", "..", "..", "docs", "report.schema.json")
}

// Validate checks one report. Unlike the published schema, it refuses a field that is not documented.
func Validate(report []byte) error {
	schema, err := closedSchema()
	if err != nil {
		return err
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(report))
	if err != nil {
		return err
	}
	return schema.Validate(document)
}

var closedSchema = sync.OnceValues(func() (*jsonschema.Schema, error) {
	text, err := os.ReadFile(Path())
	if err != nil {
		return nil, err
	}
	text = bytes.ReplaceAll(text, []byte(`"properties":`), []byte(`"additionalProperties": false, "properties":`))
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	if err := compiler.AddResource("report.json", document); err != nil {
		return nil, err
	}
	return compiler.Compile("report.json")
})
