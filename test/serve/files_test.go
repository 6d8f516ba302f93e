package serve_test

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"checkrein.dev/checkrein/test/apiserver"
	"checkrein.dev/checkrein/test/testenv"
)

func TestAFamilyRollsOutFromFiles(t *testing.T) {
	dir := t.TempDir()
	progressive := strings.Replace(payments, "Enforce", "Progressive, steps: [0, 100], gates: {minDuration: 1s, minCalls: 3}", 1)
	must(t, os.WriteFile(filepath.Join(dir, "family.yaml"), []byte(progressive), 0o600))
	for _, firstMode := range []string{"shadow", "enforce"} {
		program, address := testenv.Binary(t, "checkrein"), freeAddress(t)
		cmd := exec.CommandContext(t.Context(), program, "serve", "-f", "family.yaml", "--listen", address, "--admin-listen", "127.0.0.1:0")
		cmd.Dir, cmd.Env = dir, []string{}
		must(t, cmd.Start())
		var answer string
		answers := func(text string) func() bool {
			return func() bool {
				request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address+"/v1/decisions", strings.NewReader(`{"tool": "pay"}`))
				must(t, err)
				request.Header.Set("Content-Type", "application/json")
				answer = exchange(http.DefaultClient, request)
				return strings.Contains(answer, text)
			}
		}
		apiserver.Eventually(t, "the server answers", answers("200 OK"))
		wantText(t, answer, firstMode)
		apiserver.Eventually(t, "the family is enforced", answers("enforce"))
		must(t, cmd.Process.Signal(syscall.SIGTERM))
		must(t, cmd.Wait())
	}
}
