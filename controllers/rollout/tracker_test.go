package rollout

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"k8s.io/apimachinery/pkg/api/meta"

	"checkrein.dev/checkrein/api/guard"
	"checkrein.dev/checkrein/api/v1alpha1"
	"checkrein.dev/checkrein/test/postgres"
	"checkrein.dev/checkrein/webhook/call"
	"checkrein.dev/checkrein/webhook/engine"
	"checkrein.dev/checkrein/webhook/manifest"
	"checkrein.dev/checkrein/webhook/policy"
	"checkrein.dev/checkrein/webhook/record"
	"checkrein.dev/checkrein/webhook/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is a replica with a real engine and store, on a clock that the test moves. It begins some days ago.
type rig struct {
	*Tracker
	t      *testing.T
	store  *store.Store
	engine *engine.Engine
	now    time.Time
	calls  int
}

func newRig(t *testing.T, location string) *rig {
	s, err := store.Open(t.Context(), location, store.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	r := &rig{t: t, store: s, now: time.Now().Add(-72 * time.Hour).Truncate(time.Hour)}
	r.restart()
	return r
}

func (r *rig) restart() {
	r.engine = engine.New(engine.Options{Store: r.store, Now: func() time.Time { return r.now }})
	r.engine.SetKillSwitches(nil, time.Time{})
	compiler := policy.NewCompiler(policy.Options{})
	var err error
	r.Tracker, err = New(r.t.Context(), r.store, func(resources policy.Resources) *policy.Snapshot {
		r.engine.Load(compiler.Compile(resources))
		return r.engine.Snapshot()
	})
	must(r.t, err)
}

// apply loads a family whose policy holds amounts above a threshold.
func (r *rig) apply(rollout string, threshold int) policy.Resources {
	set, err := manifest.Parse("test", fmt.Appendf(nil, `
{apiVersion: checkrein.dev/v1alpha1, kind: ToolFamily, metadata: {name: pay}, spec: {tools: [{name: pay}], policies: [pay], rollout: {%s}}}
---
{apiVersion: checkrein.dev/v1alpha1, kind: GuardPolicy, metadata: {name: pay}, spec: {requires: [{path: args.amount, type: number}],
  rego: "package p\nreview contains \"large\" if input.args.amount > %d"}}`, rollout, threshold))
	must(r.t, err)
	r.Load(set.Resources)
	return set.Resources
}

// pay sends calls from as many Pods, and waits until they are recorded.
func (r *rig) pay(count, amount int) (decisions []guard.Decision) {
	for pod := range count {
		r.calls++
		c, err := call.Decode(fmt.Appendf(nil, `{"tool": "pay", "args": {"amount": %d, "n": %d}}`, amount, r.calls))
		must(r.t, err)
		decision, err := r.engine.Decide(r.t.Context(), record.Caller{Namespace: "a", ServiceAccount: "b", Pod: fmt.Sprint(pod)}, c)
		must(r.t, err)
		decisions = append(decisions, decision)
	}
	for _, decision := range decisions {
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
			if _, err := r.store.Decision(r.t.Context(), decision.ID); err == nil || time.Now().After(deadline) {
				must(r.t, err)
				break
			}
		}
	}
	return decisions
}

// look moves the clock, has the leader look, and checks what comes of it.
func (r *rig) look(after time.Duration, percent int32, phase v1alpha1.RolloutPhase, message string) v1alpha1.RolloutStatus {
	r.t.Helper()
	r.now = r.now.Add(after)
	must(r.t, r.advanceAll(r.t.Context(), map[string]time.Time{}, r.now))
	must(r.t, r.refresh(r.t.Context()))
	status := *r.family().Status.Rollout
	expect(r.t, Progress{Status: status}, percent, phase, message)
	return status
}

func (r *rig) family() *v1alpha1.ToolFamily { return r.engine.Snapshot().Family("pay").Object }

func (r *rig) expectEnforced(least, most int) {
	r.t.Helper()
	enforced := 0
	for pod := range 200 {
		if r.engine.Snapshot().Route("pay", record.Caller{Pod: fmt.Sprint(pod)}).Mode != v1alpha1.ModeShadow {
			enforced++
		}
	}
	if enforced < least || enforced > most {
		r.t.Errorf("%d of 200 Pods are enforced, want %d to %d", enforced, least, most)
	}
}

const (
	steps                      = "mode: Progressive, steps: [0, 50, 100], "
	gates                      = "gates: {minDuration: 1h, minCalls: 10, maxHoldRate: 0.2}"
	waiting, breached, tripped = v1alpha1.PhaseWaiting, v1alpha1.PhaseBreached, v1alpha1.PhaseTripped
)

func TestProgressSurvivesRestartsAndRecreation(t *testing.T) {
	for name, location := range map[string]string{"SQLite": store.Memory, "PostgreSQL": postgres.New(t).URL()} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, location)
			r.apply(steps+gates, 100)
			r.look(0, 0, waiting, "(has 0)")
			r.expectEnforced(0, 0)
			r.pay(10, 1)
			r.look(time.Hour, 50, waiting, "(has 0)")
			r.expectEnforced(80, 120)

			r.Load(policy.Resources{})
			r.restart()
			r.apply(steps+gates, 100)
			r.expectEnforced(80, 120)
			r.pay(10, 1)
			r.look(time.Hour, 100, v1alpha1.PhaseComplete, "")
			r.expectEnforced(200, 200)

			r.apply(steps+gates+", attempt: 2", 100)
			r.expectEnforced(0, 0)
		})
	}
}

func TestStatusKeepsProgressWhenTheStoreIsLost(t *testing.T) {
	for phase, enforced := range map[v1alpha1.RolloutPhase][2]int{waiting: {80, 120}, tripped: {200, 200}} {
		r := newRig(t, store.Memory)
		resources := r.apply(steps+gates, 100)
		resources.Families[0].Status.Rollout = &v1alpha1.RolloutStatus{Percent: 50, Phase: phase}
		r.Load(resources)
		r.expectEnforced(enforced[0], enforced[1])
		r.look(0, 50, phase, "")
	}
}

func TestABadPolicyStopsAndItsEditStartsAfresh(t *testing.T) {
	r := newRig(t, store.Memory)
	r.apply(steps+gates, 100)
	r.look(0, 0, waiting, "")
	r.pay(10, 500)
	r.look(time.Hour, 0, breached, "100% of calls were held (10 of 10)")

	r.apply(steps+gates, 1000)
	if status := r.look(time.Hour, 0, waiting, "(has 0)"); status.StaleBecause != "policy checkrein-system/pay changed" {
		t.Errorf("got %+v", status)
	}
	r.pay(10, 500)
	r.look(time.Hour, 50, waiting, "")
}

func TestABreachTripsToManual(t *testing.T) {
	r := newRig(t, store.Memory)
	r.apply(steps+gates+", onBreach: Manual", 100)
	r.look(0, 0, waiting, "")
	r.pay(10, 500)
	r.look(time.Minute, 0, tripped, "maxHoldRate")

	r.restart()
	r.apply(steps+gates+", onBreach: Manual", 100)
	r.look(48*time.Hour, 0, tripped, "maxHoldRate")
	if got := r.pay(1, 1)[0].Verdict; got != guard.Review {
		t.Errorf("a harmless call got %s", got)
	}

	r.apply(steps+gates+", onBreach: Manual", 1000)
	r.look(time.Minute, 0, waiting, "(has 0)")
	r.expectEnforced(0, 0)
}

func TestLabelsOpenOrBreachTheGate(t *testing.T) {
	r := newRig(t, store.Memory)
	label := func(decisions []guard.Decision, verdict guard.Verdict, source record.LabelSource) {
		labels := map[string]record.Label{}
		for _, decision := range decisions {
			labels[decision.ID] = record.Label{Verdict: verdict, Source: source}
		}
		must(t, r.store.SetLabels(t.Context(), labels))
	}
	r.apply(steps+"gates: {minDuration: 1h, minCalls: 10, minLabels: 30, maxFalseAllowRate: 0.1}", 100)
	r.look(0, 0, waiting, "30 labels (has 0)")
	allowed, held := r.pay(40, 1), r.pay(40, 500)
	label(held, guard.Deny, record.FromReview)
	r.look(time.Hour, 0, waiting, "labels that bound false allows") // nobody has looked at an allowed call
	label(allowed, guard.Allow, record.FromSample)
	r.look(time.Minute, 50, waiting, "")

	label(allowed[:10], guard.Deny, record.FromSample)
	r.look(time.Minute, 50, breached, "10 of 50 calls labelled to be stopped were allowed")
}

func TestAKillSwitchIsNoEvidence(t *testing.T) {
	r := newRig(t, store.Memory)
	r.apply(steps+gates+", onBreach: Manual", 100)
	r.look(0, 0, waiting, "")
	r.pay(3, 1)
	r.engine.SetKillSwitches([]*v1alpha1.KillSwitch{{Spec: v1alpha1.KillSwitchSpec{Verdict: guard.Review}}}, time.Time{})
	r.pay(20, 1)
	r.look(time.Hour, 0, waiting, "(has 3)")
}

func TestDriftSetsAConditionAndAGauge(t *testing.T) {
	r := newRig(t, store.Memory)
	r.apply("mode: Enforce", 100)
	drift := func(want int) string {
		t.Helper()
		must(t, r.findDrift(t.Context(), r.now))
		must(t, testutil.CollectAndCompare(r.Gauges(), strings.NewReader(fmt.Sprintf(
			"# HELP checkrein_drift 1 while a family's recent verdicts, or Jev's answers for it, differ from earlier ones.\n"+
				"# TYPE checkrein_drift gauge\ncheckrein_drift{family=\"pay\"} %d\n", want)), "checkrein_drift"))
		return fmt.Sprint(meta.FindStatusCondition(r.family().Status.Conditions, v1alpha1.ConditionDrifted))
	}
	r.pay(100, 1)
	drift(0)
	r.now = r.now.Add(3 * time.Hour)
	r.pay(50, 1)
	r.pay(50, 500)
	if got := drift(1); !strings.Contains(got, "In the last hour, against the day before, the verdict is review in 50% of calls, up from 0%.") {
		t.Errorf("got %s", got)
	}
	r.now = r.now.Add(48 * time.Hour)
	drift(0)
}
