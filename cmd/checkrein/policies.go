package main

import (
	"errors"

	"github.com/spf13/cobra"

	"checkrein.dev/checkrein/webhook/manifest"
	"checkrein.dev/checkrein/webhook/policy"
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
	printWarnings(warnings)
	return set, snapshot, err
}
