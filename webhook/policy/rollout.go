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
	mode, percent := f.Object.Enforcement()
	if f.rolloutSelector != nil && !f.rolloutSelector.Matches(namespace) || percent == 0 || percent < 100 && bucket(f.Name, caller) >= percent {
		return v1alpha1.ModeShadow
	}
	return mode
}

// bucket places a Pod from 0 to 99. The family's name is mixed in so that the same Pods are not always first.
func bucket(family string, caller record.Caller) int32 {
	sum := sha256.Sum256([]byte(family + "/" + caller.Workload() + "/" + caller.Pod))
	return int32(binary.BigEndian.Uint32(sum[:]) % 100)
}
