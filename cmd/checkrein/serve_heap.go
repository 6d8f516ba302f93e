package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// paceCollector sets how far the heap may grow between collections, unless GOGC does. Go's default lets it double,
// which collects a small heap many times a second under load, and wastes memory on a large one.
func paceCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	const (
		interval     = 250 * time.Millisecond
		headroom     = 64 << 20
		leastPercent = 35
		// A server that allocates less than this in an interval is idle.
		idleBytes = 1 << 20
		// It gives its spare memory back after so many idle intervals.
		patience = 40
	)
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	var allocated uint64
	for idle, ticks := 0, time.Tick(interval); ctx.Err() == nil; <-ticks {
		metrics.Read(samples)
		live, before := samples[0].Value.Uint64(), allocated
		if allocated = samples[1].Value.Uint64(); allocated-before > idleBytes {
			idle = 0
			debug.SetGCPercent(max(leastPercent, int(100*headroom/max(live, 8<<20))))
		} else if idle++; idle == patience {
			debug.SetGCPercent(leastPercent)
			debug.FreeOSMemory()
		}
	}
}
