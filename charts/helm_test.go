// Package charts_test checks what the Helm chart renders, alone and on a real API server.
package charts_test

import (
	"os/exec"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"checkrein.dev/checkrein/test/apiserver"
	"checkrein.dev/checkrein/test/testenv"
)

const everything = "--values=testdata/everything.yaml"

var variants = map[string][]string{
	"defaults":       nil,
	"everything":     {everything},
	"no volume":      {"--set=store.volume.enabled=false"},
	"existing claim": {"--set=store.volume.existingClaim=mine"},
}

func TestMain(m *testing.M) { apiserver.Main(m) }

func tryRender(t *testing.T, flags ...string) (string, error) {
	args := append([]string{"template", "checkrein", "./checkrein", "--namespace=guard"}, flags...)
	output, err := exec.CommandContext(t.Context(), testenv.Tool(t, "helm"), args...).CombinedOutput()
	return string(output), err
}

func renderText(t *testing.T, flags ...string) string {
	t.Helper()
	text, err := tryRender(t, flags...)
	if err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return text
}

func render(t *testing.T, flags ...string) []*unstructured.Unstructured {
	t.Helper()
	return apiserver.Objects(t, renderText(t, flags...))
}

// ofKind returns the rendered objects of one kind.
func ofKind[T any](t *testing.T, objects []*unstructured.Unstructured, kind string) []T {
	t.Helper()
	var found []T
	for _, object := range objects {
		if object.GetKind() != kind {
			continue
		}
		var typed T
		if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, &typed, true); err != nil {
			t.Fatal(err)
		}
		found = append(found, typed)
	}
	return found
}

func deployment(t *testing.T, flags ...string) appsv1.Deployment {
	t.Helper()
	return ofKind[appsv1.Deployment](t, render(t, flags...), "Deployment")[0]
}
