package main

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"checkrein.dev/checkrein/webhook/operator"
)

// operatorFlags are those of a command that calls the operator's API and prints the result.
type operatorFlags struct {
	connection connectFlags
	output     outputFlag
}

// run adds the flags to cmd, and has it connect before it does its work.
func (f *operatorFlags) run(cmd *cobra.Command, work func(client *operator.Client, args []string) error) *cobra.Command {
	f.connection.addTo(cmd)
	f.output.addTo(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := f.connection.connect(cmd.Context())
		if err != nil {
			return err
		}
		return work(client, args)
	}
	return cmd
}

func oneID(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return errors.New("give one id, as printed by `" + cmd.Parent().CommandPath() + " list`")
	}
	return nil
}

// printPage prints a list. What is not the list itself goes to standard error.
func printPage[T any](cmd *cobra.Command, output outputFlag, page operator.Page[T], none string, text func(io.Writer, []T) error) error {
	if output.json {
		return printJSON(cmd.OutOrStdout(), page)
	}
	if len(page.Items) == 0 {
		cmd.PrintErrln(none)
		return nil
	}
	if err := text(cmd.OutOrStdout(), page.Items); err != nil {
		return err
	}
	if page.Next != "" {
		cmd.PrintErrln("For more, add --after", page.Next)
	}
	return nil
}
