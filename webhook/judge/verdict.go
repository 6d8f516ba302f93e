package judge

import (
	"checkrein.dev/checkrein/api/guard"
	"checkrein.dev/checkrein/webhook/record"
)

// Verdict is that of Reasons, without the cost of wording the rules' objections. Calibration asks it by the million.
func (j *Judge) Verdict(signals []record.Signal) guard.Verdict {
	verdict := guard.Allow
	for i := range j.Spec.Questions {
		if question := &j.Spec.Questions[i]; question.Require != nil {
			if answer := answerTo(question.Name, signals); answer != nil {
				verdict = guard.Strictest(verdict, bandReason(question, answer.Value).Verdict)
			}
		}
	}
	for i := range j.Spec.Rules {
		if rule := &j.Spec.Rules[i]; j.fires(rule, signals) {
			verdict = guard.Strictest(verdict, rule.Verdict)
		}
	}
	return verdict
}
