package v1alpha1

// Reached is how far a Progressive family has come by its status: the percent of Pods to enforce, and whether a breach
// has tripped it to Manual. Without a status for its attempt, it is at its first step.
func (f *ToolFamily) Reached() (percent int32, tripped bool) {
	spec, status := f.Spec.Rollout, f.Status.Rollout
	if status != nil && status.Attempt == spec.Attempt {
		percent, tripped = status.Percent, status.Phase == PhaseTripped
	}
	return spec.Within(percent), tripped
}

// Within bounds a percent by the first and last steps. With no steps to go by, all is enforced.
func (r Rollout) Within(percent int32) int32 {
	if len(r.Steps) == 0 {
		return 100
	}
	return min(max(percent, r.Steps[0]), r.Steps[len(r.Steps)-1])
}

// Enforcement says how a family treats the callers that its rollout selects: so many percent of their Pods get mode,
// which is Enforce or Manual, and the others are in shadow.
func (f *ToolFamily) Enforcement() (mode Mode, percent int32) {
	switch spec := f.Spec.Rollout; {
	case spec.Mode == ModeShadow:
		return ModeEnforce, 0
	case spec.Mode == ModeManual:
		return ModeManual, 100
	case spec.Mode == ModeProgressive:
		percent, tripped := f.Reached()
		if tripped {
			return ModeManual, 100
		}
		return ModeEnforce, percent
	case spec.Percent != nil:
		return ModeEnforce, *spec.Percent
	}
	return ModeEnforce, 100
}
