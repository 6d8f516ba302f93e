package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"
)

// version is set by the release build.
var version = "dev"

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
	addGroup(root, "Write policy", newCheckCommand(), newTestCommand(), newExplainCommand(), newImportCommand())
	addGroup(root, "Run the guard", newServeCommand(), newDoctorCommand(), newStopCommand(), newResumeCommand())
	addGroup(root, "See and answer calls", newApprovalsCommand(), newDecisionsCommand(), newUICommand())
	addGroup(root, "Roll out on evidence", newLabelCommand(), newReportCommand(), newReplayCommand(), newCalibrateCommand())
	root.AddCommand(newVersionCommand())
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, command := range commands {
		command.GroupID = title
	}
	root.AddCommand(commands...)
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  checkrein version",
		Args:    cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprintf(cmd.OutOrStdout(), "checkrein %s (%s, %s/%s)\n", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}

// commandGroup gives a command its subcommands. A misspelt one is an error, where cobra would print help and succeed.
func commandGroup(group *cobra.Command, members ...*cobra.Command) *cobra.Command {
	group.Args = cobra.NoArgs
	group.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	group.AddCommand(members...)
	return group
}
