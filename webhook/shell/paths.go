package shell

import (
	"path"
	"strings"
)

// Path resolves the name of a file against cwd, which may be empty, and removes . and .. from it. The home directory
// stays ~. Links are not followed.
func Path(name, cwd string) string { return display(resolve(name, resolve(cwd, ""))) }

func resolve(name, cwd string) string {
	return join(cwd, expandHome(strings.ReplaceAll(name, `\`, "/")))
}

func expandHome(name string) string {
	if name == "~" || strings.HasPrefix(name, "~/") {
		return home + name[1:]
	}
	return name
}

func join(cwd, name string) string {
	if path.IsAbs(name) || strings.HasPrefix(name, unknown) {
		return path.Clean(name)
	}
	joined := path.Join(cwd, name)
	if strings.HasPrefix(joined, "~") { // a file that is really called ~
		return "./" + joined
	}
	return joined
}

func hasWildcard(text string) bool {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '*', '?', '[':
			return true
		}
	}
	return false
}

// Match reports whether a path matches one of the patterns and none of those that start with !. Case is ignored.
//
// A pattern that starts with / or ~ matches whole paths, and any other matches their ends. One that ends in /** matches
// a directory and all below it. A wildcard in the path itself matches the names that a pattern spells out, so .e*
// matches .env. So that *.json does not match every file of that kind, this takes a pattern with a slash or a leading dot.
func Match(name string, patterns []string) bool {
	name = strings.ToLower(name)
	wild := hasWildcard(name)
	matched := false
	for _, pattern := range patterns {
		pattern, exempts := strings.CutPrefix(pattern, "!")
		if exempts || matched {
			continue
		}
		matched = matchTree(name, strings.ToLower(pattern), wild && (strings.HasPrefix(pattern, ".") || strings.Contains(pattern, "/")))
	}
	if !matched {
		return false
	}
	for _, pattern := range patterns {
		if pattern, exempts := strings.CutPrefix(pattern, "!"); exempts && matchTree(name, strings.ToLower(pattern), false) {
			return false
		}
	}
	return true
}

func matchTree(name, pattern string, wild bool) bool {
	pattern, below := strings.CutSuffix(pattern, "/**")
	for !matchEnd(name, pattern, wild) {
		slash := strings.LastIndexByte(name, '/')
		if !below || slash < 0 {
			return false
		}
		name = name[:slash]
	}
	return true
}

// matchEnd compares segments from the last to the first.
func matchEnd(name, pattern string, wild bool) bool {
	for {
		nameSlash, patternSlash := strings.LastIndexByte(name, '/'), strings.LastIndexByte(pattern, '/')
		segment, want := name[nameSlash+1:], pattern[patternSlash+1:]
		switch {
		case patternSlash < 0 && (want == "" || want == "~"):
			return name == want
		case !matchSegment(segment, want, wild):
			return false
		case patternSlash < 0:
			return true
		case nameSlash < 0:
			return false
		}
		name, pattern = name[:nameSlash], pattern[:patternSlash]
	}
}

func matchSegment(segment, want string, wild bool) bool {
	if segment == "" || want == "" {
		return segment == want
	}
	if matched, _ := path.Match(want, segment); matched {
		return true
	}
	if !wild || want[0] == '.' && segment[0] != '.' { // a shell's wildcards pass over a leading dot
		return false
	}
	matched, _ := path.Match(strings.ReplaceAll(segment, "[!", "[^"), want)
	return matched
}
