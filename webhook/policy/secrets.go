package policy

import "slices"

// ContextSecrets lists the paths within a context that any family declares secret. They hold for every call, since a
// session's events belong to no tool.
func (s *Snapshot) ContextSecrets() [][]string { return slices.Clip(s.contextSecrets) }

// Secrets appends the paths that any family declares secret for a tool, whichever callers that family covers.
func (s *Snapshot) Secrets(paths [][]string, tool string) [][]string {
	for _, binding := range s.tools.find(tool) {
		for _, secret := range binding.Tool.secrets {
			paths = withPath(paths, secret)
		}
	}
	return paths
}

func withPath(paths [][]string, path []string) [][]string {
	if slices.ContainsFunc(paths, func(known []string) bool { return slices.Equal(known, path) }) {
		return paths
	}
	return append(paths, path)
}
