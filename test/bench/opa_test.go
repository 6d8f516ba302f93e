package bench

import (
	"fmt"
	"slices"
	"testing"
)

func BenchmarkAgainstOPA(b *testing.B) {
	againstOPA(b, "", serveFiles(b, family(0, "Enforce")+floorPolicy("floor", 0), nil), serveOPA(b))
}

// BenchmarkQuietOPA gives OPA the one setting that speeds it up most: no log of requests beside that of decisions.
func BenchmarkQuietOPA(b *testing.B) {
	againstOPA(b, " with --log-level error", serveFiles(b, family(0, "Enforce")+floorPolicy("floor", 0), nil), serveOPA(b, "--log-level", "error"))
}

func againstOPA(b *testing.B, how string, guard, opa *server) {
	for _, w := range []workload{small, large} {
		ours, theirs := side{guard, w.plan(guard)}, side{opa, w.plan(opa)}
		full := compare(b, ours, theirs)
		full.print(fmt.Sprintf("Checkrein against OPA%s, %s calls, at full speed", how, w.name), rate, cpu, p99)
		if how == "" {
			ours.Rate = 0.7 * slices.Max(rate.sorted(full[1]))
			theirs.Rate = ours.Rate
			compare(b, ours, theirs).print(fmt.Sprintf("The same at 70%% of OPA's highest rate (%.0f calls/s)", ours.Rate), p50, p99)
		}
	}
}
