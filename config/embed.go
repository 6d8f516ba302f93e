// Package config embeds the generated CRDs, so that files on disk meet the same checks as resources in a cluster.
package config

import "embed"

// CRDs holds crd/*.yaml.
//
//go:embed crd/*.yaml
var CRDs embed.FS
