package redact

import (
	"strconv"
	"strings"
)

var (
	// commandKeys hold something that will be run.
	commandKeys = strings.Fields(`command commands cmd script argv shell code sql statement`)
	// descriptiveKeys say which secret is meant, and stay readable inside an object with a secret name.
	descriptiveKeys = strings.Fields(`name id type kind namespace user username scope scopes provider region path file
		url host description version secretName apiVersion`)
	pairNames = []string{"name", "key", "Name", "Key"}
)

// place is what the way to a value says about it.
type place struct {
	paths    [][]string // what is left of the declared paths that lead through here
	declared bool
	secrecy  secrecy
	login    bool // the value is user:password
	command  bool
}

// under returns the place of an object's key.
func (p place) under(key string, object map[string]any) place {
	next := place{declared: p.declared, secrecy: secrecyOf(key), command: p.command || isAnyOf(key, commandKeys)}
	for _, path := range p.paths {
		if len(path) > 0 && (path[0] == "*" || strings.EqualFold(path[0], key)) {
			next.follow(path)
		}
	}
	if p.secrecy >= likely && !next.command && !isAnyOf(key, descriptiveKeys) {
		next.secrecy = max(next.secrecy, likely)
	}
	if key == "value" || key == "Value" {
		for _, field := range pairNames {
			if name, ok := object[field].(string); ok {
				next.secrecy = max(next.secrecy, secrecyOf(name))
			}
		}
	}
	return next
}

// at returns the place of a list's element, which may follow a flag or a header's name.
func (p place) at(i int, list []any) place {
	next := p
	next.paths = p.paths[:len(p.paths):len(p.paths)]
	for _, path := range p.paths {
		if path[0] == "*" && len(path) == 1 || digit.at(path[0], 0) && path[0] == strconv.Itoa(i) {
			next.follow(path)
		} else if _, isObject := list[i].(map[string]any); path[0] == "*" && isObject && len(p.paths) < maxPaths {
			next.follow(path) // items.*.card is what people write for a list, too
		}
	}
	if i == 0 {
		return next
	}
	before, _ := list[i-1].(string)
	current, _ := list[i].(string)
	switch {
	case strings.HasPrefix(current, "-"):
	case before == "-u" || before == "--user":
		next.login = list[0] == "curl"
	case isSecretFlag(before), len(list) == 2 && strings.EqualFold(before, "authorization"):
		next.secrecy = certain
	}
	return next
}

func (p *place) follow(path []string) {
	if len(path) == 1 {
		p.declared = true
	} else {
		p.paths = append(p.paths, path[1:])
	}
}

// secretIn returns the part of s that is secret because of where it stands, or an empty span.
func (p place) secretIn(s string) span {
	switch {
	case s == Mark:
		return span{}
	case p.declared:
		return span{0, len(s)}
	case p.login && inertPart(s) == len(s):
		return afterUser(s, span{0, len(s)})
	case p.secrecy == public:
		return span{}
	}
	start := afterScheme(s, 0)
	switch value := s[start:]; {
	case standsIn(value) && !isDollarWord(value), substitutes(value):
		return span{}
	case p.secrecy == possible && start == 0 && !looksRandom(value):
		return span{}
	case p.secrecy == likely && len(value) < shortestInside && upper.all(value):
		return span{} // "token": "USDC" says what is being paid
	}
	return span{start, len(s)}
}

// isDollarWord picks out $uperSecret, which is a variable in a script but a password in a field of its own.
func isDollarWord(s string) bool { return hasAnyPrefix(s, "$") && word.all(s[1:]) && lower.some(s) }

// substitutes reports whether a shell would run a command with arguments to get the value.
func substitutes(s string) bool {
	for _, marks := range [][2]string{{"$(", ")"}, {"`", "`"}} {
		_, rest, _ := strings.Cut(s, marks[0])
		if command, _, closed := strings.Cut(rest, marks[1]); closed && command != "" && (blank.some(command) || pathLike.all(command)) {
			return true
		}
	}
	return false
}
