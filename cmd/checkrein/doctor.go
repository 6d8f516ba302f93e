package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"checkrein.dev/checkrein/controllers/doctor"
	"checkrein.dev/checkrein/webhook/operator"
	"checkrein.dev/checkrein/webhook/visible"
)

func newDoctorCommand() *cobra.Command {
	var (
		connect connectFlags
		output  outputFlag
		agents  []string
	)
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check an installation, and say how to mend what is wrong",
		Long: `Doctor checks the CRDs, Pods, replicas, certificates, admission, kill switches, policy, the store and Jev's key.
It changes nothing. With --server it checks what that server says of itself. The exit status is 1 if a check failed.`,
		Example: `  checkrein doctor
  checkrein doctor --namespace support
  checkrein doctor --server http://127.0.0.1:8081 -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var all []doctor.Finding
			err := runDoctor(cmd.Context(), &connect, agents, func(finding doctor.Finding) {
				all = append(all, finding)
				if !output.json {
					printFinding(cmd.OutOrStdout(), finding)
				}
			})
			if err == nil && output.json {
				err = printJSON(cmd.OutOrStdout(), map[string][]doctor.Finding{"findings": all})
			}
			return cmp.Or(err, doctorOutcome(all))
		},
	}
	connect.addTo(cmd)
	output.addTo(cmd)
	cmd.Flags().StringSliceVarP(&agents, "namespace", "n", nil, "also check the agents' Pods in these namespaces")
	return cmd
}

func doctorOutcome(all []doctor.Finding) error {
	if slices.ContainsFunc(all, func(f doctor.Finding) bool { return f.Level == doctor.Failed }) {
		return errFound
	}
	if !slices.ContainsFunc(all, func(f doctor.Finding) bool { return f.Level != doctor.Unchecked }) {
		return errors.New("nothing could be checked with your rights")
	}
	return nil
}

func runDoctor(ctx context.Context, connect *connectFlags, agents []string, report func(doctor.Finding)) error {
	server := doctor.Server{Alone: connect.serverURL() != "", Status: func(ctx context.Context) (operator.Status, error) {
		ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		api, err := connect.connect(ctx)
		if err != nil {
			return operator.Status{}, err
		}
		return api.Status(ctx)
	}}
	if !server.Alone {
		c, err := connect.kube.client()
		if err != nil {
			return fmt.Errorf("%w; for a server started with -f, pass --server http://127.0.0.1:8081", err)
		}
		if err := (doctor.Cluster{Client: c, Namespace: connect.kube.system, Agents: agents}).Examine(ctx, report); err != nil {
			return err
		}
	}
	server.Examine(ctx, report)
	return nil
}

func printFinding(w io.Writer, finding doctor.Finding) {
	const columns = "%-9s  %-13s  %s\n"
	fmt.Fprintf(w, columns, finding.Level, finding.Check, visible.Line(finding.Message))
	if finding.Mend != "" {
		fmt.Fprintf(w, columns, "", "", "-> "+visible.Line(finding.Mend))
	}
}
