package mcp

import (
	"context"
	"errors"
	"fmt"

	"checkrein.dev/checkrein/api/guard"
)

const (
	// maxStepBytes limits the arguments kept in a session's history.
	maxStepBytes = 16 << 10
	// maxUnrecordedBytes is, for each session, well above what Jev is shown.
	maxUnrecordedBytes = 16 << 10
)

// finish tells the guard of a server's answer. The client gets the answer only afterward, so that no later call is
// judged without it, whichever proxy or hook that call goes through.
func (x *exchange) finish(ctx context.Context, answer response) {
	ctx = context.WithoutCancel(ctx) // a client that hangs up does not undo the call
	progress, text := answer.progress(), answer.text()
	event := x.claims.Context
	switch {
	case x.Call == nil:
	case progress.ResultType == "input_required":
		x.proxy.continued.Add(x.callKey(), x.attempt)
	case progress.ended():
		event.History = []guard.Step{x.step()}
		defer x.proxy.reports.Go(func() { x.report(ctx, progress.IsError, text) })
	}
	if text != "" || event.History != nil {
		x.observe(ctx, event, text)
	}
}

func (x *exchange) step() guard.Step {
	if len(x.Call.Args) > maxStepBytes {
		return guard.Step{Tool: x.Call.Tool}
	}
	return guard.Step{Tool: x.Call.Tool, Args: x.Call.Args}
}

func (x *exchange) sessionKey() string { return x.proxy.sign("session", x.peer.identity, x.session()) }

// observe adds to the session. Text that the guard does not take travels with the session's calls until it does.
func (x *exchange) observe(ctx context.Context, event guard.Context, text string) {
	ctx, cancel := context.WithTimeout(ctx, guardTimeout)
	defer cancel()
	key := x.sessionKey()
	earlier, behind := x.proxy.unrecorded.Get(key)
	if behind {
		event.ContentRead = append(event.ContentRead, earlier)
	}
	if text != "" {
		event.ContentRead = append(event.ContentRead, text)
	}
	err := x.peer.guard.Event(ctx, x.session(), event)

	x.proxy.backlog.Lock()
	defer x.proxy.backlog.Unlock()
	current, _ := x.proxy.unrecorded.Get(key)
	if err != nil {
		x.proxy.options.Log.Warn("could not record a result; later calls will carry it", "error", err)
		x.proxy.unrecorded.Add(key, tail(current+"\n"+text, maxUnrecordedBytes))
	} else if current == earlier {
		x.proxy.unrecorded.Remove(key)
	}
}

// report gives the outcome under the proxy's own identity, whose word may give charges back, or else the caller's.
func (x *exchange) report(ctx context.Context, failed bool, text string) {
	ctx, cancel := context.WithTimeout(ctx, guardTimeout)
	defer cancel()
	outcome := guard.Outcome{Status: guard.Succeeded, Args: x.Call.Args}
	if failed {
		outcome.Status, outcome.Error = guard.Failed, fmt.Sprintf("%.1000s", text)
	}
	own := x.proxy.options.Guard
	_, err := own.Outcome(ctx, x.decision.ID, outcome)
	if _, refused := errors.AsType[*guard.Problem](err); refused && x.peer.guard != own {
		_, err = x.peer.guard.Outcome(ctx, x.decision.ID, outcome)
	}
	if err != nil {
		x.proxy.options.Log.Warn("could not report an outcome", "decision", x.decision.ID, "error", err)
	}
}
