package hook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// MaxInputBytes bounds a hook's input, most of which may be a tool's output.
	MaxInputBytes = 64 << 20
	// maxEventBytes is how much of a prompt or a tool's output is recorded.
	maxEventBytes = 32 << 10
)

// event is a hook's input. The clients agree on these fields, and each release adds others.
type event struct {
	Name     string         `json:"hook_event_name"`
	Session  string         `json:"session_id"`
	Cwd      string         `json:"cwd"`
	Prompt   string         `json:"prompt"`
	Tool     string         `json:"tool_name"`
	Input    jsontext.Value `json:"tool_input"`
	Response jsontext.Value `json:"tool_response"`
	Error    jsontext.Value `json:"error"`
}

// readEvent gives up with ctx, even if the input never ends.
func readEvent(ctx context.Context, in io.Reader) (event, error) {
	var content []byte
	read := make(chan error, 1)
	go func() {
		var err error
		content, err = io.ReadAll(io.LimitReader(in, MaxInputBytes+1))
		read <- err
	}()
	select {
	case <-ctx.Done():
		return event{}, fmt.Errorf("the hook's input did not end: %w", ctx.Err())
	case err := <-read:
		if err != nil {
			return event{}, fmt.Errorf("read the hook's input: %w", err)
		}
		return decodeEvent(content)
	}
}

func decodeEvent(content []byte) (event, error) {
	var e event
	if len(content) > MaxInputBytes {
		return e, fmt.Errorf("the hook's input is over %d MiB", MaxInputBytes>>20)
	}
	// Clients cut output in the middle of a character. The guard's client still refuses that in arguments.
	if err := json.Unmarshal(bytes.TrimPrefix(content, []byte("\ufeff")), &e, jsontext.AllowInvalidUTF8(true)); err != nil {
		return e, fmt.Errorf("the hook's input must be one JSON object in UTF-8, as the client sends it: %w", err)
	}
	if e.Name == "" {
		return e, errors.New("the hook's input has no hook_event_name")
	}
	return e, nil
}

// editors answer with what the agent itself wrote, which would crowd out what it has read.
var editors = []string{"Write", "Edit", "MultiEdit", "NotebookEdit", "apply_patch", "write_file", "replace"}

// output returns the text that a tool gave the agent.
func (e event) output() string {
	if slices.Contains(editors, e.Tool) {
		return ""
	}
	return strings.Join(slices.Concat(texts(e.Response), texts(e.Error)), "\n")
}

// texts lists the strings in a value of any shape, without labels, encoded files and the copy meant for the screen.
func texts(value jsontext.Value) []string {
	var found []string
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value), jsontext.AllowInvalidUTF8(true))
	name := ""
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return found
		}
		if token.Kind() != '"' {
			name = ""
			continue
		}
		text := token.String()
		if kind, length := decoder.StackIndex(decoder.StackDepth()); kind == '{' && length%2 == 1 {
			name = text
			if name == "returnDisplay" && decoder.StackDepth() == 1 {
				_ = decoder.SkipValue() // the next read fails too
			}
		} else if text != "" && !isPackaging(name, text) {
			found = append(found, text)
		}
	}
}

func isPackaging(name, text string) bool {
	return slices.Contains([]string{"type", "mimeType", "data", "base64", "blob"}, name) && !strings.Contains(text, " ") &&
		(name != "data" || len(text) > 256)
}

// trimmed returns text as a list of at most one, and keeps the start and the end of a long one.
func trimmed(text string) []string {
	if text == "" {
		return nil
	}
	if extra := len(text) - maxEventBytes; extra > 0 {
		text = fmt.Sprintf("%s\n[%d bytes left out]\n%s", text[:maxEventBytes/2], extra, text[len(text)-maxEventBytes/2:])
	}
	return []string{strings.ToValidUTF8(text, "\uFFFD")}
}
