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

// plainCall matches a call that gives one literal to a shell, or deletes the tree that it names.
var plainCall = regexp.MustCompile(`\b(system|popen|execSync|shell_exec|subprocess\.\w+|rmtree|rmSync|rm_rf)` +
	`\s*\(?\s*(?:[\w.]*expanduser\()?(?:"([^"\n]*)"|'([^'\n]*)')\s*(?:[),;}]|$)`)

// plainCalls catches the one-liner that only wraps a command. Other languages are not parsed, so this is no guarantee.
func (a *analyzer) plainCalls(c *call, program string) {
	a.spend(len(program))
	for _, match := range plainCall.FindAllStringSubmatch(program, MaxCommands) {
		if literal := match[2] + match[3]; strings.HasPrefix(match[1], "rm") {
			a.removes(value{text: expandHome(literal)})
		} else {
			a.spawn(c.name, value{text: literal}, nil, nil)
		}
	}
}

func awk(a *analyzer, c *call) value {
	if len(c.operands) > 0 {
		a.plainCalls(c, c.operands[0].text)
	}
	return edit(a, c)
}
