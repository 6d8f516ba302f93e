package policy

import "checkrein.dev/checkrein/api/v1alpha1"

// SoundAlone reports whether a policy has no fault of its own. If VetPolicy refuses such a one, the cause is in how it
// fits its families, and a change to them may mend it.
func (s *Snapshot) SoundAlone(object *v1alpha1.GuardPolicy) bool {
	return compilePolicy(s.options, newPolicy(s.options, object)).ownFault == nil
}
