package policy

import (
	"slices"
	"strings"
)

// toolIndex finds the tools that match a name without trying every family's.
type toolIndex struct {
	// byPrefix has each tool under its name up to the first *.
	byPrefix map[string][]Binding
	// globLengths lists the lengths of the globs' prefixes.
	globLengths []int
}

func (x *toolIndex) add(binding Binding) {
	prefix, _, wild := strings.Cut(string(binding.Tool.Name), "*")
	x.byPrefix[prefix] = append(x.byPrefix[prefix], binding)
	if wild && !slices.Contains(x.globLengths, len(prefix)) {
		x.globLengths = append(x.globLengths, len(prefix))
	}
}

// find returns a list that the caller must not change.
func (x *toolIndex) find(tool string) []Binding {
	found := slices.Clip(x.byPrefix[tool]) // with the whole name as its prefix, a pattern fails only if it asks for more
	if slices.ContainsFunc(found, func(b Binding) bool { return !matches(b.Tool.Name, tool) }) {
		found = slices.DeleteFunc(slices.Clone(found), func(b Binding) bool { return !matches(b.Tool.Name, tool) })
	}
	for _, length := range x.globLengths {
		if length >= len(tool) {
			continue
		}
		for _, binding := range x.byPrefix[tool[:length]] {
			if matches(binding.Tool.Name, tool) {
				found = append(found, binding)
			}
		}
	}
	return found
}
