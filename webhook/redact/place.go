package redact

import (
	"slices"
	"strconv"
	"strings"
)

var (
	// commandKeys hold something that will be run.
	commandKeys = strings.Fields(`command commands cmd script argv shell code sql statement`)
	// descriptiveKeys say which secret is meant, and stay readable inside an object with a secret name.
	descriptiveKeys = strings.Fields(`name id type kind namespace user username scope scopes provider region path file
		url host description version secretName apiVersion`)
	// loginKeys are secret as the whole name of a field, though not as a word in a text.
	loginKeys = strings.Fields(`pass pw pwd otp totp pin`)
	pairNames = []string{"name", "key", "Name", "Key"}
)

// place is what the way to a value says about it.
type place struct {
	paths    [][]string // what is left of the declared paths that lead through here
	declared bool
	secrecy  secrecy
	login    bool // the value is user:password
	command  bool
	skip     int // bytes before the secret, as in -pSECRET
}

// under returns the place of an object's key.
func (p place) under(key string, object map[string]any) place {
	next := place{declared: p.declared, secrecy: secrecyOf(key), command: p.command || isAnyOf(key, commandKeys)}
	for _, path := range p.paths {
		if len(path) > 0 && (path[0] == "*" || sameName(path[0], key)) {
			next.follow(path)
		}
	}
	if isAnyOf(key, loginKeys) {
		next.secrecy = certain
	}
	if p.secrecy >= likely && !next.command && !isAnyOf(key, descriptiveKeys) {
		next.secrecy = max(next.secrecy, likely)
	}
	if next.secrecy == possible && isLogin(key) {
		text, _ := object[key].(string)
		next.login = isUserAndPassword(text)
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

// sameName takes card_number, cardNumber and Card-Number for one name.
func sameName(a, b string) bool {
	for a != "" && b != "" {
		endA, endB := joiner.seek(a, 0), joiner.seek(b, 0)
		n := min(endA, endB)
		if !strings.EqualFold(a[:n], b[:n]) {
			return false
		}
		a, b = a[joiner.skip(a, n):], b[joiner.skip(b, n):]
	}
	return a == b
}

var joiner = classOf("_-")

// at returns the place of a list's element, which may follow a flag or a header's name.
func (p place) at(i int, list []any) place {
	next := p
	next.paths = p.paths[:len(p.paths):len(p.paths)]
	for _, path := range p.paths {
		if path[0] == "*" && len(path) == 1 || digit.at(path[0], 0) && path[0] == strconv.Itoa(i) {
			next.follow(path)
		} else if _, isObject := list[i].(map[string]any); path[0] == "*" && isObject && len(p.paths) < MaxPaths {
			next.follow(path) // items.*.card is what people write for a list, too
		}
	}
	if i == 0 {
		return next
	}
	before, _ := list[i-1].(string)
	current, _ := list[i].(string)
	program, _ := list[0].(string)
	switch {
	case strings.HasPrefix(current, "-p") && strings.HasPrefix(program, "mysql"):
		next.secrecy, next.skip = certain, len("-p")
	case strings.HasPrefix(current, "-"):
	case before == "-u" || before == "--user":
		next.login = program == "curl"
	case isSecretFlag(before), before != "" && before == passwordFlags[program] && !strings.HasPrefix(program, "mysql") && !slices.Contains(list[:i-1], any(before)):
		next.secrecy = certain
	case len(list) == 2 && (p.secrecy == possible || !p.command && undotted.all(before) && isHeader(before)):
		next.secrecy = certain
	}
	return next
}

// isHeader reports whether a name is that of a secret header. A list of two lower-case names is more often one of fields.
func isHeader(name string) bool {
	return secrecyOf(name) >= likely && (strings.Contains(name, "-") || isAnyOf(name, []string{"authorization", "cookie"}))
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
	start := afterScheme(s, p.skip)
	switch value := s[start:]; {
	case standsIn(value) && !isDollarWord(value) && !isSlashWord(value), substitutes(value):
		return span{}
	case (start == 0 || p.secrecy == faint) && !p.secrecy.suits(value):
		return span{}
	case p.secrecy == likely && len(value) < shortestInside && upper.all(value):
		return span{} // "token": "USDC" says what is being paid
	}
	return span{start, len(s)}
}

// isDollarWord picks out $uperSecret, which is a variable in a script but a password in a field of its own.
func isDollarWord(s string) bool { return hasAnyPrefix(s, "$") && word.all(s[1:]) && lower.some(s) }

// isSlashWord picks out /Secret, which is too shallow for the path of a file.
func isSlashWord(s string) bool { return strings.LastIndexByte(s, '/') == 0 && upper.some(s) }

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
