package console

import (
	"fmt"
	"strings"

	"checkrein.dev/checkrein/api/guard"
	"checkrein.dev/checkrein/api/v1alpha1"
)

// threshold is one test on a question's answer.
type threshold struct {
	Text string
	// Verdict is what passing the test leads toward. It is empty for a test that keeps a rule from firing.
	Verdict guard.Verdict
	// Drawn is set for a test on the answer's own value. It lies At a place from 0 to 1, and takes in Width from From on.
	Drawn           bool
	At, From, Width float64
}

// thresholds lists the band and the conditions that test a question.
func thresholds(judge *v1alpha1.Judge, question *v1alpha1.Question) []threshold {
	var found []threshold
	if band := question.Require; band != nil {
		review := threshold{Text: fmt.Sprintf("review below %v", band.ApproveAt), Verdict: guard.Review, Drawn: true, At: band.ApproveAt}
		if band.BlockAt != nil {
			review.From = *band.BlockAt
			found = append(found, threshold{
				Text: fmt.Sprintf("deny up to %v", *band.BlockAt), Verdict: guard.Deny, Drawn: true, At: *band.BlockAt, Width: *band.BlockAt,
			})
		}
		review.Width = band.ApproveAt - review.From
		found = append(found, review)
	}
	for _, rule := range judge.Rules {
		alone := len(rule.All)+min(len(rule.Any), 1) == 1 && len(rule.Unless) == 0
		for i, conditions := range []v1alpha1.Conditions{rule.All, rule.Any, rule.Unless} {
			for _, condition := range conditions {
				if condition.Question != question.Name {
					continue
				}
				t := thresholdOf(condition, question)
				switch unless := i == 2; {
				case unless:
					t.Text += fmt.Sprintf(" counts against %s", rule.Name)
				case alone:
					t.Verdict, t.Text = rule.Verdict, fmt.Sprintf("%s %s (%s)", rule.Verdict, t.Text, rule.Name)
				default:
					t.Verdict, t.Width = rule.Verdict, 0 // no shading, since the answer alone decides nothing
					t.Text += fmt.Sprintf(" counts toward %s (%s)", rule.Verdict, rule.Name)
				}
				found = append(found, t)
			}
		}
	}
	return found
}

func thresholdOf(c v1alpha1.Condition, question *v1alpha1.Question) threshold {
	if c.Choice != "" {
		if c.MinConfidence == nil {
			return threshold{Text: fmt.Sprintf("choice “%s”", c.Choice)}
		}
		return threshold{Text: fmt.Sprintf("choice “%s” with confidence from %v", c.Choice, *c.MinConfidence)}
	}
	summed := append([]string{}, c.Options...)
	for _, level := range c.Levels {
		summed = append(summed, level.String())
	}
	for _, bound := range []struct {
		value  *float64
		words  string
		upward bool
	}{{c.AtLeast, "from", true}, {c.Above, "above", true}, {c.AtMost, "up to", false}, {c.Below, "below", false}} {
		if bound.value == nil {
			continue
		}
		t := threshold{Text: fmt.Sprintf("%s %v", bound.words, *bound.value)}
		if len(summed) > 0 {
			t.Text = fmt.Sprintf("P(%s) %s", strings.Join(summed, " or "), t.Text)
			return t
		}
		t.Drawn, t.At = true, *bound.value/highest(question)
		if t.Width = t.At; bound.upward {
			t.From, t.Width = t.At, 1-t.At
		}
		return t
	}
	return threshold{}
}

// highest is the top of a question's scale.
func highest(question *v1alpha1.Question) float64 { return float64(max(len(question.Levels)-1, 1)) }
