package tally

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"checkrein.dev/checkrein/api/guard"
	"checkrein.dev/checkrein/webhook/record"
)

func TestNamesThatCallersChooseAreBounded(t *testing.T) {
	counts := Counts{}
	for i := range 3 * roomForTools {
		counts.Add(Key{Measure: Calls, Verdict: guard.Deny, Name: fmt.Sprint(i)}, 1)
	}
	rule := Key{Measure: Fired, Name: "system/refunds", Part: "large"}
	counts.Add(rule, 1)
	other := counts[Key{Measure: Calls, Verdict: guard.Deny, Name: Other}]
	if len(counts) != roomForTools+2 || other != 2*roomForTools || counts[rule] != 1 {
		t.Errorf("%d keys, %d calls of other tools, %d for the rule", len(counts), other, counts[rule])
	}
}

func TestAThresholdStartsItsBin(t *testing.T) {
	for hundredths := range 901 {
		if got, want := AnswerBin(float64(hundredths)/100), uint16(hundredths/5); got != want {
			t.Errorf("%d hundredths are in bin %d, want %d", hundredths, got, want)
		}
	}
}

func TestWhatACallWeighs(t *testing.T) {
	abandoned := record.Reason{Verdict: guard.Deny, Layer: record.LayerGuard, Rule: "abandoned", Error: true}
	jevFailed := record.Reason{Verdict: guard.Review, Layer: record.LayerJudge, Rule: "jev-failed", Error: true}
	stopped := record.Reason{Verdict: guard.Deny, Layer: record.LayerKillSwitch, Rule: "stop"}
	failedHold := Counts{{Measure: Weighed, Verdict: guard.Review}: 1, {Measure: WeighedErrors}: 1}
	for name, c := range map[string]struct {
		call record.Record
		want Counts
	}{
		"allowed":            {record.Record{}, Counts{{Measure: Weighed, Verdict: guard.Allow}: 1}},
		"Jev failed":         {record.Record{Reasons: []record.Reason{jevFailed}}, failedHold},
		"and went unjudged":  {record.Record{Reasons: []record.Reason{jevFailed}, Unjudged: "no quota"}, failedHold},
		"cancelled at once":  {record.Record{Reasons: []record.Reason{abandoned, jevFailed}, Micros: 999_999}, Counts{}},
		"gave up waiting":    {record.Record{Reasons: []record.Reason{abandoned, jevFailed}, Micros: 1_000_000}, Counts{{Measure: Weighed}: 1, {Measure: WeighedErrors}: 1}},
		"slow, then stopped": {record.Record{Reasons: []record.Reason{abandoned, stopped}, Micros: 1_000_000}, Counts{}},
	} {
		c.call.Verdict = record.VerdictOf(c.call.Reasons)
		got := Counts{}
		for _, count := range Of(&c.call) {
			if m := count.Key.Measure; m == Weighed || m == WeighedErrors {
				got.Add(count.Key, count.N)
			}
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func FuzzDecode(f *testing.F) {
	sheet := Sheet{{Start: 60, Family: "refunds", Namespace: "shop"}: {
		{Measure: Answers, Bin: 300, Mode: guard.Shadow, Verdict: guard.Deny, Name: "n", Part: "p", Version: "v", Choice: "c"}: -7,
	}}
	f.Add(sheet.Encode(nil))
	f.Add([]byte{2, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, stored []byte) {
		first, second := Sheet{}, Sheet{}
		if first.Decode(stored) != nil {
			return
		}
		if err := second.Decode(first.Encode(nil)); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(first, second); diff != "" {
			t.Error(diff)
		}
	})
}
