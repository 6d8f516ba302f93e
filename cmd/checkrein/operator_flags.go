package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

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

// commandGroup gives a command its subcommands. A misspelt one is an error, where cobra would print help and succeed.
func commandGroup(group *cobra.Command, members ...*cobra.Command) *cobra.Command {
	group.Args = cobra.NoArgs
	group.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	group.AddCommand(members...)
	return group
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

// wordsFlag is a list that may be repeated or have commas. The server checks its words.
type wordsFlag[T ~string] struct{ words *[]T }

func (wordsFlag[T]) Type() string { return "strings" }

func (f wordsFlag[T]) String() string { return strings.Trim(fmt.Sprint(*f.words), "[]") }

func (f wordsFlag[T]) Set(list string) error {
	for word := range strings.SplitSeq(list, ",") {
		*f.words = append(*f.words, T(strings.TrimSpace(word)))
	}
	return nil
}

// momentFlag is a time, a date or an age.
type momentFlag struct{ at *time.Time }

func (momentFlag) Type() string { return "time" }

func (momentFlag) String() string { return "" }

func (f momentFlag) Set(text string) (err error) {
	*f.at, err = operator.ParseTime(text, time.Now())
	return err
}
