package calibrate

import (
	"cmp"

	"checkrein.dev/checkrein/api/v1alpha1"
)

// Judges returns the policies' judges by "namespace/name". A policy without a namespace is in Checkrein's own.
func Judges(policies []*v1alpha1.GuardPolicy, own string) map[string]*v1alpha1.Judge {
	judges := map[string]*v1alpha1.Judge{}
	for _, policy := range policies {
		if policy.Spec.Judge != nil {
			judges[cmp.Or(policy.Namespace, own)+"/"+policy.Name] = policy.Spec.Judge
		}
	}
	return judges
}
