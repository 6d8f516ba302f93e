package shape

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"checkrein.dev/checkrein/webhook/call"
)

// Shape is everything that is declared about one value. Shapes are joined by appending.
type Shape []*node

// node is one declaration.
type node struct {
	fields map[string]Shape
	// members describes the items of a list, and the values of an object whose keys are free.
	members Shape
	// closed is set where nothing lies within but the fields, even if there are none.
	closed bool
}

// Opaque is the shape of a value whose inside is not described, so that any name within it counts as declared.
func Opaque() Shape { return Shape{{}} }

// Closed is the shape of a value within which no name is declared.
func Closed() Shape { return Shape{{closed: true}} }

// Under returns the shape of a document that has s at the given path.
func (s Shape) Under(path call.Path) Shape {
	for _, step := range slices.Backward(path) {
		if isIndex(step) {
			s = Shape{{members: s}}
		} else {
			s = Shape{{fields: map[string]Shape{step: s}}}
		}
	}
	return s
}

func isIndex(step string) bool {
	_, err := strconv.Atoi(step)
	return err == nil || step == call.Wildcard
}

// nodeOf gathers the names of a schema through its references, branches and conditions.
func nodeOf(schema *jsonschema.Schema, known map[*jsonschema.Schema]*node) *node {
	if known[schema] != nil {
		return known[schema]
	}
	n := &node{fields: map[string]Shape{}}
	known[schema] = n
	n.closed = schema.Types != nil && !slices.ContainsFunc(schema.Types.ToStrings(), func(name string) bool {
		return name == "object" || name == "array"
	})
	for parts, i := []*jsonschema.Schema{schema}, 0; i < len(parts); i++ {
		part := parts[i]
		for name, property := range part.Properties {
			n.fields[name] = append(n.fields[name], nodeOf(property, known))
		}
		for _, name := range part.Required {
			n.fields[name] = append(n.fields[name], &node{})
		}
		for _, member := range memberSchemas(part) {
			n.members = append(n.members, nodeOf(member, known))
		}
		branches := slices.Concat([]*jsonschema.Schema{part.Ref, part.If, part.Then, part.Else},
			part.AllOf, part.AnyOf, part.OneOf, slices.Collect(maps.Values(part.DependentSchemas)))
		for _, branch := range branches {
			if branch != nil && !slices.Contains(parts, branch) {
				parts = append(parts, branch)
			}
		}
	}
	return n
}

func memberSchemas(schema *jsonschema.Schema) []*jsonschema.Schema {
	item, _ := schema.Items.(*jsonschema.Schema)
	tuple, _ := schema.Items.([]*jsonschema.Schema)
	additional, _ := schema.AdditionalProperties.(*jsonschema.Schema)
	members := slices.Concat([]*jsonschema.Schema{item, schema.Items2020, schema.Contains, additional},
		tuple, schema.PrefixItems, slices.Collect(maps.Values(schema.PatternProperties)))
	return slices.DeleteFunc(members, func(member *jsonschema.Schema) bool { return member == nil })
}

// Undeclared returns the start of path up to the first name that nothing declares, and the names that could stand
// there. It returns nil if the whole path is declared.
func (s Shape) Undeclared(path call.Path) (prefix call.Path, declared []string) {
	for i, step := range path {
		var next Shape
		var names []string
		closed := false
		for _, n := range s {
			closed = closed || n.closed
			for name, field := range n.fields {
				names = append(names, name)
				if name == step || step == call.Wildcard {
					next = next.with(field)
				}
			}
		}
		if isIndex(step) || len(names) == 0 {
			next = next.with(s.members())
		}
		if len(next) == 0 {
			if isIndex(step) || (len(names) == 0 && !closed) {
				return nil, nil
			}
			slices.Sort(names)
			return path[:i+1], slices.Compact(names)
		}
		s = next
	}
	return nil, nil
}

// Lookalike finds a key within value that is not declared, but differs only in letter case from one that is. Many
// tools would read it as that one, unseen by the rules. It returns the key's path and the declared name.
func (s Shape) Lookalike(value any) (call.Path, string) {
	switch value := value.(type) {
	case call.Object:
		for key, child := range value {
			next := s.field(key)
			if next == nil {
				if name := s.folded(key); name != "" {
					return call.Path{key}, name
				}
				next = s.members()
			}
			if path, name := next.Lookalike(child); path != nil {
				return slices.Insert(path, 0, key), name
			}
		}
	case []any:
		members := s.members()
		for i := 0; i < len(value) && members != nil; i++ {
			if path, name := members.Lookalike(value[i]); path != nil {
				return slices.Insert(path, 0, strconv.Itoa(i)), name
			}
		}
	}
	return nil, ""
}

func (s Shape) field(name string) (field Shape) {
	for _, n := range s {
		field = field.with(n.fields[name])
	}
	return field
}

func (s Shape) members() (members Shape) {
	for _, n := range s {
		members = members.with(n.members)
	}
	return members
}

func (s Shape) folded(key string) string {
	for _, n := range s {
		for name := range n.fields {
			if strings.EqualFold(name, key) {
				return name
			}
		}
	}
	return ""
}

// with joins two shapes without repeats, which a recursive schema would double at each level.
func (s Shape) with(other Shape) Shape {
	if s == nil {
		return slices.Clip(other)
	}
	for _, n := range other {
		if !slices.Contains(s, n) {
			s = append(s, n)
		}
	}
	return s
}
