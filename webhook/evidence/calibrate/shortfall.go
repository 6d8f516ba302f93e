package calibrate

import (
	"math"
	"slices"

	"checkrein.dev/checkrein/api/guard"
	"checkrein.dev/checkrein/webhook/evidence/bound"
)

// Shortfall says which labels are missing.
type Shortfall struct {
	// Needed is how many held-out calls must be labelled other than allow, if none of them is a false allow.
	// Have is what the present ones are worth.
	Needed int `json:"needed"`
	Have   int `json:"have"`
	// MoreLabels is about how many more labels that takes, drawn like those so far. It is 0 where Unsampled is all
	// that is wrong.
	MoreLabels int `json:"moreLabels"`
	// Unsampled lists the verdicts that have unlabelled calls, and no label drawn at random.
	Unsampled []guard.Verdict `json:"unsampled,omitempty"`
}

// shortfall is nil if thresholds without a false allow would be certified.
func (c *calibration) shortfall() *Shortfall {
	best := c.data.heldOut.estimate(anyFalseAllow)
	if best.UpperBound <= c.FalseAllows {
		return nil
	}
	short := &Shortfall{Needed: bound.TrialsFor(c.FalseAllows), Have: int(best.Worth)}
	// Where no label says how rare wrong calls are, the most that can be said is the least that it could take.
	more := float64(short.Needed) * 3 / 2
	if labels := float64(len(c.data.fit.samples) + len(c.data.heldOut.samples)); best.Worth > 0 {
		more = labels * (float64(short.Needed)/best.Worth - 1)
	}
	short.MoreLabels = int(math.Ceil(max(more, 0)))
	for key, s := range c.data.heldOut.strata(anyFalseAllow) {
		if s.CanErr && s.Random.All == 0 && s.Unknown() > 0 && !slices.Contains(short.Unsampled, key.verdict) {
			short.Unsampled = append(short.Unsampled, key.verdict)
		}
	}
	slices.Sort(short.Unsampled)
	return short
}
