package record

import (
	"encoding/json"
	"maps"
	"slices"
	"unicode/utf8"

	"checkrein.dev/checkrein/api/guard"
)

// What a session keeps of each part of a context.
const (
	mostEntries = 100
	mostBytes   = 128 << 10
)

// bounded cuts a session down to its newest entries, among which are those of the latest event.
func bounded(session, latest guard.Context) guard.Context {
	session.UserMessages = newestTexts(session.UserMessages)
	session.ContentRead = endOfTexts(session.ContentRead)
	session.AgentMessage = tail(session.AgentMessage, mostBytes)
	session.Cwd = tail(session.Cwd, mostBytes)
	session.History = newestSteps(session.History)
	session.Records = newestRecords(session.Records, latest.Records)
	return session
}

// newest returns as much of the end of a list as fits, and the bytes left over.
func newest[T any](list []T, size func(T) int) (kept []T, room int) {
	start, room := len(list), mostBytes
	for start > 0 && len(list)-start < mostEntries && size(list[start-1]) <= room {
		start--
		room -= size(list[start])
	}
	return list[start:], room
}

func textSize(text string) int { return len(text) }

// newestTexts keeps whole texts, but the end of the last one rather than none.
func newestTexts(texts []string) []string {
	if kept, _ := newest(texts, textSize); len(kept) > 0 || len(texts) == 0 {
		return kept
	}
	return []string{tail(texts[len(texts)-1], mostBytes)}
}

// endOfTexts fills the room to the last byte, so that a short text cannot push a long one out of sight.
func endOfTexts(texts []string) []string {
	kept, room := newest(texts, textSize)
	if len(kept) == len(texts) || len(kept) == mostEntries || room == 0 {
		return kept
	}
	return slices.Concat([]string{tail(texts[len(texts)-len(kept)-1], room)}, kept)
}

func tail(text string, size int) string {
	start := max(len(text)-size, 0)
	for start > 0 && start < len(text) && !utf8.RuneStart(text[start]) {
		start++
	}
	return text[start:]
}

// newestSteps leaves out a large result, and then large arguments, rather than the fact that a step was taken.
func newestSteps(steps []guard.Step) []guard.Step {
	const largest = mostBytes / 4
	size := func(step guard.Step) int { return len(step.Tool) + len(step.Args) + len(step.Result) }
	for i := range steps {
		if size(steps[i]) > largest {
			steps[i].Result = nil
		}
		if size(steps[i]) > largest {
			steps[i].Args = nil
		}
	}
	kept, _ := newest(steps, size)
	return kept
}

// newestRecords never cuts a record: one that is left out is missing data, which no rule mistakes for a value.
func newestRecords(records, latest map[string]json.RawMessage) map[string]json.RawMessage {
	if len(records) == 0 {
		return records
	}
	kept, room := map[string]json.RawMessage{}, mostBytes
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(latest)), slices.Sorted(maps.Keys(records))) {
		_, have := kept[name]
		if size := len(name) + len(records[name]); !have && size <= room && len(kept) < mostEntries {
			kept[name] = records[name]
			room -= size
		}
	}
	return kept
}
