// Package leader runs work on one replica at a time. A controller-runtime manager that loses its election must end,
// and would take the replica's verdicts with it; here the replica stops that work and stands again.
package leader

import (
	"context"
	"log/slog"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=checkrein-system,resources=leases,verbs=get;create;update

// LeaseName is the Lease that the leader holds.
const LeaseName = "checkrein-leader"

// Term is how long, by default, a leader that has died keeps others waiting.
const Term = 15 * time.Second

// Run stands for election until ctx ends. Whenever it leads it runs the duties, which return when their context ends.
// Run returns after they have.
func Run(ctx context.Context, config *rest.Config, namespace, identity string, term time.Duration, duties ...func(context.Context)) error {
	config = rest.CopyConfig(config)
	config.Timeout = term / 3 // one hung request must not cost the term
	leases, err := coordinationclient.NewForConfig(config)
	if err != nil {
		return err
	}
	var office sync.Mutex
	serve := func(ctx context.Context) {
		office.Lock()
		defer office.Unlock()
		if ctx.Err() != nil {
			return
		}
		slog.Info("This replica leads")
		var running sync.WaitGroup
		for _, duty := range duties {
			running.Go(func() { duty(ctx) })
		}
		running.Wait()
	}
	for ctx.Err() == nil {
		leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
			Lock: &resourcelock.LeaseLock{
				LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: LeaseName},
				Client:     leases,
				LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
			},
			LeaseDuration:   term,
			RenewDeadline:   term * 2 / 3,
			RetryPeriod:     term / 8,
			ReleaseOnCancel: true,
			Callbacks:       leaderelection.LeaderCallbacks{OnStartedLeading: serve, OnStoppedLeading: func() {}},
		})
	}
	office.Lock()
	defer office.Unlock()
	return nil
}
