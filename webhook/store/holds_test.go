package store_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"checkrein.dev/checkrein/api/guard"
	"checkrein.dev/checkrein/webhook/record"
	"checkrein.dev/checkrein/webhook/store"
)

func wantState(t *testing.T, s *store.Store, id string, want guard.ApprovalState) {
	t.Helper()
	hold, err := s.Hold(t.Context(), id)
	check(t, err)
	if hold.State != want {
		t.Errorf("the hold is %s, want %s", hold.State, want)
	}
}

// contend commits n claims at once, spread over replicas, and counts those whose last settling said that it won.
func contend(t *testing.T, replicas []*store.Store, n int, claim func(int) record.Claim,
	settle func(i int, standing record.Standing, full bool) (entry record.Entry, won bool),
) int {
	t.Helper()
	var winners atomic.Int32
	race(t, n, func(i int) error {
		var won bool
		err := replicas[i%3].Commit(t.Context(), claim(i), func(standing record.Standing, full bool) (entry record.Entry) {
			entry, won = settle(i, standing, full)
			return entry
		})
		if won {
			winners.Add(1)
		}
		return err
	})
	return int(winners.Load())
}

func TestPromise7AnApprovalIsSpentOnce(t *testing.T) {
	onEach(t, func(t *testing.T, site *site) {
		s, refusals := site.open(t), record.Counter{Key: "refusals", Window: time.Hour}
		held := holdEntry(start, "call")
		held.Charges = []record.Charge{{Counter: refusals, Amount: decimal("1")}}
		check(t, write(t, s, record.Claim{Now: start, Digest: "call", Counters: []record.Counter{refusals}}, held))
		s = site.restart(t, s)
		answer(t, s, held.Open.ID, guard.Approved)
		replicas := []*store.Store{s, s, s}
		if site.shared {
			replicas = site.replicas(t)
		}
		released := contend(t, replicas, 50, func(int) record.Claim { return record.Claim{Now: start, Digest: "call"} },
			func(_ int, standing record.Standing, _ bool) (record.Entry, bool) {
				return record.Entry{Record: newRecord(start), Spend: standing.Hold != nil}, standing.Hold != nil
			})
		if released != 1 {
			t.Errorf("%d calls were released, want 1", released)
		}
		wantState(t, s, held.Open.ID, guard.Spent)
		wantTotal(t, s, start, refusals, "0")
	})
}

func TestEqualCallsShareOneHold(t *testing.T) {
	onEach(t, func(t *testing.T, site *site) {
		opened := contend(t, site.replicas(t), 50, func(int) record.Claim { return record.Claim{Now: start, Digest: "call"} },
			func(_ int, standing record.Standing, _ bool) (record.Entry, bool) {
				if standing.Hold != nil {
					return record.Entry{Record: newRecord(start)}, false
				}
				return holdEntry(start, "call"), true
			})
		if opened != 1 {
			t.Errorf("%d holds were opened, want 1", opened)
		}
	})
}

func TestPendingHoldsAreCappedByNamespace(t *testing.T) {
	onEach(t, func(t *testing.T, site *site) {
		site.options.MaxPending = 7
		replicas := site.replicas(t)
		flood := func(now time.Time) int {
			return contend(t, replicas, 60, func(i int) record.Claim { return record.Claim{Now: now, Digest: fmt.Sprint(now, i)} },
				func(i int, _ record.Standing, full bool) (record.Entry, bool) {
					if full {
						return record.Entry{Record: newRecord(now)}, false
					}
					return holdEntry(now, fmt.Sprint(now, i), func(r *record.Record) { r.Caller.Namespace = fmt.Sprint("team", i%2) }), true
				})
		}
		flood(start)
		pending, err := replicas[0].PendingHolds(t.Context())
		check(t, err)
		if diff := cmp.Diff(map[string]int{"team0": 7, "team1": 7}, pending); diff != "" {
			t.Error(diff)
		}
		if opened := flood(start.Add(time.Hour)); opened != 14 {
			t.Errorf("%d holds were opened after the others expired, want 14", opened)
		}
	})
}

func TestANewHoldTakesThePlaceOfTheOld(t *testing.T) {
	onEach(t, func(t *testing.T, site *site) {
		s := site.open(t)
		first := openHold(t, s, start, "call")
		second := openHold(t, s, start, "call")
		wantState(t, s, first, guard.Superseded)
		answer(t, s, second, guard.Approved)
		third := openHold(t, s, start.Add(time.Hour), "call")
		answer(t, s, third, guard.Approved)
		check(t, write(t, s, record.Claim{Now: start.Add(time.Hour), Digest: "call", Counters: []record.Counter{daily}}, record.Entry{Spend: true}))

		standing, err := s.Standing(t.Context(), record.Claim{Now: start.Add(time.Hour - time.Second), Digest: "call"})
		check(t, err)
		if standing.Hold != nil {
			t.Error("a replica with a slow clock finds an approval that another had seen expire")
		}
	})
}

func TestAnIdempotencyKeyAllowsOnce(t *testing.T) {
	onEach(t, func(t *testing.T, site *site) {
		replicas := site.replicas(t)
		for _, now := range []time.Time{start, start.Add(time.Hour)} {
			fresh := contend(t, replicas, 30, func(int) record.Claim { return record.Claim{Now: now, IdempotencyKey: "k\x00"} },
				func(_ int, standing record.Standing, _ bool) (record.Entry, bool) {
					if standing.Earlier != nil {
						return record.Entry{}, false
					}
					r := newRecord(now)
					return record.Entry{Record: r, Allowance: &record.Allowance{DecisionID: r.ID, ExpiresAt: now.Add(time.Hour)}}, true
				})
			if fresh != 1 {
				t.Errorf("%d calls were taken as new, want 1", fresh)
			}
		}
		if n := len(list(t, replicas[0], record.Filter{})); n != 2 {
			t.Errorf("%d records, want 2", n)
		}
	})
}

func TestAnswersAreRememberedUntilTheyExpire(t *testing.T) {
	onEach(t, func(t *testing.T, site *site) {
		replicas, answers := site.replicas(t), map[string]record.Answer{"q": {Value: 0.58, Model: "jev-1.14.0"}}
		check(t, write(t, replicas[0], record.Claim{Now: start}, record.Entry{Answers: answers, AnswersExpire: start.Add(time.Hour)}))
		for now, want := range map[time.Time]map[string]record.Answer{start: answers, start.Add(time.Hour): nil} {
			standing, err := replicas[1].Standing(t.Context(), record.Claim{Now: now, AnswerKeys: []string{"q", "other"}})
			check(t, err)
			if diff := cmp.Diff(want, standing.Answers); diff != "" {
				t.Error(diff)
			}
		}
	})
}

func TestOneOfTwoAnswersWins(t *testing.T) {
	onEach(t, func(t *testing.T, site *site) {
		replicas, late := site.replicas(t), errors.New("already answered")
		id := openHold(t, replicas[0], start, "call")
		var refused atomic.Int32
		race(t, 12, func(i int) error {
			_, err := replicas[i%3].UpdateHold(t.Context(), id, func(hold *record.Hold) error {
				if hold.State != guard.Pending {
					hold.State = guard.Approved
					return late
				}
				hold.State = guard.Rejected
				return nil
			})
			if errors.Is(err, late) {
				refused.Add(1)
				return nil
			}
			return err
		})
		if refused.Load() != 11 {
			t.Errorf("%d answers were refused, want 11", refused.Load())
		}
		wantState(t, replicas[0], id, guard.Rejected)
	})
}

func TestWaitersWakeWhicheverReplicaTakesTheAnswer(t *testing.T) {
	onEach(t, func(t *testing.T, site *site) {
		replicas := site.replicas(t)
		ids := []string{openHold(t, replicas[0], start, "a"), openHold(t, replicas[0], start, "b")}
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		go func() {
			eventually(t, func() error { return replicas[1].Waiting(2) })
			answer(t, replicas[0], ids[0], guard.Approved)
			answer(t, replicas[0], ids[1], guard.Approved)
		}()
		race(t, 100, func(i int) error {
			hold, err := replicas[1].WaitHold(ctx, ids[i%2])
			if err == nil && hold.State != guard.Approved {
				return fmt.Errorf("woke with a hold that is %s", hold.State)
			}
			return err
		})
	})
}

func TestWaitingEnds(t *testing.T) {
	onEach(t, func(t *testing.T, site *site) {
		site.options.Now = time.Now
		s := site.open(t)
		if _, err := s.WaitHold(t.Context(), "no\x00such"); !errors.Is(err, record.ErrNotFound) {
			t.Errorf("an unknown hold gives %v", err)
		}
		hold, err := s.WaitHold(t.Context(), openHold(t, s, time.Now().Add(200*time.Millisecond-time.Hour), "expiring"))
		if err != nil || hold.StateAt(time.Now()) != guard.Expired {
			t.Errorf("an expiring hold gives %v, %v", hold, err)
		}
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		if hold, err = s.WaitHold(ended, openHold(t, s, time.Now(), "pending")); err != nil || hold.State != guard.Pending {
			t.Errorf("an ended wait gives %v, %v", hold, err)
		}
	})
}

func TestHoldsAreFiltered(t *testing.T) {
	onEach(t, func(t *testing.T, site *site) {
		s := site.open(t)
		expired := openHold(t, s, start.Add(-2*time.Hour), "a")
		rejected := openHold(t, s, start.Add(-3), "b")
		pending := openHold(t, s, start.Add(time.Second), "c")
		other := openHold(t, s, start.Add(2*time.Second), "d", func(r *record.Record) { r.Caller.Namespace, r.Family = "hr", "roles" })
		answer(t, s, rejected, guard.Rejected)
		for name, c := range map[string]struct {
			filter record.HoldFilter
			want   []string
		}{
			"all":          {record.HoldFilter{}, []string{expired, rejected, pending, other}},
			"pending":      {record.HoldFilter{States: []guard.ApprovalState{guard.Pending}}, []string{pending, other}},
			"over":         {record.HoldFilter{States: []guard.ApprovalState{guard.Expired, guard.Rejected}}, []string{expired, rejected}},
			"namespace":    {record.HoldFilter{Namespaces: []string{"hr", "x", "y"}}, []string{other}},
			"no namespace": {record.HoldFilter{Namespaces: []string{}}, nil},
			"family":       {record.HoldFilter{Family: "roles"}, []string{other}},
			"page":         {record.HoldFilter{After: other, Limit: 2, NewestFirst: true}, []string{pending, rejected}},
		} {
			holds, err := s.Holds(t.Context(), c.filter)
			check(t, err)
			var got []string
			for _, hold := range holds {
				got = append(got, hold.ID)
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("%s: %s", name, diff)
			}
		}
	})
}
