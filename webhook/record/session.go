package record

import (
	"maps"
	"slices"

	"checkrein.dev/checkrein/api/guard"
)

// Join adds a call's own context to what its session has seen. What the session read stays, so that a call cannot
// push it out of Jev's sight.
func Join(session, call guard.Context) guard.Context {
	joined := guard.Context{
		UserMessages: slices.Concat(session.UserMessages, unseen(session.UserMessages, call.UserMessages)),
		AgentMessage: call.AgentMessage,
		ContentRead:  slices.Concat(session.ContentRead, unseen(session.ContentRead, call.ContentRead)),
		History:      slices.Concat(session.History, call.History),
		Records:      maps.Clone(session.Records),
		Cwd:          call.Cwd,
	}
	if joined.Records == nil {
		joined.Records = call.Records
	} else {
		maps.Copy(joined.Records, call.Records)
	}
	if joined.AgentMessage == "" {
		joined.AgentMessage = session.AgentMessage
	}
	if joined.Cwd == "" {
		joined.Cwd = session.Cwd
	}
	return joined
}

// Advance adds an event to a session. A new user message starts the content read afresh. A session is
// bounded, and forgets its oldest entries first.
func Advance(session, event guard.Context) guard.Context {
	if len(unseen(session.UserMessages, event.UserMessages)) > 0 {
		session.ContentRead = nil
	}
	return bounded(Join(session, event), event)
}

// unseen drops the start of next where it repeats the end of seen, as it does when a host sends the whole
// conversation each time.
func unseen(seen, next []string) []string {
	for n := min(len(seen), len(next), mostEntries); n > 0; n-- {
		if slices.Equal(seen[len(seen)-n:], next[:n]) {
			return next[n:]
		}
	}
	// A session that has forgotten its start finds what it has left in the middle of the conversation.
	if len(seen) > 0 && len(seen) <= mostEntries {
		for end := len(seen) + 1; end <= len(next); end++ {
			if slices.Equal(seen, next[end-len(seen):end]) && len(newestTexts(next[:end])) == len(seen) {
				return next[end:]
			}
		}
	}
	return next
}
