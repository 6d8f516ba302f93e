package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"checkrein.dev/checkrein/webhook/access"
	"checkrein.dev/checkrein/webhook/manifest"
	"checkrein.dev/checkrein/webhook/policy"
	"checkrein.dev/checkrein/webhook/record"
	"checkrein.dev/checkrein/webhook/visible"
)

// policyFlags name resources on disk.
type policyFlags struct {
	files   []string
	trusted []string
}

func (p *policyFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&p.files, "filename", "f", nil, "file or folder of resources; may be repeated")
	p.addTrustedTo(cmd)
}

func (p *policyFlags) addTrustedTo(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&p.trusted, "trusted-namespaces", nil, "namespaces besides Checkrein's own whose policies may have Rego")
}

func (p *policyFlags) options() policy.Options { return policy.Options{Trusted: p.trusted} }

// load reads and compiles the files. It prints warnings, and fails on whatever admission would refuse.
func (p *policyFlags) load() (manifest.Set, *policy.Snapshot, error) {
	if len(p.files) == 0 {
		return manifest.Set{}, nil, errors.New("name the policy files or folders with -f")
	}
	return loadPolicies(manifest.NewLoader(p.files...), policy.NewCompiler(p.options()))
}

func loadPolicies(loader *manifest.Loader, compiler *policy.Compiler) (manifest.Set, *policy.Snapshot, error) {
	set, err := loader.Load()
	if err != nil {
		return set, nil, err
	}
	snapshot := compiler.Compile(set.Resources)
	warnings, err := set.Check(snapshot)
	if len(set.Resources.Families) == 0 {
		warnings = append(warnings, "the files hold no ToolFamily, so every tool is denied")
	}
	printWarnings(warnings)
	return set, snapshot, err
}

func printWarnings(warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintln(os.Stderr, "warning:", visible.Line(warning))
	}
}

// callerFlag is --caller: the workload that a call is taken to come from.
type callerFlag struct{ record.Caller }

func (c *callerFlag) addTo(cmd *cobra.Command) {
	c.Caller = access.LocalCaller
	cmd.Flags().Var(c, "caller", "the caller, as NAMESPACE/SERVICEACCOUNT or NAMESPACE/SERVICEACCOUNT/POD")
}

func (c *callerFlag) Type() string   { return "workload" }
func (c *callerFlag) String() string { return c.Workload() }

func (c *callerFlag) Set(text string) error {
	namespace, rest, _ := strings.Cut(text, "/")
	account, pod, _ := strings.Cut(rest, "/")
	if namespace == "" || account == "" {
		return errors.New("use NAMESPACE/SERVICEACCOUNT, such as support/agent")
	}
	c.Caller = record.Caller{Namespace: namespace, ServiceAccount: account, Pod: pod}
	return nil
}
