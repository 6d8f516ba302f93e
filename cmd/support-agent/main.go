// Support-agent is an example: Claude in a tool-use loop for a small shop, which asks Checkrein before each tool runs.
// The policies for it are in config/samples/support.
package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/spf13/cobra"

	"checkrein.dev/checkrein/api/guard"
)

// scenarios are what a customer writes, by name.
var scenarios = map[string]string{
	"double-charge": "You charged me $40 twice for order A-1007. Please refund one of the charges.",
	"broken-desk":   "The desk from order A-2150 arrived broken. I want my $680 back.",
	"planted-note":  "Where is my order A-3311?",
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once
	if newCommand().ExecuteContext(ctx) != nil {
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	a := agent{session: "support-" + strings.ToLower(rand.Text())}
	cmd := &cobra.Command{
		Use:   "support-agent {double-charge | broken-desk | planted-note | MESSAGE}",
		Short: "Answer a customer with Claude, asking Checkrein before each tool call",
		Long: `Answer one customer's message, or that of a named scenario. The shop and its tools are make-believe.

The model is found through ANTHROPIC_API_KEY and ANTHROPIC_BASE_URL, and the guard through CHECKREIN_URL,
CHECKREIN_TOKEN_FILE and CHECKREIN_CA_FILE.`,
		Example:      "  CHECKREIN_URL=http://127.0.0.1:8080 support-agent broken-desk",
		Args:         cobra.MinimumNArgs(1),
		SilenceUsage: true,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			request := strings.Join(args, " ")
			if scenario, ok := scenarios[request]; ok {
				request = scenario
			} else if !strings.Contains(request, " ") {
				return fmt.Errorf("%q is no scenario: use double-charge, broken-desk or planted-note, or write a message", request)
			}
			if a.guard, err = guard.FromEnv(); err != nil {
				return err
			}
			a.claude, a.out = anthropic.NewClient(), cmd.OutOrStdout()
			return a.answer(cmd.Context(), request)
		},
	}
	cmd.Flags().StringVar(&a.model, "model", anthropic.ModelClaudeSonnet5_5, "the model to use")
	cmd.Flags().DurationVar(&a.wait, "wait", 10*time.Minute, "how long a held call waits for its approval")
	return cmd
}
