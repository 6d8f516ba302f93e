package calibrate

import (
	"cmp"
	"slices"

	"checkrein.dev/checkrein/api/guard"
	"checkrein.dev/checkrein/api/v1alpha1"
)

// Reliability compares a noul with the labels. They say what a call deserved, not whether this proposition was true,
// so a sound noul need not match them: it should order them.
type Reliability struct {
	Question string `json:"question"`
	// Separation is the chance that a call labelled allow has a higher value than one labelled otherwise (the area
	// under the ROC curve). 0.5 is a coin; for a noul that asks about harm, lower is better.
	Separation float64 `json:"separation"`
	Bins       []Bin   `json:"bins"`
}

// Bin is the labelled calls whose value is in one tenth of the range.
type Bin struct {
	From   float64 `json:"from"`
	Labels int     `json:"labels"`
	// Allow is the weighted share that is labelled allow.
	Allow float64 `json:"allow"`
}

func reliabilities(spec *v1alpha1.Judge, data *dataset) (list []Reliability) {
	samples := slices.Concat(data.fit.samples, data.heldOut.samples)
	for i, question := range spec.Questions {
		if question.Type == v1alpha1.Noul && len(samples) > 0 {
			value := func(s sample) float64 { return s.signals[i].Answer.Value }
			slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(value(a), value(b)) })
			tenth := func(s sample) float64 { return float64(min(int(value(s)*10+1e-9), 9)) / 10 }
			r := Reliability{Question: string(question.Name), Separation: separation(runs(samples, value))}
			for _, run := range runs(samples, tenth) {
				r.Bins = append(r.Bins, Bin{From: run.key, Labels: run.labels, Allow: run.right / (run.right + run.wrong)})
			}
			list = append(list, r)
		}
	}
	return list
}

// run is neighbouring samples with one key, and the weights of those labelled allow and otherwise.
type run struct {
	key, right, wrong float64
	labels            int
}

func runs(samples []sample, key func(sample) float64) (list []run) {
	for _, s := range samples {
		if len(list) == 0 || list[len(list)-1].key != key(s) {
			list = append(list, run{key: key(s)})
		}
		last := &list[len(list)-1]
		last.labels++
		if s.label == guard.Allow {
			last.right += s.weight
		} else {
			last.wrong += s.weight
		}
	}
	return list
}

func separation(ascending []run) float64 {
	var right, wrong, pairs float64
	for _, r := range ascending {
		pairs += r.right * (wrong + r.wrong/2)
		right, wrong = right+r.right, wrong+r.wrong
	}
	if right == 0 || wrong == 0 {
		return 0.5
	}
	return pairs / (right * wrong)
}
