package bound

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"
)

func TestUpperIsExact(t *testing.T) {
	for _, c := range [][2]float64{{0, 1}, {0, 299}, {1, 73}, {5, 20}, {19, 20}, {1000, 1e6}} {
		// At the bound, so few errors or fewer have a chance of just 5%.
		if chance := (distuv.Binomial{N: c[1], P: Upper(c[0], c[1])}).CDF(c[0]); math.Abs(chance-0.05) > 1e-6 {
			t.Errorf("%v of %v has the chance %v at its bound", c[0], c[1], chance)
		}
	}
	if Upper(0, 0) != 1 || Upper(7, 7) != 1 || TrialsFor(0.01) != 299 || TrialsFor(0.05) != 59 {
		t.Error("an edge case is wrong")
	}
}

func TestWithEveryCallLabelledTheWeightedBoundIsTheExactOne(t *testing.T) {
	got := Weighted([]Stratum{
		{Calls: 32, CanErr: true, Random: Labels{All: 32, Trials: 1, Errors: 1}},
		{Calls: 73, Known: Labels{All: 73, Trials: 72}},
	}, 1)
	if want := (Estimate{Rate: 1.0 / 73, UpperBound: Upper(1, 73), Worth: 73}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// Every hold is reviewed and few allowed calls are drawn, which makes the plain count look far better than the truth.
func TestTheWeightedBoundHoldsWhereThePlainOneFails(t *testing.T) {
	const runs, allowed, held, wronglyAllowed, rightlyHeld = 1000, 20_000, 1000, 0.002, 0.8
	const truth = allowed * wronglyAllowed / (allowed*wronglyAllowed + held*rightlyHeld)
	for _, drawn := range []int{0, 100, 1000, 5000} {
		random := rand.NewPCG(uint64(drawn), 1)
		var plainFailed, weightedFailed int
		for range runs {
			errors, caught := 0, int(distuv.Binomial{N: held, P: rightlyHeld, Src: random}.Rand())
			if drawn > 0 {
				errors = int(distuv.Binomial{N: float64(drawn), P: wronglyAllowed, Src: random}.Rand())
			}
			strata := []Stratum{
				{Calls: allowed, CanErr: true, Random: Labels{All: drawn, Trials: errors, Errors: errors}},
				{Calls: held, Known: Labels{All: held, Trials: caught}},
			}
			if Weighted(strata, 1).UpperBound < truth {
				weightedFailed++
			}
			if RateOf(errors, errors+caught).UpperBound < truth {
				plainFailed++
			}
		}
		if weightedFailed > runs/20 || plainFailed < runs/2 {
			t.Errorf("with %d drawn, the weighted bound failed %d times and the plain one %d, of %d", drawn, weightedFailed, plainFailed, runs)
		}
	}
}
