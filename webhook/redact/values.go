package redact

import "strings"

var (
	operator     = classOf(";|&<>()`\n")
	quote        = classOf(`"'`)
	valueEnd     = classOf(" \t\r\n\"'")
	closing      = classOf(`,.}]\`)
	pathLike     = classOf(lowerCase + numerals + "_-./~*")
	reference    = classOf(upperCase + numerals + "_")
	stringPrefix = classOf("bfru")
	// launcher has the bytes that the name of a program or file begins with.
	launcher = classOf(lowerCase + `/.~$\{`)
)

var (
	schemes  = strings.Fields(`bearer basic token apikey api-key bot negotiate ntlm ssws splunk oauth key digest sharedkey dpop`)
	keywords = strings.Fields(`true false null none nil undefined str string int bool bytes required optional`)
)

// looksRandom tells a generated value from a word or a number.
func looksRandom(s string) bool {
	return len(s) >= 16 && digit.some(s) && letter.some(s) && !space.some(s) && !isPath(s)
}

func isPath(s string) bool {
	// Base64 can begin with a slash too, but soon has capitals and digits.
	return hasAnyPrefix(s, "./", "../", "~/") || hasAnyPrefix(s, "/") && (pathLike.all(s) || !digit.some(s))
}

// standsIn reports whether a value only says where the secret is, or that there is none.
func standsIn(s string) bool { return refersTo(s) || isPath(s) || isAnyOf(s, keywords) }

// refersTo reports whether a value is empty, a variable or a placeholder.
func refersTo(s string) bool {
	if name, ok := strings.CutPrefix(s, "$"); ok && (reference.all(name) || word.all(name) && !digit.some(name)) {
		return true
	}
	if name, ok := strings.CutPrefix(s, "{"); ok && (name[word.skip(name, 0):] == "}" || word.all(name) && !digit.some(name)) {
		return true
	}
	return s == "" || s == "%s" || hasAnyPrefix(s, "${", "{{", Mark[:len(Mark)-1])
}

// inertPart returns how much of a value's beginning a shell could not take for a command of its own.
// Quotes do not settle that: the one before the value may have closed a string, and a variable can be run later.
func inertPart(s string) int {
	spaced := blank.some(s)
	for i := range len(s) {
		switch {
		case operator[s[i]] && (spaced || s[i] == '\n' || runsAt(s, i)):
			if i > 0 && s[i-1] == '$' {
				return i - 1
			}
			return i
		case blank[s[i]] && (i == 0 || hasAnyPrefix(s[i+1:], "-", "/", "~", "./", "$", "*", "http")):
			return 0
		}
	}
	return len(s)
}

// loners do harm without an argument.
var loners = strings.Fields(`reboot shutdown halt poweroff sh bash zsh dash python python3 perl node env printenv make`)

// runsAt reports whether the operator at i, in a text without blanks, begins something that a reviewer must see.
// Other letters after an operator are far more often the rest of a password, as in salt&pepper.
func runsAt(s string, i int) bool {
	start := operator.skip(s[:min(i+3, len(s))], i)
	next := s[start:operator.seek(s, start)]
	switch {
	case s[i] == '`', s[i] == '(' && i > 0 && s[i-1] == '$':
		return true
	case s[start-1] == '>':
		return strings.ContainsAny(next, "./")
	}
	return isAnyOf(next, loners) || hasAnyPrefix(next, "/", "./", "../", "~/", "$", "{", `\`) || strings.Contains(next, "IFS")
}

// value is what follows a name in a text.
type value struct {
	span
	quoted bool
}

// valueAt reads the quoted or bare value that begins at i, as far as it is inert.
func valueAt(s string, i int) value {
	const deepestEscape = 7
	opening := i
	for opening < len(s) && s[opening] == '\\' && opening-i < deepestEscape {
		opening++
	}
	if !quote.at(s, opening) {
		return value{span: bareAt(s, i)}
	}
	start := opening + 1
	length := quotedLength(s[start:], s[i:start])
	if length < 0 || strings.HasPrefix(s[start:], ", ") { // the quote closed a string: print("token:", t)
		return value{span: bareAt(s, start)}
	}
	return value{span{start, start + inertPart(s[start:start+length])}, true}
}

// afterStringPrefix steps over the letter in Python's f"..." and b"...".
func afterStringPrefix(s string, i int) int {
	if stringPrefix.at(s, i) && quote.at(s, i+1) && (alphanumeric.at(s, i+2) || hasAnyPrefix(s[i+2:], "{", "[")) {
		return i + 1
	}
	return i
}

// quotedLength finds the unescaped mark that closes a string, or returns -1.
func quotedLength(s, mark string) int {
	for i := range places(s, mark[len(mark)-1]) {
		end := i + 1 - len(mark)
		if !strings.HasSuffix(s[:i+1], mark) {
			return -1
		}
		if !strings.HasSuffix(s[:end], `\`) || strings.HasSuffix(s[:end], `\\`) && len(mark) == 1 {
			return end
		}
	}
	return -1
}

func bareAt(s string, start int) span {
	end := start
	for end < len(s) && !valueEnd[s[end]] && !endsBare(s, end) {
		end++
	}
	// Only at the end of a line, as in a .env file, may an operator be part of a password.
	if first := operator.seek(s[:end], start); first < end && (first == start || end < len(s) && s[end] != '\n' && s[end] != '\r') {
		end = first
	}
	if end > start && s[end-1] == '$' && operator.at(s, end) {
		end--
	}
	return span{start, closing.back(s, end, end-start)}
}

// endsBare reports whether the next command, parameter or escaped line begins at i.
func endsBare(s string, i int) bool {
	if s[i] == '\\' {
		return hasAnyPrefix(s[i+1:], "n", "r")
	}
	if !operator[s[i]] {
		return false
	}
	next := word.skip(s, i+1)
	return next == i+1 || launcher[s[i+1]] && (!digit.some(s[i+1:next]) || runsAt(s[:next], i)) || hasAnyPrefix(s[next:], "=")
}

// afterScheme steps over the "Bearer " of an Authorization header, which is no secret.
func afterScheme(s string, i int) int {
	const longestScheme = 10
	end := undotted.skip(s[:min(i+longestScheme, len(s))], i)
	if blank.at(s, end) && isAnyOf(s[i:end], schemes) {
		return blank.skip(s, end)
	}
	return i
}
