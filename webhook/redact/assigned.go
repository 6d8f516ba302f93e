package redact

import "strings"

var (
	afterName    = classOf(" \t\"'\\]")
	separator    = classOf("=:>")
	slashes      = classOf(`\/`)
	betweenPairs = classOf(" \t\r\n\"'\\,")
)

// findAssigned finds values after a secret name and a sign: variables, query parameters, headers, JSON and YAML.
func findAssigned(found []span, s string, sign byte) []span {
	read := 0
	for i := range places(s, sign) {
		if i < read {
			continue
		}
		if hasAnyPrefix(s[i:], "://", `:\/\/`) {
			found = findInURL(found, s, i, slashes.skip(s[:min(i+len(`:\/\/`), len(s))], i+1))
			continue
		}
		nameEnd := afterName.back(s, i, 16)
		if !mayEndSecretName(s[:nameEnd]) {
			continue
		}
		name := nameBefore(s, nameEnd)
		level := secrecyOf(name)
		if name == "PWD" && strings.HasSuffix(s[:nameEnd], ";PWD") {
			level = certain // ODBC's, not the shell's
		}
		if level == public {
			continue
		}
		if sign == ':' && isAnyOf(name, []string{"cookie", "set-cookie"}) && nameEnd == i {
			found, read = findCookies(found, s, i+1)
			continue
		}
		at, secret := assignedAt(s, i, level)
		// In "self.password = password" the value is a variable.
		if secret && !strings.HasSuffix(name, "."+s[at.start:at.end]) {
			found = append(found, at)
		}
		// A value that stays may hold further names, but a long bare one is not read again for each of them.
		if secret || at.end-at.start > 4*longestName && !quote.at(s, at.start-1) {
			read = at.end
		}
	}
	return found
}

// nameBefore returns the name that ends at end. For the value of a name and value pair, that is the pair's name.
func nameBefore(s string, end int) string {
	start := word.back(s, end, longestName)
	if strings.EqualFold(s[start:end], "value") {
		end = betweenPairs.back(s, start, longestName)
		start = word.back(s, end, longestName)
	}
	if strings.EqualFold(s[start:end], "key") && blank.at(s, start-1) {
		start = letter.back(s, start-1, longestName) // API key
	}
	if strings.HasSuffix(s[:start], "/") {
		return "" // a file, as in /etc/passwd:12
	}
	return s[start:end]
}

// assignedAt reads the value after the sign at i and says whether it is a secret.
func assignedAt(s string, i int, level secrecy) (span, bool) {
	afterSign := separator.skip(s[:min(i+3, len(s))], i)
	sign, start := s[i:afterSign], blank.skip(s, afterSign)
	if sign == "=" && start > afterSign && !blank.at(s, i-1) && !quote.at(s, start) {
		return span{}, false // in "TOKEN= reboot" the variable is empty and the next word runs
	}
	v := valueAt(s, start)
	if sign == "=" && level == certain && strings.HasPrefix(s[start:], "{") {
		// A connection string puts braces round a password that has a semicolon.
		if text, _, ok := strings.Cut(s[start+1:min(start+longestName, len(s))], "}"); ok && strings.Contains(text, ";") {
			return span{start + 1, start + 1 + inertPart(text)}, true
		}
	}
	if credential := afterScheme(s, v.start); credential > v.start {
		at := bareAt(s, credential)
		return at, !standsIn(s[at.start:at.end])
	}
	text := s[v.start:v.end]
	switch {
	case standsIn(text):
		return v.span, false
	case level < likely:
		return v.span, level.suits(text)
	case v.quoted:
		return v.span, true
	}
	shellLike := sign == "=" && start == afterSign
	return v.span, len(sign) == 1 && !isCode(text, s[v.end:], shellLike) && (shellLike || level == certain || !isProse(text, s[v.end:]))
}

// isCode tells an expression in a program from a bare secret, by the value and what follows it.
func isCode(text, rest string, shellLike bool) bool {
	end := word.skip(text, 0)
	name := text[:end]
	switch {
	case hasAnyPrefix(text, "{", "["), hasAnyPrefix(text, "*") && !digit.some(text), hasAnyPrefix(text, "self.", "os.", "process.env."):
		return true
	case digit.some(name):
		return false
	case end < len(text):
		return text[end] == '(' || text[end] == '['
	}
	return hasAnyPrefix(rest, "(", ")", ",") || !shellLike && strings.ContainsAny(name, "._") && !upper.some(name)
}

// isProse reports whether a value is just the next word of a sentence, as in "bad token: expected a name".
func isProse(text, rest string) bool {
	return letter.all(text) && len(text) < 16 && blank.at(rest, 0)
}

// findCookies hides the values of a Cookie header, and returns where it ends.
func findCookies(found []span, s string, i int) ([]span, int) {
	for {
		name := blank.skip(s, i)
		sign := word.skip(s, name)
		if !strings.HasPrefix(s[sign:], "=") {
			return found, i
		}
		at := bareAt(s, sign+1)
		if !standsIn(s[at.start:at.end]) {
			found = append(found, at)
		}
		if !strings.HasPrefix(s[at.end:], ";") {
			return found, at.end
		}
		i = at.end + 1
	}
}
