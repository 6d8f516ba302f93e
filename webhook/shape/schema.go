// Package shape compiles JSON Schemas, and knows which names they declare.
package shape

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// Schema is a compiled JSON Schema.
type Schema struct {
	compiled *jsonschema.Schema
	// Shape has the names that the schema declares.
	Shape Shape
}

const schemaURL = "urn:checkrein:schema"

var english = message.NewPrinter(language.English)

// Compile reads a schema. It may refer to its own parts only, never to a file or a URL.
func Compile(text []byte) (*Schema, error) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	if err := findYAMLSlip(document); err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(schemaURL, document); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(schemaURL)
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return nil, errors.New(describe("schema", invalid.Err))
	}
	if outside, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, fmt.Errorf("%s is outside the schema: copy what it holds into $defs", outside.URL)
	}
	if err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), schemaURL, ""))
	}
	return &Schema{compiled: compiled, Shape: Shape{nodeOf(compiled, map[*jsonschema.Schema]*node{})}}, nil
}

// Validate checks a decoded value, which messages call by the given name.
func (s *Schema) Validate(name string, value any) error {
	if err := s.compiled.Validate(value); err != nil {
		return errors.New(describe(name, err))
	}
	return nil
}

// describe lists the first few faults, in an order that is the same each time.
func describe(name string, err error) string {
	const most = 5
	failure, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err.Error()
	}
	var faults []string
	var collect func(*jsonschema.ValidationError)
	collect = func(failure *jsonschema.ValidationError) {
		if extra, ok := failure.ErrorKind.(*kind.AdditionalProperties); ok {
			slices.Sort(extra.Properties)
		}
		if len(failure.Causes) == 0 {
			place := strings.Join(append([]string{name}, failure.InstanceLocation...), ".")
			faults = append(faults, place+": "+failure.ErrorKind.LocalizedString(english))
		}
		for _, cause := range failure.Causes[:min(len(failure.Causes), 100)] {
			collect(cause)
		}
	}
	collect(failure)
	slices.Sort(faults)
	faults = slices.Compact(faults)
	return strings.Join(faults[:min(len(faults), most)], "; ")
}

// findYAMLSlip finds the traces of an unquoted y, n, yes, no, on or off, which kubectl turns into a boolean.
func findYAMLSlip(schema any) error {
	const advice = "YAML reads an unquoted y, n, yes, no, on or off as a boolean, so put it in quotes"
	isBool := func(value any) bool { _, ok := value.(bool); return ok }
	var children []any
	switch schema := schema.(type) {
	case []any:
		children = schema
	case map[string]any:
		properties, _ := schema["properties"].(map[string]any)
		required, _ := schema["required"].([]any)
		enum, _ := schema["enum"].([]any)
		switch {
		case properties["true"] != nil || properties["false"] != nil:
			return errors.New("a property is named true or false: " + advice)
		case slices.ContainsFunc(required, isBool):
			return errors.New("required lists a boolean: " + advice)
		case schema["type"] == "string" && slices.ContainsFunc(enum, isBool):
			return errors.New("an enum of strings lists a boolean: " + advice)
		}
		for _, child := range schema {
			children = append(children, child)
		}
	}
	for _, child := range children {
		if err := findYAMLSlip(child); err != nil {
			return err
		}
	}
	return nil
}
