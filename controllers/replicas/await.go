package replicas

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Tally splits the live replicas into those that have some change and those that do not.
type Tally struct {
	Current []string `json:"current"`
	Behind  []string `json:"behind"`
}

// Total is the number of live replicas.
func (t Tally) Total() int { return len(t.Current) + len(t.Behind) }

// Count sorts replicas by whether they have a change.
func Count(live []Replica, has func(Replica) bool) Tally {
	var tally Tally
	for _, replica := range live {
		if has(replica) {
			tally.Current = append(tally.Current, replica.Name)
		} else {
			tally.Behind = append(tally.Behind, replica.Name)
		}
	}
	return tally
}

// Await polls until no replica is behind or the timeout has passed, and returns the last tally.
// It passes progress each tally in which some replica is behind.
func Await(ctx context.Context, reader client.Reader, namespace string, timeout time.Duration,
	has func(Replica) bool, progress func(Tally),
) (Tally, error) {
	for deadline := time.Now().Add(timeout); ; time.Sleep(pause) {
		live, err := List(ctx, reader, namespace)
		tally := Count(live, has)
		if err != nil || len(tally.Behind) == 0 || time.Now().After(deadline) {
			return tally, err
		}
		progress(tally)
	}
}
