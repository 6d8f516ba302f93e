package policy

import (
	"crypto/sha256"
	"encoding/binary"

	"k8s.io/apimachinery/pkg/labels"

	"checkrein.dev/checkrein/api/v1alpha1"
	"checkrein.dev/checkrein/webhook/record"
)

// modeFor says how a family treats one caller: Shadow, Enforce or Manual.
func (s *Snapshot) modeFor(f *Family, caller record.Caller, namespace labels.Set) v1alpha1.Mode {
	rollout := &f.Object.Spec.Rollout
	switch {
	case rollout.Mode == v1alpha1.ModeShadow, rollout.Mode == v1alpha1.ModeManual:
		return rollout.Mode
	case f.rolloutSelector != nil && !f.rolloutSelector.Matches(namespace):
		return v1alpha1.ModeShadow
	case rollout.Percent != nil && bucket(f.Name, caller) >= *rollout.Percent:
		return v1alpha1.ModeShadow
	default:
		return v1alpha1.ModeEnforce
	}
}

// bucket places a Pod from 0 to 99. The family's name is mixed in so that the same Pods are not always first.
func bucket(family string, caller record.Caller) int32 {
	sum := sha256.Sum256([]byte(family + "/" + caller.Workload() + "/" + caller.Pod))
	return int32(binary.BigEndian.Uint32(sum[:]) % 100)
}
