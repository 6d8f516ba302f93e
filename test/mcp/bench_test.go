package mcp_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"checkrein.dev/checkrein/api/guard"
	"checkrein.dev/checkrein/test/testguard"
)

const benchResult = `{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"Order A-1042 is due on Friday."}]}}`

func benchArgs(i int) string { return fmt.Sprintf(`{"query":"order %d"}`, i) }

func benchCall(i int) string {
	return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"search","arguments":` + benchArgs(i) + `}}`
}

const benchResources = `
apiVersion: checkrein.dev/v1alpha1
kind: ToolFamily
metadata: {name: search}
spec: {tools: [{name: search}], policies: [search], rollout: {mode: Enforce}}
---
apiVersion: checkrein.dev/v1alpha1
kind: GuardPolicy
metadata: {name: search}
spec:
  requires: [{path: args.query, type: string}]
  rego: |
    package search
    deny contains "no wildcards" if contains(input.args.query, "*")
`

// BenchmarkProxy times a call directly and through the real proxy and guard, in turns. It reports medians: added-µs
// is all that guarding adds, and guard-µs is the part of it that the guard takes to decide.
func BenchmarkProxy(b *testing.B) {
	served := testguard.Serve(b, testguard.Write(b, "resources.yaml", benchResources))
	client, err := guard.New(guard.Config{URL: served.URL})
	must(b, err)
	askGuard := func(i int) {
		_, err := client.Decide(b.Context(), guard.Call{Tool: "search", Args: []byte(benchArgs(i)), Session: "bench"})
		must(b, err)
	}
	b.Run("http", func(b *testing.B) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, benchResult) }))
		defer server.Close()
		compare(b, postTo(b, server.URL), postTo(b, served.Proxy(b, server.URL)), askGuard)
	})
	b.Run("stdio", func(b *testing.B) {
		server := []string{"bash", "-c", `while read -r _; do echo "$0"; done`, benchResult}
		compare(b, pipeTo(b, exec.Command(server[0], server[1:]...)), pipeTo(b, served.Agent(b, append([]string{"mcp", "--"}, server...)...)), askGuard)
	})
}

// compare sends calls back to back, and then with a pause after which every process has to be woken.
func compare(b *testing.B, direct, proxied, askGuard func(int)) {
	for _, pause := range []time.Duration{0, 5 * time.Millisecond} {
		b.Run("pause-"+pause.String(), func(b *testing.B) { compareWith(b, pause, direct, proxied, askGuard) })
	}
}

func compareWith(b *testing.B, pause time.Duration, direct, proxied, askGuard func(int)) {
	var times [3][]time.Duration
	for i := 0; b.Loop(); i++ {
		for kind, call := range []func(int){direct, proxied, askGuard} {
			time.Sleep(pause)
			start := time.Now()
			call(i)
			times[kind] = append(times[kind], time.Since(start))
		}
	}
	median := func(kind int) float64 {
		slices.Sort(times[kind])
		return float64(times[kind][len(times[kind])/2].Microseconds())
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(0), "direct-µs")
	b.ReportMetric(median(1)-median(0), "added-µs")
	b.ReportMetric(median(2), "guard-µs")
}

func postTo(b *testing.B, endpoint string) func(int) {
	return func(i int) {
		response, err := http.Post(endpoint, "application/json", strings.NewReader(benchCall(i)))
		must(b, err)
		defer response.Body.Close()
		if got, _ := io.ReadAll(response.Body); string(got) != benchResult {
			b.Fatalf("got %s", got)
		}
	}
}

func pipeTo(b *testing.B, cmd *exec.Cmd) func(int) {
	to, err := cmd.StdinPipe()
	must(b, err)
	from, err := cmd.StdoutPipe()
	must(b, err)
	must(b, cmd.Start())
	b.Cleanup(func() {
		to.Close()
		must(b, cmd.Wait())
	})
	lines := bufio.NewScanner(from)
	return func(i int) {
		io.WriteString(to, benchCall(i)+"\n")
		if !lines.Scan() || lines.Text() != benchResult {
			b.Fatalf("got %s", lines.Text())
		}
	}
}
