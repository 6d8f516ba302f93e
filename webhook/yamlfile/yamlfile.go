// Package yamlfile reads YAML as kubectl does, and remembers the line of every field for error messages.
package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	kjson "sigs.k8s.io/json"
	kyaml "sigs.k8s.io/yaml"
)

// MaxBytes is the size of the largest file that Read accepts.
const MaxBytes = 64 << 20

// Document is one object of a file.
type Document struct {
	File       string
	APIVersion string
	Kind       string
	node       *yaml.Node
	// again reads the document anew, for a Locator.
	again func() Document
}

// Locator finds lines in a document without keeping its tree, which is many times the size of its text.
type Locator func(field string, line int) string

// Locator returns the document's Place in a form that is cheap to keep.
func (d Document) Locator() Locator {
	again := d.again
	return func(field string, line int) string { return again().Place(field, line) }
}

// Read returns the objects in a file. Empty documents are passed over, and a List gives its items.
func Read(file string) ([]Document, error) {
	if info, err := os.Stat(file); err == nil && info.Size() > MaxBytes {
		return nil, fmt.Errorf("%s: the file is over 64 MiB: split it", file)
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	return Parse(file, text)
}

// Parse is Read for text that is in memory.
func Parse(file string, text []byte) ([]Document, error) {
	text = bytes.ReplaceAll(text, []byte("\n\ufeff"), []byte("\n")) // files that were joined keep their byte order marks
	documents, err := parse(file, text)
	again := sync.OnceValues(func() ([]Document, error) { return parse(file, text) })
	for i := range documents {
		documents[i].again = func() Document { same, _ := again(); return same[i] }
	}
	return documents, err
}

func parse(file string, text []byte) ([]Document, error) {
	var documents []Document
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: %s", file, plainer.Replace(err.Error()))
		}
		documents = append(documents, unwrap(file, root.Content[0])...)
	}
}

var plainer = strings.NewReplacer("yaml: ", "", "cannot start any token", "cannot start any token, such as a tab: indent with spaces")

func unwrap(file string, node *yaml.Node) []Document {
	if node.Tag == "!!null" {
		return nil
	}
	d := Document{File: file, node: node}
	d.APIVersion, d.Kind = d.text("apiVersion"), d.text("kind")
	items := node
	if strings.HasSuffix(d.Kind, "List") {
		_, items = child(node, "items")
	}
	if items == nil || items.Kind != yaml.SequenceNode {
		return []Document{d}
	}
	var documents []Document
	for _, item := range items.Content {
		documents = append(documents, unwrap(file, item)...)
	}
	return documents
}

func (d Document) text(field string) string {
	if _, value := child(d.node, field); value != nil {
		return value.Value
	}
	return ""
}

// Has reports whether the document has a top-level field.
func (d Document) Has(field string) bool {
	key, _ := child(d.node, field)
	return key != nil
}

// Without returns the document less a top-level field.
func (d Document) Without(field string) Document {
	if key, _ := child(d.node, field); key != nil {
		node, i := *d.node, slices.Index(d.node.Content, key)
		node.Content = slices.Concat(node.Content[:i], node.Content[i+2:])
		d.node = &node
	}
	return d
}

// JSON converts the document under kubectl's rules, in which yes and no are booleans.
func (d Document) JSON() ([]byte, error) {
	if err := d.checkKeys(d.node); err != nil {
		return nil, err
	}
	text, err := yaml.Marshal(d.node)
	if err == nil {
		text, err = kyaml.YAMLToJSON(text)
	}
	if err != nil {
		return nil, d.Errorf("", "%v", err)
	}
	return text, nil
}

var booleans = []string{"y", "n", "yes", "no", "on", "off"}

// checkKeys names the slips that the conversion would hide.
func (d Document) checkKeys(node *yaml.Node) error {
	lines := map[string]int{}
	for i, inner := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			if inner.Style == 0 && slices.Contains(booleans, strings.ToLower(inner.Value)) {
				return fmt.Errorf("%s:%d: YAML reads the key %s as a boolean: write %q in quotes", d.File, inner.Line, inner.Value, inner.Value)
			}
			if first := lines[inner.Value]; first != 0 {
				return fmt.Errorf("%s:%d: the key %s is a duplicate of that on line %d: remove one, or put --- between two resources",
					d.File, inner.Line, inner.Value, first)
			}
			lines[inner.Value] = inner.Line
		}
		if inner.Style == yaml.FoldedStyle {
			inner.Style = yaml.DoubleQuotedStyle // the library adds line breaks when it writes a folded block
		}
		if err := d.checkKeys(inner); err != nil {
			return err
		}
	}
	return nil
}

// Unmarshal decodes the document's JSON, and refuses unknown fields.
func (d Document) Unmarshal(text []byte, into any) error {
	unknown, err := kjson.UnmarshalStrict(text, into)
	if err != nil {
		return d.Errorf(fieldOf(err), "%s", strings.TrimPrefix(err.Error(), "json: "))
	}
	for i, err := range unknown {
		unknown[i] = d.Errorf(fieldOf(err), "%v", err)
	}
	return errors.Join(unknown...)
}

func fieldOf(err error) string {
	if field, ok := errors.AsType[kjson.FieldError](err); ok {
		return field.FieldPath()
	}
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return mistyped.Field
	}
	return ""
}

// Errorf makes an error that starts with the file and line of a field.
func (d Document) Errorf(field, format string, args ...any) error {
	return fmt.Errorf("%s: %s", d.Place(field, 0), fmt.Sprintf(format, args...))
}

// Place returns "file:line" for a field such as spec.limits[0].max, or for the nearest parent that exists.
// Within a block of text, such as Rego, line counts from 1.
func (d Document) Place(field string, line int) string {
	node, at := d.node, d.node.Line
	for _, step := range strings.FieldsFunc(field, func(r rune) bool { return strings.ContainsRune(".[]", r) }) {
		key, value := child(node, step)
		if key == nil {
			break
		}
		node, at = value, key.Line
	}
	if node.Style&yaml.LiteralStyle != 0 && line > 0 {
		at = node.Line + line
	}
	return fmt.Sprintf("%s:%d", d.File, at)
}

// child steps into a mapping or a sequence. An item is its own key.
func child(node *yaml.Node, step string) (key, value *yaml.Node) {
	for i, inner := range node.Content {
		if node.Kind == yaml.SequenceNode && strconv.Itoa(i) == step {
			return inner, inner
		}
		if node.Kind == yaml.MappingNode && i%2 == 0 && inner.Value == step {
			return inner, node.Content[i+1]
		}
	}
	return nil, nil
}
