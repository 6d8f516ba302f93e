//go:build faults

package faults

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/time/rate"

	"checkrein.dev/checkrein/api/guard"
	"checkrein.dev/checkrein/webhook/call"
)

func TestEachLimitOfSizeAndDepthRefusesQuicklyAndClearly(t *testing.T) {
	c := startCapped(t)
	ofSize := func(n int) request { return with(Plain, text(n-len(with(Plain, `""`, "").body)), "") }
	field := func(format string) func(int) request {
		return func(n int) request { return with(Plain, "0", fmt.Sprintf(format, text(n))) }
	}
	for name, l := range map[string]struct {
		of func(n int) request
		// Within is allowed. Each size beyond is refused in words that include says.
		within int
		beyond []int
		says   string
	}{
		"body": {ofSize, guard.MaxBodyBytes, []int{guard.MaxBodyBytes + 1, 64 << 20}, "over 4 MiB"},
		"body of unknown length": {
			func(n int) request { return request{body: ofSize(n).body, chunked: true} },
			guard.MaxBodyBytes, []int{guard.MaxBodyBytes + 1, 64 << 20}, "over 4 MiB",
		},
		"depth":    {func(n int) request { return with(Plain, nested(n-2), "") }, 64, []int{65, 2_000_000}, "more than 64 deep"},
		"digits":   {func(n int) request { return with(Plain, strings.Repeat("7", n), "") }, 100, []int{101, 4_000_000}, "over 100 digits"},
		"exponent": {func(n int) request { return with(Plain, fmt.Sprint("1e", n), "") }, 400, []int{401, -401, 1 << 62}, "exponent beyond 400"},
		"session":  {field(`, "session": %s`), call.MaxNameBytes, []int{257, 4_000_000}, "256 bytes"},
		"user":     {field(`, "user": %s`), call.MaxNameBytes, []int{257, 4_000_000}, "256 bytes"},
		"a label":  {field(`, "labels": {"a": %s}`), call.MaxNameBytes, []int{257, 4_000_000}, "256 bytes"},
		"labels": {
			func(n int) request { return with(Plain, "0", `, "labels": {`+list(n, `"#": ""`)+"}") },
			32, []int{33, 100_000}, "at most 32 labels",
		},
		"values under a schema": {
			func(n int) request { return with(Plain, "["+list(n, "0")+"]", "") },
			249_990, []int{250_010, 500_000}, "over 250000 values",
		},
		"idempotency key": {
			func(n int) request {
				return request{body: with(Plain, "0", "").body, idempotencyKey: strings.Repeat("k", n)}
			},
			call.MaxNameBytes, []int{257, 30_000}, "256 bytes",
		},
		"state for Jev":        {func(n int) request { return with(Judged, text(n), userAskedThis) }, 100_000, []int{120_001, 4_000_000}, "too large for Jev"},
		"script":               {func(n int) request { return script("echo " + text(n-7)) }, 256 << 10, []int{256<<10 + 1, 4_000_000}, "256 KiB"},
		"commands in a script": {func(n int) request { return script(strings.Repeat("ls;", n)) }, 2000, []int{2001, 80_000}, "commands"},
		"depth of a script": {
			func(n int) request { return script(strings.Repeat("( ", n) + "ls" + strings.Repeat(" )", n)) },
			20, []int{101, 60_000}, "deep",
		},
		"expansion of a script": {func(n int) request { return script("a=ab;" + strings.Repeat("a=$a$a;", n)) }, 10, []int{23, 60}, "expand"},
	} {
		t.Run(name, func(t *testing.T) {
			c.wantAllowed(t, l.of(l.within))
			for _, n := range l.beyond {
				c.wantQuickRefusal(t, n, l.of(n), l.says)
			}
		})
	}
	c.logMemory(t)
}

// tries is generous, since on a busy machine a large call can run into one of the server's deadlines.
const tries = 20

func (c *capped) wantAllowed(t *testing.T, r request) {
	t.Helper()
	var answer string
	for range tries {
		if answer = c.send(t.Context(), r); strings.Contains(answer, allowed) {
			return
		}
	}
	t.Errorf("a call within the limits got %.400s", answer)
}

func (c *capped) wantQuickRefusal(t *testing.T, size int, r request, says string) {
	t.Helper()
	var answer string
	var took time.Duration
	for try := 0; try < tries && !strings.Contains(answer, allowed); try++ {
		began := time.Now()
		answer = c.send(t.Context(), r)
		if took = time.Since(began); took < time.Second && strings.Contains(answer, says) && len(answer) < 2000 {
			t.Logf("at %d, refused in %s", size, took.Round(100*time.Microsecond))
			return
		}
	}
	t.Errorf("at %d, want a short refusal within a second that says %q; after %s got %.600s", size, says, took, answer)
}

func (c *capped) logMemory(t testing.TB) {
	t.Helper()
	t.Logf("%.0f MB are resident", c.replica.metrics(t).value(t, "process_resident_memory_bytes")/1e6)
}

// together sends a request n times at once, and passes on the answers as they come.
func (c *capped) together(ctx context.Context, n int, r request) <-chan string {
	answers := make(chan string, n)
	var all sync.WaitGroup
	for range n {
		all.Go(func() { answers <- c.send(ctx, r) })
	}
	go func() {
		all.Wait()
		close(answers)
	}()
	return answers
}

const overloaded = "too many requests in flight"

func TestTheLargestBodiesAtOnceStayUnderTheMemoryCap(t *testing.T) {
	c := startCapped(t)
	for name, argument := range map[string]string{
		"text":    text(4_000_000),
		"numbers": "[" + list(2_000_000, "0") + "]",
		"lists":   "[" + list(1_300_000, "[]") + "]",
		"objects": "[" + list(550_000, `{"":0}`) + "]",
		"keys":    "{" + list(350_000, `"#":0`) + "}",
	} {
		t.Run(name, func(t *testing.T) {
			verdicts := 0
			for answer := range c.together(t.Context(), sized(8, 64), with(Plain, argument, "")) {
				if strings.Contains(answer, `"verdict"`) {
					verdicts++
				} else if !strings.Contains(answer, overloaded) {
					t.Fatalf("want a verdict or a 429: %.400s", answer)
				}
			}
			// Bodies that arrive together can leave none the room to be decoded.
			if verdicts == 0 {
				if answer := c.send(t.Context(), with(Plain, argument, "")); !strings.Contains(answer, `"verdict"`) {
					t.Errorf("alone, want a verdict: %.400s", answer)
				}
			}
			c.wantAllowed(t, with(Plain, "0", ""))
			c.logMemory(t)
		})
	}
}

func TestEachLimitOfRateRefusesClearly(t *testing.T) {
	c := startCapped(t, "--jev-rate=1", "--max-pending=5")
	// All but the excess wait, so the first answer is a refusal.
	wantOverload := func(t *testing.T, n int, r request) {
		ctx, cancel := context.WithCancel(t.Context())
		answers := c.together(ctx, n, r)
		if answer := <-answers; !strings.HasPrefix(answer, "429") || !strings.Contains(answer, overloaded) {
			t.Errorf("want a 429: %.400s", answer)
		}
		All(t, Start(t, Plan{Routes: c.tenant(t, "quiet"), Stories: []Story{Small}, Rate: 100, Count: 10}).Wait(), "another tenant is served", Exchange.Served)
		c.logMemory(t)
		cancel()
		for range n - 1 {
			<-answers
		}
	}

	if !testing.Short() {
		t.Run("waits", func(t *testing.T) {
			var held guard.Decision
			answer := c.send(t.Context(), request{body: `{"tool": "plain", "args": {"amount": 200, "account": 1}}`})
			must(t, json.Unmarshal([]byte(strings.TrimPrefix(answer, "200")), &held))
			wantOverload(t, 4001, request{path: "/v1/approvals/" + held.ID + "?wait=1m"})
		})
	}
	t.Run("pending holds", func(t *testing.T) {
		sent := Start(t, Plan{Routes: c.tenant(t, "holding"), Stories: []Story{Unanswered}, Rate: rate.Inf, Count: 50}).Wait()
		if held, denied := count(sent, Exchange.Served), count(sent, func(e Exchange) bool { return e.DeniedBy(tooManyHolds) }); held != 5 || denied != 45 {
			t.Errorf("%d are held and %d denied, want 5 and 45", held, denied)
		}
	})
	t.Run("calls in flight", func(t *testing.T) {
		slow := SoundJev()
		slow.DelayMillis = 60_000
		c.jev.Set(slow)
		wantOverload(t, 1100, with(Judged, "0", userAskedThis))
	})
}

func TestJevGetsNoMoreThanItsQuota(t *testing.T) {
	const quota = 9
	f := startFleet(t, setup{judgeTimeout: time.Second, args: []string{fmt.Sprint("--jev-rate=", quota)}})
	f.awaitLoaded(t, Judged)
	routes, began := f.tenant(t, "shop"), time.Now()
	sent := Start(t, Plan{Routes: routes, Stories: []Story{Asked}, Rate: 100, Count: 200}).Wait()
	// Each replica may burst by one.
	if got, most := f.jev.Count(), int(time.Since(began).Seconds()*quota)+2*len(routes); got > most {
		t.Errorf("Jev got %d requests, and the quota allows %d", got, most)
	}
	All(t, sent, "the excess goes to review", func(e Exchange) bool { return e.Served() || e.Decision.Verdict == guard.Review })
	if count(sent, func(e Exchange) bool { return strings.Contains(e.Decision.Why(), "quota") }) == 0 {
		t.Error("no reason names the quota")
	}
	f.audit(t, sent)
}
