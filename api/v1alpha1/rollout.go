package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Mode says whether a family's verdicts take effect.
// +kubebuilder:validation:Enum=Shadow;Enforce;Manual
type Mode string

// The modes of a family.
const (
	// ModeShadow records verdicts and allows every call.
	ModeShadow Mode = "Shadow"
	// ModeEnforce answers with the verdict.
	ModeEnforce Mode = "Enforce"
	// ModeManual holds for review every call that is not denied.
	ModeManual Mode = "Manual"
)

// Rollout says for whom a family's verdicts take effect.
// +kubebuilder:validation:XValidation:rule="self.mode == 'Enforce' || (!has(self.percent) && !has(self.namespaceSelector))",message="percent and namespaceSelector narrow mode Enforce only"
type Rollout struct {
	// Mode is Shadow (record only), Enforce, or Manual (hold every call for review).
	Mode Mode `json:"mode"`

	// NamespaceSelector limits enforcement to matching namespaces. Other callers stay in shadow.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`

	// Percent limits enforcement to this share of Pods, chosen by their authenticated identity.
	// Raising it never moves a Pod back to shadow. Default: 100.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	// +optional
	Percent *int32 `json:"percent,omitempty"`
}
