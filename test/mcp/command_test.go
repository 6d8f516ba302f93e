// Package mcp_test runs `checkrein-agent mcp` as a program: with the tag clients, against the official MCP clients,
// servers and conformance suite.
package mcp_test

import (
	"strings"
	"testing"

	"checkrein.dev/checkrein/test/testguard"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheCommandSaysWhatIsWrong(t *testing.T) {
	unused := &testguard.Served{URL: "http://127.0.0.1:1"}
	for args, want := range map[string]string{
		"":                                "give either",
		"--listen :0":                     "upstream",
		"--front -- cat":                  "need --listen",
		"--listen :0 --upstream tools:80": "--upstream must look like",
		"--listen 0.0.0.0:0 --upstream http://127.0.0.1:1": "listen on loopback",
		"-- no-such-server": "start the MCP server",
		"-- false":          "the MCP server ended: exit status 1",
	} {
		output, err := unused.Agent(t, strings.Fields("mcp "+args)...).CombinedOutput()
		if err == nil || !strings.Contains(string(output), want) {
			t.Errorf("mcp %s: got %v and %q, want %q", args, err, output, want)
		}
	}
}

func TestAServerOnStdioIsNotToldOfTokens(t *testing.T) {
	proxy := (&testguard.Served{URL: "http://127.0.0.1:1"}).Agent(t, "mcp", "--", "env")
	proxy.Env = append(proxy.Env, "CHECKREIN_TOKEN_FILE=/token", "CHECKREIN_ADMIN_TOKEN=secret", "OWN=kept")
	output, err := proxy.Output()
	if err != nil || strings.Contains(string(output), "TOKEN") || !strings.Contains(string(output), "OWN=kept") {
		t.Errorf("got %v and the environment %q", err, output)
	}
}
