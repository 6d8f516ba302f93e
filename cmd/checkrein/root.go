package main

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

// version is set by the release build.
var version = "dev"

var commands []func() *cobra.Command

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "checkrein",
		Short:         "Decide AI agents' tool calls before they run",
		Version:       version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	if filepath.Base(os.Args[0]) == "kubectl-checkrein" {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl checkrein"}
	}
	for _, command := range commands {
		root.AddCommand(command())
	}
	return root
}
