package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"checkrein.dev/checkrein/webhook/visible"
)

// outputFlag is -o: text for people, or JSON for programs.
type outputFlag struct{ json bool }

func (o *outputFlag) addTo(cmd *cobra.Command) {
	cmd.Flags().VarP(o, "output", "o", "output format: text or json")
}

func (o *outputFlag) Type() string { return "format" }

func (o *outputFlag) String() string {
	if o.json {
		return "json"
	}
	return "text"
}

func (o *outputFlag) Set(format string) error {
	if format != "text" && format != "json" {
		return errors.New("use text or json")
	}
	o.json = format == "json"
	return nil
}

// printJSON writes value as one line.
func printJSON[T any](w io.Writer, value T) error {
	if err := json.MarshalWrite(w, value, json.Deterministic(true), jsonv1.OmitEmptyWithLegacySemantics(true)); err != nil {
		return err
	}
	_, err := fmt.Fprintln(w)
	return err
}

// table aligns columns. Its cells may hold what agents sent.
type table struct{ *tabwriter.Writer }

func newTable(w io.Writer) table { return table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

func (t table) row(cells ...string) {
	shown := make([]string, len(cells))
	for i, cell := range cells {
		shown[i] = visible.Line(cell)
	}
	fmt.Fprintln(t, strings.Join(shown, "\t"))
}

func localTime(at time.Time) string { return at.Local().Format(time.DateTime + " MST") }

// slowProgress returns a function that runs a report every few seconds, and never in work that ends sooner.
func slowProgress() func(report func()) {
	sometimes := &rate.Sometimes{Interval: 3 * time.Second}
	sometimes.Do(func() {})
	return sometimes.Do
}

func printWarnings(warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintln(os.Stderr, "warning:", visible.Line(warning))
	}
}
