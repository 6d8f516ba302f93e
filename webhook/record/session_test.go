package record

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"checkrein.dev/checkrein/api/guard"
)

func TestAResentConversationKeepsWhatWasRead(t *testing.T) {
	for name, padding := range map[string]int{"many messages": 0, "long messages": mostBytes / 3} {
		var session guard.Context
		var conversation []string
		for i := range mostEntries + 20 {
			conversation = append(conversation, fmt.Sprint(i, strings.Repeat(" ", padding)))
			session = Advance(session, guard.Context{UserMessages: conversation})
			session = Advance(session, guard.Context{ContentRead: []string{fmt.Sprint("page", i)}})
			session = Advance(session, guard.Context{UserMessages: conversation})
			if !slices.Equal(session.ContentRead, []string{fmt.Sprint("page", i)}) {
				t.Fatalf("%s: after message %d the session has read %q", name, i, session.ContentRead)
			}
			if !slices.Equal(session.UserMessages, newestTexts(conversation)) {
				t.Fatalf("%s: after message %d the session does not end as the conversation does", name, i)
			}
		}
	}
}

func TestARepeatedWordIsANewMessage(t *testing.T) {
	got := Advance(guard.Context{UserMessages: []string{"yes"}}, guard.Context{UserMessages: []string{"delete it", "yes"}})
	if diff := cmp.Diff([]string{"yes", "delete it", "yes"}, got.UserMessages); diff != "" {
		t.Error(diff)
	}
}

func TestASessionKeepsTheNewest(t *testing.T) {
	huge := json.RawMessage(`"` + strings.Repeat("x", mostBytes) + `"`)
	session := Advance(guard.Context{}, guard.Context{
		ContentRead: []string{strings.Repeat("é", mostBytes) + "planted"},
		Records:     map[string]json.RawMessage{"order": []byte(`1`), "customer": []byte(`2`)},
	})
	session = Advance(session, guard.Context{
		ContentRead: []string{"ok"},
		History:     []guard.Step{{Tool: "read", Args: []byte(`{}`), Result: huge}},
		Records:     map[string]json.RawMessage{"order": huge},
	})
	if read := strings.Join(session.ContentRead, ""); len(read) > mostBytes || !utf8.ValidString(read) || !strings.HasSuffix(read, "éplantedok") {
		t.Errorf("the session kept %d bytes, which end in %q", len(read), tail(read, 20))
	}
	diff := cmp.Diff([]guard.Step{{Tool: "read", Args: []byte(`{}`)}}, session.History) +
		cmp.Diff(map[string]json.RawMessage{"customer": []byte(`2`)}, session.Records)
	if diff != "" {
		t.Error(diff)
	}
}
