package policy

import (
	"slices"
	"strings"

	"checkrein.dev/checkrein/api/v1alpha1"
)

// matches reports whether a pattern covers a tool. Only * is special, so names need no escaping.
func matches(pattern v1alpha1.ToolPattern, tool string) bool {
	prefix, rest, wild := strings.Cut(string(pattern), "*")
	tool, ok := strings.CutPrefix(tool, prefix)
	if !ok || !wild {
		return ok && tool == ""
	}
	for {
		var part string
		if part, rest, wild = strings.Cut(rest, "*"); !wild {
			return strings.HasSuffix(tool, part)
		}
		if _, tool, ok = strings.Cut(tool, part); !ok {
			return false
		}
	}
}

// Covers reports whether a `tools` list takes in a tool. An empty list takes in all.
func Covers(patterns []v1alpha1.ToolPattern, tool string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(p v1alpha1.ToolPattern) bool { return matches(p, tool) })
}

func isGlob(pattern v1alpha1.ToolPattern) bool { return strings.Contains(string(pattern), "*") }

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
