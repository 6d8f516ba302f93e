package main

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"checkrein.dev/checkrein/api/guard"
	"checkrein.dev/checkrein/webhook/approvals"
	"checkrein.dev/checkrein/webhook/operator"
	"checkrein.dev/checkrein/webhook/record"
	"checkrein.dev/checkrein/webhook/visible"
)

func newApprovalsCommand() *cobra.Command {
	return commandGroup(&cobra.Command{
		Use:     "approvals",
		Aliases: []string{"approval", "holds"},
		Short:   "List and answer held calls",
		Example: "  checkrein approvals list\n  checkrein approvals reject ID --note 'Ask the customer first.'",
	}, newApprovalsListCommand(), newApprovalsShowCommand(), newApprovalsAnswerCommand(true), newApprovalsAnswerCommand(false))
}

func newApprovalsListCommand() *cobra.Command {
	var (
		flags  operatorFlags
		filter record.HoldFilter
		all    bool
	)
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the calls that wait for an answer, oldest first",
		Example: "  checkrein approvals list -n support\n  checkrein approvals list --state rejected,expired -o json",
		Args:    cobra.NoArgs,
	}
	addScope(cmd, &filter.Namespaces, &filter.Family)
	cmd.Flags().Var(wordsFlag[guard.ApprovalState]{&filter.States}, "state", fmt.Sprintf("any of %v (default: pending)", operator.States))
	cmd.Flags().BoolVar(&all, "all", false, "holds in every state")
	cmd.MarkFlagsMutuallyExclusive("state", "all")
	cmd.Flags().IntVar(&filter.Limit, "limit", 0, "the most holds to list (default: all)")
	cmd.Flags().StringVar(&filter.After, "after", "", "start after this id")
	return flags.run(cmd, func(client *operator.Client, _ []string) error {
		if all {
			filter.States = operator.States
		}
		list, err := operator.Gather(filter.Limit, filter.After, func(limit int, after string) (operator.Page[operator.Approval], error) {
			filter.Limit, filter.After = limit, after
			return client.Approvals(cmd.Context(), filter)
		})
		if err != nil {
			return err
		}
		return printPage(cmd, flags.output, list, "No held calls.", printApprovals)
	})
}

func printApprovals(w io.Writer, holds []operator.Approval) error {
	table := newTable(w)
	table.row("ID", "AGE", "STATE", "NEEDS", "CALLER", "TOOL", "WHY")
	for _, hold := range holds {
		table.row(hold.ID, duration.HumanDuration(time.Since(hold.CreatedAt)), string(hold.State), approvals.Join(hold.Needs, ","),
			hold.Caller.Workload(), visible.Clip(hold.Tool, 40), firstReason(hold.Reasons))
	}
	return table.Flush()
}

func newApprovalsShowCommand() *cobra.Command {
	var flags operatorFlags
	cmd := &cobra.Command{
		Use:     "show ID",
		Short:   "Show a held call, why it is held, and who has answered",
		Example: "  checkrein approvals show ID",
		Args:    oneID,
	}
	return flags.run(cmd, func(client *operator.Client, args []string) error {
		held, err := client.Case(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		if flags.output.json {
			return printJSON(cmd.OutOrStdout(), held)
		}
		sheet := &decisionSheet{}
		if held.Decision != nil {
			sheet.decision(held.Decision)
		} else {
			sheet.field("Tool", held.Tool)
			sheet.field("Call", "retention has removed its record, so its arguments cannot be shown")
			sheet.reasons(held.Reasons)
		}
		sheet.hold(held)
		return sheet.print(cmd.OutOrStdout())
	})
}

func newApprovalsAnswerCommand(approve bool) *cobra.Command {
	var flags operatorFlags
	answer := operator.Answer{Approve: &approve}
	cmd := &cobra.Command{
		Use:     "reject ID",
		Short:   "Refuse a held call, with a note for the agent",
		Example: "  checkrein approvals reject ID --note 'Refund only the shipping fee.'",
		Args:    oneID,
	}
	if approve {
		cmd.Use, cmd.Short = "approve ID", "Let a held call run, once"
		cmd.Long = "Approve gives every consent that the hold needs and that you have the right to: " +
			"the user's confirmation, an operator's review, or both."
		cmd.Example = "  checkrein approvals approve ID\n  checkrein approvals approve ID --as review"
	}
	cmd.Flags().StringVarP(&answer.Note, "note", "m", "", "a note that the agent gets")
	cmd.Flags().Var(wordsFlag[guard.Verdict]{&answer.As}, "as", "answer only as confirm, or only as review")
	return flags.run(cmd, func(client *operator.Client, args []string) error {
		hold, err := client.Answer(cmd.Context(), args[0], answer)
		if err != nil {
			return err
		}
		if flags.output.json {
			return printJSON(cmd.OutOrStdout(), hold)
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), visible.Line(answerResult(hold)))
		return err
	})
}

func answerResult(hold operator.Approval) string {
	call := hold.Tool + " by " + hold.Caller.Workload()
	switch hold.State {
	case guard.Pending:
		return fmt.Sprintf("Recorded your consent to %s. The call stays held: it still needs %s.", call, approvals.Join(hold.Needs, " and "))
	case guard.Approved:
		return fmt.Sprintf("Approved %s. It may run once, until %s.", call, localTime(hold.ExpiresAt))
	case guard.Rejected:
		return fmt.Sprintf("Rejected %s. It is denied until %s.", call, localTime(hold.ExpiresAt))
	default:
		return fmt.Sprintf("Recorded your answer to %s, but the hold is now %s.", call, hold.State)
	}
}
