package main

import (
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	cdx "github.com/CycloneDX/cyclonedx-go"
)

// writeSBOM lists, in CycloneDX, the modules that the linker recorded in each program.
func writeSBOM(version, out string, programs []string) error {
	components := map[string]cdx.Component{}
	var dependencies []cdx.Dependency
	for _, program := range programs {
		content, err := os.ReadFile(program)
		if err != nil {
			return err
		}
		info, err := buildinfo.Read(bytes.NewReader(content))
		if err != nil {
			return fmt.Errorf("%s: %w", program, err)
		}
		name := filepath.Base(program)
		components[name] = cdx.Component{
			BOMRef: name, Type: cdx.ComponentTypeApplication, Name: name, Version: version,
			Hashes: &[]cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: fmt.Sprintf("%x", sha256.Sum256(content))}},
		}
		var uses []string
		for _, module := range append(info.Deps, &debug.Module{Path: "stdlib", Version: info.GoVersion}) {
			url := "pkg:golang/" + module.Path + "@" + strings.ReplaceAll(module.Version, "+", "%2B")
			components[url] = cdx.Component{BOMRef: url, Type: cdx.ComponentTypeLibrary, Name: module.Path, Version: module.Version, PackageURL: url}
			uses = append(uses, url)
		}
		dependencies = append(dependencies, cdx.Dependency{Ref: name, Dependencies: &uses})
	}

	sorted := slices.SortedFunc(maps.Values(components), func(a, b cdx.Component) int { return strings.Compare(a.BOMRef, b.BOMRef) })
	bom := cdx.NewBOM()
	bom.Metadata = &cdx.Metadata{Component: &cdx.Component{Type: cdx.ComponentTypeApplication, Name: "Checkrein", Version: version}}
	bom.Components, bom.Dependencies = &sorted, &dependencies
	var text bytes.Buffer
	if err := cdx.NewBOMEncoder(&text, cdx.BOMFileFormatJSON).SetPretty(true).Encode(bom); err != nil {
		return err
	}
	return os.WriteFile(out, text.Bytes(), 0o644)
}
