// Package rego embeds the Rego library that policies can import, and the list of built-ins that they may call.
package rego

import (
	"embed"
	"io/fs"
	"strings"
)

//go:embed checkrein
var library embed.FS

//go:embed builtins.txt
var builtins string

// Library returns the source of the library's modules by file name, without their tests.
func Library() (map[string]string, error) {
	modules := map[string]string{}
	err := fs.WalkDir(library, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".rego") || strings.HasSuffix(name, "_test.rego") {
			return err
		}
		source, err := library.ReadFile(name)
		modules[name] = string(source)
		return err
	})
	return modules, err
}

// Builtins lists the OPA built-ins that policies may call.
func Builtins() []string {
	var names []string
	for line := range strings.Lines(builtins) {
		if !strings.HasPrefix(line, "#") {
			names = append(names, strings.Fields(line)...)
		}
	}
	return names
}
