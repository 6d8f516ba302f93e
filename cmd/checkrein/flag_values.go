package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"checkrein.dev/checkrein/webhook/access"
	"checkrein.dev/checkrein/webhook/operator"
	"checkrein.dev/checkrein/webhook/record"
)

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

// callerFlag is --caller: the workload that a call is taken to come from.
type callerFlag struct{ record.Caller }

func (c *callerFlag) addTo(cmd *cobra.Command) {
	c.Caller = access.LocalCaller
	cmd.Flags().Var(c, "caller", "the caller, as NAMESPACE/SERVICEACCOUNT or NAMESPACE/SERVICEACCOUNT/POD")
}

func (c *callerFlag) Type() string   { return "workload" }
func (c *callerFlag) String() string { return c.Workload() }

func (c *callerFlag) Set(text string) error {
	namespace, rest, _ := strings.Cut(text, "/")
	account, pod, _ := strings.Cut(rest, "/")
	if namespace == "" || account == "" {
		return errors.New("use NAMESPACE/SERVICEACCOUNT, such as support/agent")
	}
	c.Caller = record.Caller{Namespace: namespace, ServiceAccount: account, Pod: pod}
	return nil
}

// addScope adds the flags that select calls by their agent's namespace and their family.
func addScope(cmd *cobra.Command, namespaces *[]string, family *string) {
	cmd.Flags().StringSliceVarP(namespaces, "namespace", "n", nil, "the agents' namespaces (default: all that you may see)")
	cmd.Flags().StringVar(family, "family", "", "only calls of this ToolFamily")
}

// addPeriod adds the flags that select calls by their time.
func addPeriod(cmd *cobra.Command, since, until *time.Time) {
	cmd.Flags().Var(momentFlag{since}, "since", "an age such as 90m or 7d, a date in UTC, or an RFC 3339 time")
	cmd.Flags().Var(momentFlag{until}, "until", "the end, in the forms of --since")
}
