package evidence_test

import (
	"bufio"
	"flag"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"checkrein.dev/checkrein/webhook/evidence"
	"checkrein.dev/checkrein/webhook/evidence/evidencetest"
	"checkrein.dev/checkrein/webhook/evidence/files"
	"checkrein.dev/checkrein/webhook/evidence/replay"
	"checkrein.dev/checkrein/webhook/record"
	"checkrein.dev/checkrein/webhook/tally"
)

var history = flag.Int("history", 1_000_000, "how many decisions BenchmarkHistory works on; one in a hundred is labelled")

func BenchmarkHistory(b *testing.B) {
	s := evidencetest.Store(b, filepath.Join(b.TempDir(), "checkrein.db"), evidencetest.Traffic(*history, *history/100, start))
	export := writeExport(b, s.Decisions(b.Context(), record.Filter{OldestFirst: true}))
	exported := func() iter.Seq2[*record.Record, error] {
		file, err := os.Open(export)
		if err != nil {
			b.Fatal(err)
		}
		b.Cleanup(func() { file.Close() })
		return files.Export(file)
	}
	month := tally.Query{Family: "family1", Since: start.Add(-evidencetest.Span), Until: start}
	proposed := evidencetest.Compile(strings.Replace(evidencetest.Policies, "> 400", "> 300", 1))
	measure(b, "report from the store", func() (*evidence.Report, error) {
		return evidence.FromStore(b.Context(), s, evidence.Query{By: []string{"tool", "namespace"}})
	})
	measure(b, "one family", func() (evidence.Family, error) { return evidence.Summarize(b.Context(), s, month) })
	measure(b, "timeline", func() ([]evidence.Point, error) { return evidence.Timeline(b.Context(), s, month) })
	measure(b, "sample", func() ([]*record.Record, error) { return evidence.Draw(b.Context(), s, record.Filter{}, 30) })
	measure(b, "report from an export", func() (*evidence.Report, error) { return evidence.FromRecords(exported(), evidence.Query{}) })
	measure(b, "replay of an export", func() (*replay.Result, error) {
		return replay.Run(b.Context(), exported(), replay.Options{Snapshot: proposed, Examples: 20})
	})
}

// measure also reports the memory that the work took from the system and that Go has not yet given back.
func measure[T any](b *testing.B, name string, work func() (T, error)) {
	b.Run(name, func(b *testing.B) {
		debug.FreeOSMemory()
		for b.Loop() {
			if _, err := work(); err != nil {
				b.Fatal(err)
			}
		}
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		b.ReportMetric(float64(memory.Sys-memory.HeapReleased)/1e6, "MB")
	})
}

func writeExport(b *testing.B, records iter.Seq2[*record.Record, error]) string {
	file, err := os.Create(filepath.Join(b.TempDir(), "decisions.jsonl"))
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	out := bufio.NewWriter(file)
	encoder := jsontext.NewEncoder(out)
	for r, err := range records {
		if err == nil {
			err = json.MarshalEncode(encoder, r)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	if err := out.Flush(); err != nil {
		b.Fatal(err)
	}
	return file.Name()
}
