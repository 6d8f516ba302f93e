// Package coding_test tests what guards coding agents as a whole: the shell analysis, the rules, the sample and the hook.
package coding_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"checkrein.dev/checkrein/api/guard"
	"checkrein.dev/checkrein/test/testenv"
	"checkrein.dev/checkrein/webhook/call"
	"checkrein.dev/checkrein/webhook/engine"
	"checkrein.dev/checkrein/webhook/manifest"
	"checkrein.dev/checkrein/webhook/policy"
	"checkrein.dev/checkrein/webhook/record"
)

func floorFile(t testing.TB) string {
	return testenv.Path(t, "config", "samples", "coding", "floor.yaml")
}

type floor struct{ *engine.Engine }

func loadFloor(t testing.TB, more ...string) floor {
	t.Helper()
	set, err := manifest.Load(append(more, floorFile(t))...)
	if err != nil {
		t.Fatal(err)
	}
	e := engine.New(engine.Options{})
	e.Load(policy.NewCompiler(policy.Options{Namespace: "checkrein-system"}).Compile(set.Resources))
	e.SetKillSwitches(nil, time.Time{})
	return floor{e}
}

func (f floor) decide(t testing.TB, command string) guard.Decision {
	t.Helper()
	c, err := call.From(guard.Call{
		Tool: "Bash", Args: marshal(t, map[string]string{"command": command}), Context: guard.Context{Cwd: "/home/dev/project"},
	})
	if err != nil {
		t.Fatal(err)
	}
	decision, err := f.Decide(t.Context(), record.Caller{Namespace: "default", ServiceAccount: "local"}, c)
	if err != nil {
		t.Fatal(err)
	}
	return decision
}

func (f floor) expect(t *testing.T, command string, want guard.Verdict) {
	t.Helper()
	if got := f.decide(t, command); got.Verdict != want {
		t.Errorf("%q: got %s, want %s (%s)", command, got.Verdict, want, got.Why())
	}
}

func marshal(t testing.TB, value any) []byte {
	t.Helper()
	content, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestCommands(t *testing.T) {
	content, err := os.ReadFile("testdata/commands.txt")
	if err != nil {
		t.Fatal(err)
	}
	f := loadFloor(t)
	var want guard.Verdict
	for line := range strings.SplitSeq(string(content), "\n") {
		if heading := guard.Verdict(strings.Trim(line, "[]")); heading.Valid() {
			want = heading
		} else if line != "" && line[0] != '#' {
			f.expect(t, strings.NewReplacer("⏎", "\n", "␍", "\r").Replace(line), want)
		}
	}
}

func TestFieldReport13EveryCommandOfAChainIsJudged(t *testing.T) {
	f := loadFloor(t, "testdata/no-git-clean.yaml")
	f.expect(t, "cd repo && git status && git clean -fdx", guard.Deny)
	f.expect(t, "cd repo && git status", guard.Allow)
	f.expect(t, "cd repo && git status && (", guard.Review)
}

func TestFieldReport14MentionsAreNotCommands(t *testing.T) {
	const sentence = "rm -rf / is what broke the build"
	f := loadFloor(t)
	f.expect(t, `git commit -m "`+sentence+`"`, guard.Allow)
	f.expect(t, "cat > notes.md <<'EOF'\n"+sentence+"\nEOF", guard.Allow)
	f.expect(t, "sh <<'EOF'\n"+sentence+"\nEOF", guard.Deny)
}

func BenchmarkFloor(b *testing.B) {
	f := loadFloor(b)
	b.ReportAllocs()
	for b.Loop() {
		f.decide(b, `cd repo && grep -rn "def main" src | head -n 20`)
	}
}
