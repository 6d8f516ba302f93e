package calibrate

import (
	"math"
	"slices"

	"checkrein.dev/checkrein/api/guard"
)

// supported reports whether the labels show a check at work. One that guards against something rare only costs holds
// in a sample, and would otherwise be fitted away.
func (f *fitter) supported(c check) bool {
	for i, d := range f.dials.all {
		if d.check == c && !d.isBlock() && f.tellsApart(i) {
			return true
		}
	}
	return false
}

// tellsApart reports whether, at some value of a dial, its check stops a larger share of wrong calls than of right ones,
// by more than chance would (a one-sided Kolmogorov-Smirnov test at 0.1%).
func (f *fitter) tellsApart(i int) bool {
	type side struct {
		byTurn                  []float64
		total, squares, stopped float64
	}
	size := len(f.dials.all[i].values) + 1
	right, wrong := &side{byTurn: make([]float64, size)}, &side{byTurn: make([]float64, size)}
	for n, turn := range f.turnsOf(i) {
		s, into := f.samples[n], wrong
		if s.label == guard.Allow {
			into = right
		}
		into.byTurn[turn] += s.weight
		into.total, into.squares = into.total+s.weight, into.squares+s.weight*s.weight
	}
	if right.total == 0 || wrong.total == 0 {
		return false
	}
	chance := math.Sqrt(-math.Log(0.001) / 2 * (right.squares/(right.total*right.total) + wrong.squares/(wrong.total*wrong.total)))
	for value := range size {
		right.stopped, wrong.stopped = right.stopped+right.byTurn[value], wrong.stopped+wrong.byTurn[value]
		if wrong.stopped/wrong.total-right.stopped/right.total > chance {
			return true
		}
	}
	return false
}

// pin keeps a check's dials from going looser than they are.
func (f *fitter) pin(c check) {
	for i, d := range f.dials.all {
		if d.check == c && len(d.values) > 1 {
			f.loosest[i] = d.current
			if !slices.Contains(f.unsupported, c.name) {
				f.unsupported = append(f.unsupported, c.name)
			}
		}
	}
}
