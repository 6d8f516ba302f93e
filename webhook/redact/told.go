package redact

import "strings"

// findTold finds a secret that only a blank parts from its name: in a sentence, SQL, a .netrc or a command's words.
// Most words after such a name are no secret, so the value has to look like one.
func findTold(found []span, s string) []span {
	for i := len("pwd"); i < len(s); i++ {
		if s[i] != ' ' {
			continue
		}
		// Most words end like no name of a secret. The y is that of SQL's IDENTIFIED BY.
		if !tails[tail(s[:i])] && s[i-1]|0x20 != 'y' {
			continue
		}
		name := toldName(s[:i])
		level, start := secrecyOf(name), blank.skip(s, i)
		if level == public {
			continue
		}
		stated := strings.HasPrefix(s[start:], "is ")
		if stated {
			start += len("is ")
		}
		if longest := 8 * longestName; valueEnd.seek(s[:min(start+longest, len(s))], start) == start+longest {
			end := encoded.skip(s, start)
			found, i = append(found, span{start, end}), max(i, end-1)
			continue
		}
		v := valueAt(s[:min(start+16*longestName, len(s))], start)
		text := s[v.start:v.end]
		if credential := afterScheme(s, v.start); credential > v.start && isAnyOf(name, []string{"authorization"}) {
			// Without a colon this may be a sentence, as in "the Authorization Bearer header".
			v.span = bareAt(s[:min(credential+16*longestName, len(s))], credential)
			if text = s[v.start:v.end]; !standsIn(text) && (v.quoted || isGenerated(text) || looksChosen(text)) {
				found, i = append(found, v.span), max(i, v.end-1)
			}
			continue
		}
		switch {
		case standsIn(text):
		case encoded.all(text) && isGenerated(text) && level.suits(text) && looksRandom(text),
			level >= likely && strings.HasSuffix(s[:i-len(name)], "ENV "),
			level == certain && v.quoted && (stated || name == "PASSWORD"),
			level == certain && stated && !letter.all(strings.TrimRight(text, "!?:")),
			(level == certain && !strings.HasPrefix(name, "-") || name == "Bearer") && looksChosen(text):
			found, i = append(found, v.span), max(i, v.end-1)
		}
	}
	return found
}

// toldName returns the last word of s if it could name a secret. SQL's IDENTIFIED BY reads as its PASSWORD does.
func toldName(s string) string {
	const sql = "identified by"
	switch {
	case tails[tail(s)]:
		return nameBefore(s, len(s))
	case s[len(s)-1]|0x20 == 'y' && strings.EqualFold(s[max(len(s)-len(sql), 0):], sql):
		return "PASSWORD"
	}
	return ""
}

var encoded = classOf(lowerCase + upperCase + numerals + "_-+/=")

// looksChosen tells a password that a person made up from the next word of a sentence or a program.
func looksChosen(s string) bool {
	return len(s) >= shortestInside && letter.at(s, 0) && digit.some(s) && !strings.ContainsAny(s, " ./([{=")
}

// findInElements finds the text of XML elements with a secret name, such as <password> in Maven's settings.
func findInElements(found []span, s string) []span {
	for i := range places(s, '<') {
		end := word.skip(s, i+1)
		if name := s[i+1 : end]; strings.HasPrefix(s[end:], ">") && secrecyOf(name) >= likely {
			text, rest, _ := strings.Cut(s[end+1:], "<")
			if strings.HasPrefix(rest, "/"+name) && !standsIn(text) {
				found = append(found, span{end + 1, end + 1 + inertPart(text)})
			}
		}
	}
	return found
}
