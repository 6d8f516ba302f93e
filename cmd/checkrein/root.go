package main

import (
	"os"
	"path/filepath"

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
