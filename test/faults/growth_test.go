//go:build faults

package faults

import (
	"strings"
	"testing"
	"time"
)

// BenchmarkGrowth compares a call of a usual size with ones ten and a hundred times as large. The ratios are of the
// server's own processor time and allocations, and none should be much above ten.
func BenchmarkGrowth(b *testing.B) {
	c := startCapped(b)
	for name, of := range map[string]func(times int) request{
		"text":    func(n int) request { return with(Plain, text(n*2000), "") },
		"items":   func(n int) request { return with(Plain, "["+list(n*50, `{"sku": "a#", "price": #.5}`)+"]", "") },
		"keys":    func(n int) request { return with(Plain, "{"+list(n*50, `"k#": #`)+"}", "") },
		"secrets": func(n int) request { return with(Plain, "["+list(n*10, `{"password": "made-up-#-word"}`)+"]", "") },
		"history": func(n int) request {
			return with(Plain, "0", `, "context": {"history": [`+list(n*10, `{"tool": "get", "args": {"id": #}, "result": `+text(200)+"}")+"]}")
		},
		"judged": func(n int) request { return with(Judged, text(n*1000), userAskedThis) },
		"script": func(n int) request { return script(strings.Repeat("grep -n name src/main.go | head -3; ", n*3)) },
	} {
		b.Run(name, func(b *testing.B) {
			var usual, tenfold, hundredfold cost
			for b.Loop() {
				usual, tenfold, hundredfold = c.cost(b, of(1)), c.cost(b, of(10)), c.cost(b, of(100))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(tenfold.seconds/usual.seconds, "time-10:1")
			b.ReportMetric(tenfold.bytes/usual.bytes, "bytes-10:1")
			b.ReportMetric(hundredfold.seconds/tenfold.seconds, "time-100:10")
			b.ReportMetric(hundredfold.bytes/tenfold.bytes, "bytes-100:10")
		})
	}
}

// cost is what one call takes of the server.
type cost struct{ seconds, bytes float64 }

func (c *capped) cost(b *testing.B, r request) cost {
	before, calls := c.replica.metrics(b), 0.0
	for began := time.Now(); time.Since(began) < time.Second; calls++ {
		if answer := c.send(b.Context(), r); !strings.Contains(answer, allowed) {
			b.Fatalf("%.400s", answer)
		}
	}
	after := c.replica.metrics(b)
	each := func(name string) float64 { return (after.value(b, name) - before.value(b, name)) / calls }
	return cost{each("process_cpu_seconds_total"), each("go_memstats_alloc_bytes_total")}
}
