package shell

import (
	"errors"
	"io"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var errTooDeep = errors.New("the script is nested too deeply")

// script walks text as commands of the current shell, and returns their output.
func (a *analyzer) script(text string) value {
	text = strings.ReplaceAll(text, "\x00", "") // as Bash drops them
	if strings.Contains(text, "\r") {
		// The parser takes a carriage return for space and Bash takes it for a letter. Both readings are judged.
		a.subshell(func() value { return a.script(strings.ReplaceAll(text, "\r", "␍")) })
	}
	a.spend(len(text))
	if a.parser == nil {
		a.parser = syntax.NewParser()
	}
	file, err := a.parser.Parse(shallowReader{strings.NewReader(text)}, "")
	if err != nil {
		a.unresolved("the script cannot be parsed: %v", err)
	}
	// A shell runs the lines before a syntax error.
	return a.statements(file.Stmts)
}

// shallowReader fails once its caller has recursed too far. The parser has no limit of its own, and an overflow of the
// stack cannot be recovered from. It reads a kilobyte at a time, which bounds how far it gets between checks.
type shallowReader struct{ io.Reader }

func (r shallowReader) Read(buffer []byte) (int, error) {
	const maxFrames = 10_000
	if runtime.Callers(maxFrames, make([]uintptr, 1)) > 0 {
		return 0, errTooDeep
	}
	return r.Reader.Read(buffer)
}

// code walks text that the program runner runs as shell commands.
func (a *analyzer) code(runner string, text value) value {
	switch {
	case text.downloaded:
		a.RunsDownload = true
	case !text.known():
		a.unresolved("%s runs text that is known only at run time", runner)
	}
	if text.text == unknown {
		return text
	}
	return a.script(text.text)
}

// quote writes words so that the parser reads them back as they are.
func quote(words []value) value {
	var quoted value
	var text strings.Builder
	for _, word := range words {
		text.WriteString(" '" + strings.ReplaceAll(word.text, "'", `'\''`) + "'")
		quoted.add(word.traits)
	}
	return quoted.with(text.String())
}
