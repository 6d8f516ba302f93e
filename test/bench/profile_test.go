package bench

import (
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"checkrein.dev/checkrein/test/load"
	"checkrein.dev/checkrein/webhook/access"
	"checkrein.dev/checkrein/webhook/engine"
	"checkrein.dev/checkrein/webhook/manifest"
	"checkrein.dev/checkrein/webhook/metrics"
	"checkrein.dev/checkrein/webhook/policy"
	api "checkrein.dev/checkrein/webhook/server"
	"checkrein.dev/checkrein/webhook/serving"
	"checkrein.dev/checkrein/webhook/store"
)

// BenchmarkInProcess serves from the benchmark's own process, for -cpuprofile and -memprofile.
func BenchmarkInProcess(b *testing.B) {
	kept := must(store.Open(b.Context(), filepath.Join(b.TempDir(), "checkrein.db"), store.Options{}))
	defer kept.Close()
	e := engine.New(engine.Options{Store: kept, Observer: metrics.New(prometheus.NewRegistry())})
	set := must(manifest.Parse("bench.yaml", []byte(family(0, "Enforce")+floorPolicy("floor", 0))))
	e.Load(policy.NewCompiler(policy.Options{}).Compile(set.Resources))
	e.SetKillSwitches(nil, time.Time{})
	local, listener := access.NewLocal(""), must(net.Listen("tcp", "127.0.0.1:0"))
	handler := api.New(api.Options{Engine: e, Store: kept, Authenticator: local.Agents(), Authorizer: local})
	go func() { _ = serving.Run(b.Context(), listener, handler, serving.Options{}) }()

	s := &server{Target: load.Target{Address: listener.Addr().String(), Path: "/v1/decisions"}, pid: os.Getpid()}
	for _, w := range []workload{small, large} {
		b.Run(w.name, func(b *testing.B) {
			plan := w.plan(s)
			plan.Duration = 8 * time.Second
			measured := s.run(b, plan)
			b.ReportMetric(measured.Rate(), "calls/s")
			b.ReportMetric(measured.microsPerCall, "µs/call")
		})
	}
}
