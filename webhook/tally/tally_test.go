package tally

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"checkrein.dev/checkrein/api/guard"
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
