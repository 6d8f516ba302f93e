package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

var (
	errClosed = errors.New("the store is closed")
	errBusy   = errors.New("too many writes are waiting for the database")
	errSlow   = errors.New("the database did not answer in time")
)

// task is any write but a decision's own.
type task struct {
	// locks and counters name what the task reads and then changes.
	locks    []key
	counters []key
	// run may be called again. Its error undoes the transaction, so it is for failures of the database only.
	run func(*tx) error
}

// job is a commit or a task on its way through the writer.
type job struct {
	commit *commit
	task   task
	queued time.Time
	done   chan error

	// mu guards the fields below, and is held while the caller's code runs, so that none runs after the caller has left.
	mu        sync.Mutex
	taken     bool
	abandoned bool
}

// do runs a task in the next transaction.
func (w *writer) do(ctx context.Context, task task) error { return w.submit(ctx, &job{task: task}) }

func (w *writer) submit(ctx context.Context, j *job) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	j.queued, j.done = time.Now(), make(chan error, 1)
	err := w.enqueue(j)
	if err == nil {
		// A job may wait for one transaction and then take part in another.
		err = j.wait(ctx, 2*w.options.Timeout)
	}
	if err != nil {
		return fmt.Errorf("write to the store: %w", err)
	}
	return nil
}

// wait has a limit of its own, because nothing interrupts a disk that hangs.
func (j *job) wait(ctx context.Context, limit time.Duration) error {
	overdue := time.NewTimer(limit)
	defer overdue.Stop()
	for ended := ctx.Done(); ; ended = nil {
		select {
		case err := <-j.done:
			return err
		case <-ended:
			if j.abandon(false) {
				return ctx.Err()
			}
		case <-overdue.C:
			j.abandon(true)
			return errSlow
		}
	}
}

// abandon gives up a job, unless the writer has taken it and force is not set.
func (j *job) abandon(force bool) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.abandoned = force || !j.taken
	return j.abandoned
}

// take does the job's work, unless its caller has left.
func (j *job) take(work func() error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.abandoned {
		return nil
	}
	j.taken = true
	return work()
}
