//go:build clients

package agents_test

import (
	"testing"

	"checkrein.dev/checkrein/test/testenv"
	"checkrein.dev/checkrein/test/testguard"
)

func TestThePythonGuard(t *testing.T) {
	checkGuard(t, testenv.Tool(t, "python3"), testguard.Write(t, "agent.py", block(t, "python", 0)))
}

func TestTheTypeScriptGuard(t *testing.T) {
	checkGuard(t, testenv.Tool(t, "node"), testguard.Write(t, "agent.mts", block(t, "typescript", 0)))
}
