package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"checkrein.dev/checkrein/webhook/evidence"
	"checkrein.dev/checkrein/webhook/evidence/bound"
	"checkrein.dev/checkrein/webhook/evidence/files"
	"checkrein.dev/checkrein/webhook/operator"
	"checkrein.dev/checkrein/webhook/record"
	"checkrein.dev/checkrein/webhook/tally"
)

// evidenceFlags say which past calls a command reads, and whether from the server or from an export.
type evidenceFlags struct {
	operatorFlags
	query  tally.Query
	export string
	labels string
	client *operator.Client
}

func addEvidenceScope(cmd *cobra.Command, query *tally.Query) {
	cmd.Flags().StringSliceVarP(&query.Namespaces, "namespace", "n", nil, "the agents' namespaces (default: all that you may see)")
	cmd.Flags().StringVar(&query.Family, "family", "", "only calls of this ToolFamily")
	cmd.Flags().Var(momentFlag{&query.Since}, "since", "an age such as 90m or 7d, a date in UTC, or an RFC 3339 time")
	cmd.Flags().Var(momentFlag{&query.Until}, "until", "the end, in the forms of --since")
}

// run adds the flags to cmd, which takes an export as its one argument, and connects only if there is none.
func (f *evidenceFlags) run(cmd *cobra.Command, work func() error) *cobra.Command {
	f.connection.addTo(cmd)
	f.output.addTo(cmd)
	addEvidenceScope(cmd, &f.query)
	cmd.Flags().StringVar(&f.labels, "labels", "", "CSV or JSON file of labels to lay over an export")
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		switch {
		case len(args) == 1 && f.connection.server != "":
			return errors.New("give an export or --server, not both")
		case len(args) == 1:
			f.export = args[0]
		case f.labels != "":
			return errors.New("--labels goes with an export: to label calls on the server, use `checkrein label --import`")
		default:
			if f.client, err = f.connection.connect(cmd.Context()); err != nil {
				return err
			}
		}
		return work()
	}
	return cmd
}

// records streams the calls that a filter selects, and shows progress.
func (f *evidenceFlags) records(cmd *cobra.Command, filter record.Filter) iter.Seq2[*record.Record, error] {
	return func(yield func(*record.Record, error) bool) {
		go paceCollector(cmd.Context())
		filter.OldestFirst = true
		source := f.exported(cmd)
		if f.client != nil {
			source = f.client.Export(cmd.Context(), filter)
		}
		progress, read := slowProgress(), 0
		for r, err := range source {
			if err == nil {
				err = context.Cause(cmd.Context())
			}
			if (err != nil || filter.Matches(r)) && !yield(r, err) {
				return
			}
			if read++; read%64 == 0 { // the clock is dear beside a record
				progress(func() { cmd.PrintErrln("Read", read, "decisions so far") })
			}
		}
	}
}

func (f *evidenceFlags) exported(cmd *cobra.Command) iter.Seq2[*record.Record, error] {
	return func(yield func(*record.Record, error) bool) {
		var labels []evidence.Labelling
		var err error
		if f.labels != "" {
			labels, err = readLabelFile(cmd, f.labels)
		}
		if err == nil {
			err = readEvidenceFile(cmd, f.export, func(file io.Reader) error {
				for r, err := range files.Labelled(files.Export(file), labels) {
					if err != nil || !yield(r, nil) {
						return err
					}
				}
				return nil
			})
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

func readLabelFile(cmd *cobra.Command, name string) (labels []evidence.Labelling, err error) {
	err = readEvidenceFile(cmd, name, func(file io.Reader) (err error) {
		labels, err = files.Labels(file)
		return err
	})
	return labels, err
}

// readEvidenceFile reads a file, or standard input for "-", and puts its name before an error.
func readEvidenceFile(cmd *cobra.Command, name string, read func(io.Reader) error) error {
	input := cmd.InOrStdin()
	if name == "-" {
		name = "standard input"
	} else {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		input = file
	}
	if err := read(input); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// shareFlag is a fraction, written as 0.01 or 1%.
type shareFlag struct{ share *float64 }

func (shareFlag) Type() string     { return "share" }
func (f shareFlag) String() string { return sharePercent(*f.share) }

func (f shareFlag) Set(text string) error {
	number, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	share, err := strconv.ParseFloat(number, 64)
	if percent {
		share /= 100
	}
	if err != nil || !(share > 0 && share < 1) {
		return errors.New("use a share between 0 and 1, such as 0.01 or 1%")
	}
	*f.share = share
	return nil
}

// sharePercent keeps three digits, so that a small rate never reads as none.
func sharePercent(share float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(100*share, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64) + "%"
}

func rateText(r bound.Rate) string {
	if r.Of == 0 {
		return "-"
	}
	return fmt.Sprintf("%d of %d, at most %s", r.Count, r.Of, sharePercent(r.UpperBound))
}

func estimateText(e bound.Estimate) string {
	if e.Worth == 0 {
		return "unknown"
	}
	return fmt.Sprintf("%s, at most %s", sharePercent(e.Rate), sharePercent(e.UpperBound))
}
