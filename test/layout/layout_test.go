// Package layout holds the tree to its architecture.
package layout

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"checkrein.dev/checkrein/test/testenv"
)

const module = "checkrein.dev/checkrein/"

// list runs `go list` on the whole tree, and returns the words of each package's line.
func list(t *testing.T, format string) map[string][]string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.ImportPath}} "+format, "./...")
	cmd.Dir = testenv.Path(t)
	output, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(output), module, "")) {
		words := strings.Fields(line)
		packages[words[0]] = words[1:]
	}
	return packages
}

func TestImports(t *testing.T) {
	const opa, kubernetes, ours = `^github.com/open-policy-agent/`, `^(sigs\.)?k8s.io/`, `^(webhook|controllers|config|rego|api/v1alpha1)`
	packages := list(t, `{{join .Deps " "}}`)
	for _, rule := range []struct{ from, to, except, why string }{
		{from: `^api/guard$`, to: opa + "|" + kubernetes + "|" + ours, why: "agents import it"},
		{from: `^api/v1alpha1$`, to: opa + `|^k8s.io/client-go|^sigs.k8s.io/controller-runtime|^webhook`, why: "other controllers import it"},
		{from: `^webhook/(hook|mcp)$`, to: opa + "|" + kubernetes + "|" + ours, except: `^webhook/visible$`, why: "it stands on api/guard alone"},
		{from: `^cmd/checkrein-agent$`, to: opa + "|" + kubernetes + `|^modernc.org/`, why: "it starts once for each tool call"},
		{from: `^webhook/record$`, to: opa + "|" + kubernetes + "|" + ours, why: "it holds leaf types"},
		{
			from: `^webhook/engine$`, why: "the engine owns the interfaces that it needs",
			to: `^k8s.io/client-go|^sigs.k8s.io/controller-runtime|^database/sql$|^webhook/(store|server|serving|jev|operator)$`,
		},
		{from: `^webhook/`, to: `^(controllers|cmd)`, why: "the data plane runs without a cluster"},
		{from: `^(api|cmd)/`, to: `^test/`, why: "the product has no fakes"},
	} {
		from, to, except, matched := regexp.MustCompile(rule.from), regexp.MustCompile(rule.to), regexp.MustCompile(rule.except), false
		for name, imports := range packages {
			if !from.MatchString(name) {
				continue
			}
			matched = true
			if i := slices.IndexFunc(imports, func(p string) bool { return to.MatchString(p) && (rule.except == "" || !except.MatchString(p)) }); i >= 0 {
				t.Errorf("%s must not depend on %s: %s", name, imports[i], rule.why)
			}
		}
		if !matched {
			t.Errorf("no package matches %s", rule.from)
		}
	}
}

func TestEveryPackageSaysWhatItIsFor(t *testing.T) {
	for name, words := range list(t, `{{if .GoFiles}}{{.Doc}}{{else}}tests{{end}}`) {
		if len(words) == 0 {
			t.Errorf("%s has no package comment", name)
		}
		if top, _, _ := strings.Cut(name, "/"); !slices.Contains([]string{"api", "cmd", "config", "controllers", "rego", "test", "webhook", "charts"}, top) {
			t.Errorf("%s is in a new top-level folder", name)
		}
	}
}
