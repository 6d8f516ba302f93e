package redact

import (
	"slices"
	"strconv"
	"strings"
)

const (
	// A value under shortestEcho bytes says too little to be looked for; under shortestInside it counts as a whole word only.
	shortestEcho   = 3
	shortestInside = 6
	// telling is how much of a secret's beginning gives it away, and so is hidden without the rest.
	telling = 32
	// longestPhrase keeps a passage that an agent passed off as a password from vanishing out of what it read.
	longestPhrase = 64
)

// echoes are the values hidden by path or key, to be hidden wherever else they appear.
type echoes struct {
	values []string // sorted by seal
	heads  [1 << 12]bool
}

func head(s string) int { return int(s[0]&15)<<8 | int(s[1]&15)<<4 | int(s[2]&15) }

// add takes a value unless hiding it elsewhere could hide what the call does.
func (e *echoes) add(value string, declared bool) {
	value = strings.TrimSpace(value)
	if len(value) < shortestEcho || isAnyOf(value, keywords) || strings.Contains(Mark, value) {
		return
	}
	if !declared && (isAddress(value) || len(value) > longestPhrase && blank.some(value)) {
		return
	}
	e.values = append(e.values, value)
	e.heads[head(value)] = true
	// A rule that prints an object shows its strings quoted.
	if strings.ContainsAny(value, "\"\\\n") {
		quoted := strconv.Quote(value)
		e.values = append(e.values, quoted[1:len(quoted)-1])
		e.heads[head(quoted[1:])] = true
	}
}

func isAddress(s string) bool {
	user, host, _ := strings.Cut(s, "@")
	dot := strings.LastIndexByte(host, '.')
	return strings.Contains(s, "://") || word.all(user) && dot > 0 && word.all(host) && lower.all(host[dot+1:])
}

func (e *echoes) seal() {
	slices.Sort(e.values)
	e.values = slices.Compact(e.values)
}

// find adds the places of the values in s. In a command it leaves all that could be a program, a flag or a path.
func (e *echoes) find(found []span, s string, command bool) []span {
	for i := 0; i+shortestEcho <= len(s); i++ {
		if !e.heads[head(s[i:])] {
			continue
		}
		end := i + e.longest(s[i:])
		if end == i || end-i < shortestInside && (alphanumeric.at(s, i-1) || alphanumeric.at(s, end)) {
			continue
		}
		if !command || isOpaque(s[i:end]) {
			found = append(found, span{i, end})
		}
		i = end - 1
	}
	return found
}

// longest returns the length of the longest value that s begins with. Its cost follows the length of the match, or
// is bounded, whatever the values are.
func (e *echoes) longest(s string) int {
	for len(s) >= shortestEcho {
		at, exact := slices.BinarySearch(e.values, s)
		if exact {
			return len(s)
		}
		before, after := 0, 0
		if at > 0 {
			before = sharedPrefix(e.values[at-1], s)
		}
		if at < len(e.values) {
			after = sharedPrefix(e.values[at], s)
		}
		if shared := max(before, after); shared >= telling {
			return shared
		}
		if at > 0 && before == len(e.values[at-1]) {
			return before
		}
		s = s[:before]
	}
	return 0
}

// sharedPrefix returns how many bytes a and b begin with in common, in whole characters.
func sharedPrefix(a, b string) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	for n > 0 && n < len(b) && b[n]&0xC0 == 0x80 {
		n--
	}
	return n
}

var (
	grouped = classOf(numerals + " -")
	wordy   = classOf(lowerCase + "_-./:")
)

// isOpaque reports whether s means nothing to someone who reads a command.
func isOpaque(s string) bool {
	switch {
	case grouped.all(s):
		return true
	case blank.some(s), inertPart(s) < len(s), isPath(s), s[0] == '-':
		return false
	case letter.all(s) && len(s) < 12:
		return false
	}
	return lower.all(s) || !wordy.all(s)
}
