//go:build faults

package faults

import (
	"slices"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"checkrein.dev/checkrein/api/v1alpha1"
	"checkrein.dev/checkrein/controllers/leader"
	"checkrein.dev/checkrein/test/apiserver"
)

func TestAReplicaAndThenTheLeaderAreKilled(t *testing.T) {
	f := startFleet(t, setup{})
	traffic := f.steady(t, Mixed)
	kill := func(victim int, meanwhile func()) {
		f.replicas[victim].kill()
		All(t, traffic.Next(t, sized(60, 300)), "the others serve", func(e Exchange) bool { return e.Served() == (e.Route != victim) })
		meanwhile()
		f.replicas[victim].start(t) // as a kubelet would
		traffic.Until(t, "all are served", Exchange.Served)
	}

	for range sized(1, 5) {
		kill((f.leader(t)+1)%len(f.replicas), func() {})
	}
	dead := f.leader(t)
	kill(dead, func() {
		apiserver.Eventually(t, "another replica leads", func() bool { return f.leader(t) != dead })
	})

	f.Apply(t, Family("later", "Enforce", byAmount))
	f.awaitLoaded(t, "later")
	f.audit(t, traffic.Stop())
}

// leader returns the index of the replica that holds the Lease.
func (f *fleet) leader(t testing.TB) (index int) {
	t.Helper()
	apiserver.Eventually(t, "there is a leader", func() bool {
		var lease coordinationv1.Lease
		must(t, client.IgnoreNotFound(f.Client.Get(t.Context(), client.ObjectKey{Namespace: system, Name: leader.LeaseName}, &lease)))
		index = slices.IndexFunc(f.replicas, func(r *replica) bool {
			return lease.Spec.HolderIdentity != nil && *lease.Spec.HolderIdentity == r.name
		})
		return index >= 0
	})
	return index
}

// awaitLoaded needs every replica to watch, and a leader to write status.
func (f *fleet) awaitLoaded(t testing.TB, name string) {
	t.Helper()
	apiserver.Eventually(t, "the status says that every replica has "+name, func() bool {
		var family v1alpha1.ToolFamily
		must(t, f.Client.Get(t.Context(), client.ObjectKey{Name: name}, &family))
		return family.Status.Loaded == "3 of 3"
	})
}
