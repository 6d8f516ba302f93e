//go:build clients

// Package monitoring_test checks the chart's alerts and dashboard with the real Prometheus.
package monitoring_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"checkrein.dev/checkrein/test/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, tool string, args ...string) []byte {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), testenv.Tool(t, tool), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", tool, err, output)
	}
	return output
}

func read(t *testing.T, elements ...string) string {
	t.Helper()
	content, err := os.ReadFile(testenv.Path(t, elements...))
	must(t, err)
	return string(content)
}

// render returns the object of one of the chart's templates, with all of monitoring on.
func render[T any](t *testing.T, template string) (object T) {
	t.Helper()
	must(t, yaml.Unmarshal(run(t, "helm", "template", "checkrein", testenv.Path(t, "charts", "checkrein"),
		"--namespace=guard", "--show-only=templates/"+template, "--set=monitoring.labels.release=stack",
		"--set=monitoring.serviceMonitor.enabled=true,monitoring.alerts.enabled=true,monitoring.dashboard.enabled=true"), &object))
	return object
}

type alert struct {
	Alert, Expr         string
	Labels, Annotations map[string]string
}

func alerts(t *testing.T) []alert {
	t.Helper()
	return render[struct {
		Spec struct{ Groups []struct{ Rules []alert } }
	}](t, "alerts.yaml").Spec.Groups[0].Rules
}

func TestAlerts(t *testing.T) {
	dir, cases := t.TempDir(), read(t, "test", "monitoring", "testdata", "alerts.yaml")
	rules := render[struct{ Spec json.RawMessage }](t, "alerts.yaml").Spec
	must(t, os.WriteFile(filepath.Join(dir, "rules.yaml"), rules, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "cases.yaml"), []byte(cases), 0o600))
	run(t, "promtool", "check", "rules", filepath.Join(dir, "rules.yaml"))
	run(t, "promtool", "test", "rules", filepath.Join(dir, "cases.yaml"))

	manual := read(t, "docs", "monitoring.md")
	for _, a := range alerts(t) {
		if a.Annotations["summary"] == "" || a.Annotations["runbook"] == "" || !strings.Contains(cases, a.Alert) ||
			!strings.Contains(manual, fmt.Sprintf("| `%s` | %s |", a.Alert, a.Labels["severity"])) {
			t.Errorf("%s needs a summary, a runbook line, a test and a row in the manual", a.Alert)
		}
	}
}

func TestTheServiceMonitorFindsTheService(t *testing.T) {
	service := render[corev1.Service](t, "service.yaml")
	monitor := render[struct {
		Spec struct {
			Selector  metav1.LabelSelector
			Endpoints []struct{ Port string }
		}
	}](t, "service-monitor.yaml").Spec
	for key, value := range monitor.Selector.MatchLabels {
		if service.Labels[key] != value {
			t.Errorf("the Service lacks %s=%s", key, value)
		}
	}
	// The operator names the job after the Service.
	if service.Name != "checkrein" || len(monitor.Selector.MatchLabels) == 0 ||
		!slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return port.Name == monitor.Endpoints[0].Port }) {
		t.Errorf("%+v does not fit %+v", monitor, service)
	}
	for _, template := range []string{"service-monitor.yaml", "alerts.yaml", "dashboard.yaml"} {
		if labels := render[metav1.PartialObjectMetadata](t, template).Labels; labels["release"] != "stack" {
			t.Errorf("%s has the labels %v", template, labels)
		}
	}
}
