package calibrate

import (
	"math"
	"slices"
	"sort"

	"checkrein.dev/checkrein/api/guard"
)

const (
	// dearest is the highest price, in right calls held, that the fit pays to stop one wrong call.
	dearest = 1 << 14
	// negligible is a gain, in calls, that is no reason to move a dial.
	negligible = 0.1
	// blurring is the width of blur, as a share of a dial's range.
	blurring = 0.04
)

// fitter moves one dial at a time to where it allows the most right calls, less a price for each wrong one.
type fitter struct {
	dials  dials
	margin float64
	// samples are the calls whose verdict the thresholds decide.
	samples []*sample
	at      setting
	// objects says, for each check, which samples it holds or denies at the setting.
	objects map[check][]bool
	// turns has, for each dial, the first value at which its check objects to each sample. It is nil when out of date.
	turns [][]int
	// loosest and strictest are how far each dial may go.
	loosest, strictest setting
	unsupported        []string
}

func newFitter(ds dials, p part, margin float64) *fitter {
	f := &fitter{
		dials: ds, margin: margin, at: ds.current(), objects: map[check][]bool{},
		turns: make([][]int, len(ds.all)), loosest: make(setting, len(ds.all)),
	}
	for i := range p.samples {
		if p.samples[i].floor == guard.Allow {
			f.samples = append(f.samples, &p.samples[i])
		}
	}
	for _, c := range ds.checks() {
		objects := f.objector(c, f.at)
		for _, s := range f.samples {
			f.objects[c] = append(f.objects[c], objects(s))
		}
	}
	for _, c := range ds.checks() {
		if !f.supported(c) {
			f.pin(c)
		}
	}
	return f
}

// stoppedWithout says which samples the other checks hold or deny.
func (f *fitter) stoppedWithout(c check) []bool {
	stopped := make([]bool, len(f.samples))
	for other, objects := range f.objects {
		for n, objection := range objects {
			stopped[n] = stopped[n] || objection && other != c
		}
	}
	return stopped
}

// objector says whether a check objects to a sample. A wrong call gets the benefit of the margin.
func (f *fitter) objector(c check, at setting) func(*sample) bool {
	exact, lenient := f.dials.only(c, at, 0), f.dials.only(c, at, -f.margin)
	return func(s *sample) bool {
		if s.label == guard.Allow {
			return exact.Verdict(s.signals) != guard.Allow
		}
		return lenient.Verdict(s.signals) != guard.Allow
	}
}

// path goes in single steps from the loosest setting worth having, through those fitted for ever higher prices, to
// the strictest. No dial turns back. If the current setting looks good enough, it lies on the path, so that the test
// can end no worse.
func (f *fitter) path(throughCurrent bool) []setting {
	end := f.dials.current()
	for i, d := range f.dials.all {
		if !d.isBlock() {
			end[i] = len(d.values) - 1
		}
	}
	f.strictest = end
	if throughCurrent {
		f.strictest = f.dials.current()
	}
	f.settle(1)
	path := []setting{slices.Clone(f.at)}
	for price := math.Sqrt2; price <= dearest; price *= math.Sqrt2 {
		copy(f.loosest, f.at)
		f.settle(price)
		path = walk(path, f.at)
	}
	return walk(walk(path, f.strictest), end)
}

// walk extends a path to a stricter setting, turning the dials in turn.
func walk(path []setting, to setting) []setting {
	for at := slices.Clone(path[len(path)-1]); !slices.Equal(at, to); {
		for i := range at {
			if at[i] < to[i] {
				at[i]++
				path = append(path, slices.Clone(at))
			}
		}
	}
	return path
}

func (f *fitter) settle(price float64) {
	const mostRounds = 10
	for round, moved := 0, true; moved && round < mostRounds; round++ {
		moved = false
		for i, d := range f.dials.all {
			if d.isBlock() {
				continue
			}
			if best := f.best(i, price); best != f.at[i] {
				f.move(i, best)
				moved = true
			}
		}
	}
}

// best is the value of a dial with the highest gain and, among equals, the nearest.
func (f *fitter) best(i int, price float64) int {
	d := f.dials.all[i]
	elsewhere := f.stoppedWithout(d.check)
	lost := make([]float64, len(d.values)+1)
	for n, turn := range f.turnsOf(i) {
		if s := f.samples[n]; !elsewhere[n] && s.label == guard.Allow {
			lost[turn] += s.weight
		} else if !elsewhere[n] {
			lost[turn] -= price * s.weight
		}
	}
	// The first and the last entry are samples that the dial cannot turn.
	loss := blur(lost[1:len(d.values)], blurring*float64(len(d.values)))
	loss = slices.Insert(loss, 0, 0)
	for value := 1; value < len(loss); value++ {
		loss[value] += loss[value-1]
	}
	least, best := slices.Min(loss[f.loosest[i]:f.strictest[i]+1]), -1
	for value := f.loosest[i]; value <= f.strictest[i]; value++ {
		if loss[value] <= least+negligible && (best < 0 || distance(value, f.at[i]) < distance(best, f.at[i])) {
			best = value
		}
	}
	return best
}

// blur spreads each entry over its neighbours, less by a factor of e for each width. The few wrong calls near a
// threshold lie where they do by chance, and the next will lie a little further.
func blur(entries []float64, width float64) []float64 {
	blurred, fade := make([]float64, len(entries)), math.Exp(-1/width)
	var ahead, behind float64
	for n := range entries {
		mirror := len(entries) - 1 - n
		ahead = ahead*fade + entries[n]
		blurred[n] += ahead * (1 - fade) / (1 + fade)
		blurred[mirror] += behind * (1 - fade) / (1 + fade)
		behind = (behind + entries[mirror]) * fade
	}
	return blurred
}

func distance(a, b int) int { return max(a-b, b-a) }

func (f *fitter) turnsOf(i int) []int {
	if f.turns[i] != nil {
		return f.turns[i]
	}
	d, at := f.dials.all[i], slices.Clone(f.at)
	objectors := make([]func(*sample) bool, len(d.values))
	f.turns[i] = make([]int, len(f.samples))
	for n, s := range f.samples {
		f.turns[i][n] = sort.Search(len(d.values), func(value int) bool {
			if objectors[value] == nil {
				at[i] = value
				objectors[value] = f.objector(d.check, at)
			}
			return objectors[value](s)
		})
	}
	return f.turns[i]
}

func (f *fitter) move(i, value int) {
	c := f.dials.all[i].check
	f.at[i] = value
	for n, turn := range f.turns[i] {
		f.objects[c][n] = turn <= value
	}
	for other, d := range f.dials.all {
		if d.check == c && other != i {
			f.turns[other] = nil
		}
	}
}
