// Checkrein decides AI agents' tool calls before they run. This program is both the server and the operator's CLI.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"checkrein.dev/checkrein/webhook/visible"
)

// errFound ends a command that worked and has printed what it found, such as a failed test.
var errFound = errors.New("found something")

// Exit statuses, as those of diff and grep.
const (
	exitFound   = 1
	exitTrouble = 2
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once
	err := newRootCommand().ExecuteContext(ctx)
	switch {
	case errors.Is(err, errFound):
		os.Exit(exitFound)
	case err != nil:
		fmt.Fprintln(os.Stderr, "checkrein:", visible.Block(err.Error()))
		os.Exit(exitTrouble)
	}
}
