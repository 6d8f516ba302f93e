package judge

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"checkrein.dev/checkrein/api/guard"
	"checkrein.dev/checkrein/api/v1alpha1"
	"checkrein.dev/checkrein/webhook/digest"
	"checkrein.dev/checkrein/webhook/record"
)

// DefaultTimeout bounds all attempts at one request, unless the policy says otherwise.
const DefaultTimeout = 3 * time.Second

// Judge is a checked v1alpha1.Judge. It is safe for concurrent use.
type Judge struct {
	Spec    *v1alpha1.Judge
	Timeout time.Duration
	// Digests has the digest of each question, as record.Signal defines it.
	Digests          []string
	QuestionsDigest  string
	ThresholdsDigest string

	state []v1alpha1.StateField
	// wordings has the model and the words of each question, in full: a short digest would let one tenant's
	// question pass for another's in the memory of answers.
	wordings [][]byte
}

// Error is a fault in a judge's spec.
type Error struct {
	// Field is the place within the judge, such as rules[1].all[0].
	Field string
	Err   error
}

func (e *Error) Error() string { return e.Field + ": " + e.Err.Error() }

// Compile checks what the CRD's schema cannot: that rules and questions fit each other. Its errors are *Error.
func Compile(spec *v1alpha1.Judge) (*Judge, error) {
	j := &Judge{Spec: spec, Timeout: DefaultTimeout, state: stateFields(spec)}
	if spec.Timeout != nil {
		j.Timeout = spec.Timeout.Duration
	}
	if err := j.checkState(); err != nil {
		return nil, err
	}
	for i := range spec.Rules {
		if err := j.checkRule(i); err != nil {
			return nil, err
		}
	}
	var bands []*v1alpha1.Band
	for _, question := range spec.Questions {
		bands = append(bands, question.Require)
		question.Name, question.Require = "", nil
		wording, err := json.Marshal(question)
		if err != nil {
			return nil, &Error{"questions", err}
		}
		j.wordings = append(j.wordings, append(wording, spec.Model...))
		j.Digests = append(j.Digests, digest.Of(spec.Model, j.state, spec.Omit, spec.PolicyText, question))
	}
	j.QuestionsDigest, j.ThresholdsDigest = digest.Of(j.Digests), digest.Of(bands, spec.Rules)
	return j, nil
}

// Decides reports whether any answer could change a verdict.
func (j *Judge) Decides() bool {
	return len(j.Spec.Rules) > 0 ||
		slices.ContainsFunc(j.Spec.Questions, func(q v1alpha1.Question) bool { return q.Require != nil })
}

// Question finds a question by name. It returns nil if there is none.
func (j *Judge) Question(name v1alpha1.Name) *v1alpha1.Question {
	for i := range j.Spec.Questions {
		if j.Spec.Questions[i].Name == name {
			return &j.Spec.Questions[i]
		}
	}
	return nil
}

// Judgement is an empty record of this judge's work.
func (j *Judge) Judgement() *record.Judgement {
	return &record.Judgement{QuestionsDigest: j.QuestionsDigest, ThresholdsDigest: j.ThresholdsDigest}
}

func (j *Judge) checkRule(index int) error {
	rule := &j.Spec.Rules[index]
	for _, list := range []struct {
		name       string
		conditions v1alpha1.Conditions
	}{{"all", rule.All}, {"any", rule.Any}, {"unless", rule.Unless}} {
		for i, condition := range list.conditions {
			if err := j.checkCondition(condition); err != nil {
				return &Error{fmt.Sprintf("rules[%d].%s[%d]", index, list.name, i), err}
			}
		}
	}
	if lone := j.loneNoul(rule); lone != nil && rule.Verdict == guard.Deny {
		return &Error{fmt.Sprintf("rules[%d]", index), fmt.Errorf(
			"the rule %s can deny on the noul %s alone: add a condition on another question, "+
				"or declare the noul decisive with require.blockAt", rule.Name, lone.Name)}
	}
	return nil
}

// loneNoul returns a noul that is not decisive and can make the rule fire with no other question consulted.
func (j *Judge) loneNoul(rule *v1alpha1.JudgeRule) *v1alpha1.Question {
	for i := range j.Spec.Questions {
		question := &j.Spec.Questions[i]
		if question.Type != v1alpha1.Noul || (question.Require != nil && question.Require.BlockAt != nil) {
			continue
		}
		own := func(c v1alpha1.Condition) bool { return c.Question == question.Name }
		other := func(c v1alpha1.Condition) bool { return !own(c) }
		enough := func(list v1alpha1.Conditions) bool { return len(list) == 0 || slices.ContainsFunc(list, own) }
		if !slices.ContainsFunc(rule.All, other) && enough(rule.Any) && enough(rule.Unless) {
			return question
		}
	}
	return nil
}

func (j *Judge) checkCondition(c v1alpha1.Condition) error {
	question := j.Question(c.Question)
	if question == nil {
		return fmt.Errorf("there is no question named %s", c.Question)
	}
	options := c.Options
	if c.Choice != "" {
		options = []string{c.Choice}
	}
	for _, name := range options {
		if optionIndex(question, name) < 0 {
			return fmt.Errorf("the question %s has no option %q", question.Name, name)
		}
	}
	for _, level := range c.Levels {
		if levelIndex(question, level) < 0 {
			return fmt.Errorf("the question %s has no level %s (levels count from 0)", question.Name, level.String())
		}
	}
	if question.Type == v1alpha1.Choice && len(options) == 0 {
		return errors.New("a choice has no value of its own: test it with choice or options")
	}
	highest := 1.0
	if question.Type == v1alpha1.Score && len(c.Levels) == 0 {
		highest = float64(len(question.Levels) - 1)
	}
	for _, threshold := range []*float64{c.AtLeast, c.Above, c.AtMost, c.Below} {
		if threshold != nil && (*threshold < 0 || *threshold > highest) {
			return fmt.Errorf("the threshold %v is outside the value's range, which is 0 to %v", *threshold, highest)
		}
	}
	return nil
}
