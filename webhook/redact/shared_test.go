//go:build shared

package redact_test

import (
	"os"
	"strings"
	"testing"

	"checkrein.dev/checkrein/test/testenv"
	"checkrein.dev/checkrein/webhook/redact"
)

func TestOrdinaryTrafficStaysReadable(t *testing.T) {
	for file, allowed := range map[string]int{
		"shell-commands/commands.jsonl":          0,
		"tau-bench-retail/retail-calls.jsonl":    0,
		"tau-bench-retail/retail-episodes.jsonl": 0,
	} {
		data, err := os.ReadFile(testenv.Shared(t, "data", file))
		if err != nil {
			t.Fatal(err)
		}
		var changed []string
		for line := range strings.Lines(string(data)) {
			result := redact.Tree(object{"args": decode(t, line)}, nil)
			if len(result.Paths) > 0 {
				command, _ := result.Root["args"].(object)["command"].(string)
				at := max(strings.Index(command, redact.Mark), 0)
				changed = append(changed, result.Paths[0]+": "+command[max(at-50, 0):min(at+30, len(command))])
			}
		}
		if len(changed) != allowed {
			t.Errorf("%s: %d lines changed, want %d:\n%s", file, len(changed), allowed, strings.Join(changed, "\n"))
		}
	}
}
