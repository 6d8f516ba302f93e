package shell

import (
	"regexp"
	"strings"
)

// interpret follows Python, Perl and their like as far as where their program comes from, and its plainest calls.
func interpret(a *analyzer, c *call) value {
	text, inline := c.value("--eval")
	switch {
	case inline:
	case c.has("--module"):
		return unfamiliar(a, c)
	case len(c.operands) == 0:
		text = a.stdin
	default:
		file := c.operands[0]
		if content := a.content(file); file.text == "-" || isStream(a.path(file)) {
			text = content
		} else if content.downloaded {
			a.unresolved("%s is downloaded and then run", file.text)
		}
	}
	a.RunsDownload = a.RunsDownload || text.downloaded
	a.plainCalls(c, text.text)
	a.mentions(&a.Reads, c.operands)
	a.mentions(&a.Writes, c.operands)
	return a.derived(c)
}

// foreignShell follows a shell whose language is not Bash's.
func foreignShell(a *analyzer, c *call) value {
	a.unresolved("%s runs commands in another language", c.name)
	a.RunsDownload = a.RunsDownload || a.stdin.downloaded
	return a.derived(c)
}

const literalText = `(?:"[^"\n]*"|'[^'\n]*')`

var (
	// plainCall matches a call that runs a literal or a list of them, or opens or deletes the file that one names.
	plainCall = regexp.MustCompile(`\b(system|popen|execSync|shell_exec|subprocess\.\w+|rmtree|rmSync|rm_rf|open|readFileSync)` +
		`\s*\(?\s*(?:[\w.]*expanduser\()?(` + literalText + `|\[(?:\s*` + literalText + `\s*,?)+\s*\])\s*(?:[),;}]|$)`)
	literals = regexp.MustCompile(literalText)
	// computedCall matches awk's way to run something other than a literal.
	computedCall = regexp.MustCompile(`\bsystem *\( *([^" ]|"[^"]*" *[^) ])`)
)

// plainCalls catches the one-liner that only wraps a command. Other languages are not parsed, so this is no guarantee.
func (a *analyzer) plainCalls(c *call, program string) {
	a.spend(len(program))
	for _, match := range plainCall.FindAllStringSubmatch(program, -1) {
		var words []value
		for _, literal := range literals.FindAllString(match[2], -1) {
			words = append(words, value{text: expandHome(literal[1 : len(literal)-1])})
		}
		switch function := match[1]; {
		case function == "open" || function == "readFileSync":
			a.reads(words...)
		case strings.HasPrefix(function, "rm"):
			a.removes(words...)
		case match[2][0] == '[':
			a.subshell(func() value { return a.run(words, nil) })
		default:
			a.spawn(c.name, words[0], nil, nil)
		}
	}
}

func awk(a *analyzer, c *call) value {
	if len(c.operands) > 0 {
		a.plainCalls(c, c.operands[0].text)
		if computedCall.MatchString(c.operands[0].text) {
			a.code(c.name, a.stdin.with(unknown))
		}
	}
	return edit(a, c)
}
