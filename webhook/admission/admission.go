// Package admission is the validating webhook for families and policies. It is a courtesy and no defence: whatever
// gets past it and cannot work holds its own scope. So it refuses only what it knows to be wrong.
package admission

import (
	"context"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	kjson "sigs.k8s.io/json"

	"checkrein.dev/checkrein/api/v1alpha1"
	"checkrein.dev/checkrein/webhook/policy"
)

// atOnce bounds the memory and time that compiling can take from deciding calls.
const atOnce = 2

// Handler answers AdmissionReviews on any path. Snapshot returns nil before the first load.
func Handler(snapshot func() *policy.Snapshot) http.Handler {
	turns := make(chan struct{}, atOnce)
	return &admission.Webhook{
		// The library would refuse a request that panics.
		RecoverPanic: new(false),
		Handler: admission.HandlerFunc(func(ctx context.Context, request admission.Request) admission.Response {
			select {
			case turns <- struct{}{}:
				defer func() { <-turns }()
				return review(snapshot(), request.AdmissionRequest)
			case <-ctx.Done():
				return unchecked("it is busy")
			}
		}),
	}
}

func review(snapshot *policy.Snapshot, request admissionv1.AdmissionRequest) admission.Response {
	switch {
	case request.Operation == admissionv1.Delete || request.SubResource != "" || sameSpec(request.OldObject, request.Object):
		return admission.Allowed("")
	case snapshot == nil:
		return unchecked("it is still loading")
	case request.Kind.Kind == v1alpha1.KindToolFamily:
		return vet(request.Object, snapshot.VetFamily)
	case request.Kind.Kind == v1alpha1.KindGuardPolicy:
		return vet(request.Object, func(rules *v1alpha1.GuardPolicy) ([]string, error) {
			rules.Namespace = request.Namespace // trust follows from it, and no namespace would mean Checkrein's own
			return snapshot.VetPolicy(rules)
		})
	}
	return admission.Allowed("")
}

func vet[T any](raw runtime.RawExtension, check func(*T) ([]string, error)) admission.Response {
	var object T
	if err := kjson.UnmarshalCaseSensitivePreserveInts(raw.Raw, &object); err != nil {
		return admission.Denied(err.Error())
	}
	warnings, err := check(&object)
	if err != nil {
		return admission.Denied(err.Error()).WithWarnings(warnings...)
	}
	return admission.Allowed("").WithWarnings(warnings...)
}

// sameSpec is true of an edit to labels, annotations or finalizers, which a broken resource must not be refused.
func sameSpec(before, after runtime.RawExtension) bool {
	var a, b struct {
		Spec map[string]any `json:"spec"`
	}
	return kjson.UnmarshalCaseSensitivePreserveInts(before.Raw, &a) == nil &&
		kjson.UnmarshalCaseSensitivePreserveInts(after.Raw, &b) == nil && equality.Semantic.DeepEqual(a, b)
}

func unchecked(why string) admission.Response {
	return admission.Allowed("").WithWarnings("Checkrein did not check this resource because " + why + ": see its Ready condition")
}
