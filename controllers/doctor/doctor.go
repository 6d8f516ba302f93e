// Package doctor examines an installation from outside, changes nothing, and says how to mend what it finds.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"checkrein.dev/checkrein/controllers/crds"
)

// Level is how much a finding matters.
type Level string

// The levels of findings.
const (
	OK Level = "ok"
	// Warning is for what works but is probably not meant.
	Warning Level = "warning"
	Failed  Level = "failed"
	// Unchecked is for what the user has no right to see.
	Unchecked Level = "unchecked"
)

// Finding is one result of one check.
type Finding struct {
	Check   string `json:"check"`
	Level   Level  `json:"level"`
	Message string `json:"message"`
	// Mend says what to do about it.
	Mend string `json:"mend,omitempty"`
}

// findings collects the results of one check.
type findings []Finding

func (f *findings) add(level Level, mend, format string, args ...any) {
	*f = append(*f, Finding{Level: level, Message: fmt.Sprintf(format, args...), Mend: mend})
}

// orOK says that all is well, unless something was found.
func (f *findings) orOK(format string, args ...any) {
	if len(*f) == 0 {
		f.add(OK, "", format, args...)
	}
}

type check struct {
	name string
	run  func(context.Context, *findings) error
}

// mostPerCheck keeps one cause, such as a dead replica, from filling the screen once for each resource.
const mostPerCheck = 10

func (c check) report(ctx context.Context, report func(Finding)) {
	var found findings
	if err := c.run(ctx, &found); apierrors.IsForbidden(err) {
		found.add(Unchecked, "Run the doctor as a cluster administrator to check this.", "%v", err)
	} else if err != nil {
		found.add(Failed, "", "%v", err)
	}
	slices.SortStableFunc(found, func(a, b Finding) int { return cmp.Compare(a.Level.rank(), b.Level.rank()) })
	if more := len(found) - mostPerCheck; more > 1 {
		level := found[mostPerCheck].Level
		found = found[:mostPerCheck]
		found.add(level, "", "and %d more", more)
	}
	for _, finding := range found {
		finding.Check = c.name
		report(finding)
	}
}

func (l Level) rank() int { return slices.Index([]Level{Failed, Warning, Unchecked, OK}, l) }

// Cluster is an installation in a cluster.
type Cluster struct {
	Client client.Client
	// Namespace is Checkrein's own.
	Namespace string
	// Agents lists the namespaces whose agents' Pods to check.
	Agents []string
}

// Examine passes findings to report as they are made. It fails if the API server cannot be reached at all.
func (c Cluster) Examine(ctx context.Context, report func(Finding)) error {
	crdFault := crds.Check(ctx, c.Client)
	outdated := errors.Is(crdFault, crds.ErrOutdated)
	if crdFault != nil && !outdated && !apierrors.IsForbidden(crdFault) {
		return fmt.Errorf("%w; check the kubeconfig with: kubectl version", crdFault)
	}
	checks := []check{
		{"CRDs", func(_ context.Context, found *findings) error {
			if crdFault == nil {
				found.orOK("they have every field that this program knows")
			}
			return crdFault
		}},
		{"Pods", c.pods},
	}
	if !outdated { // or else the rest would fail for that one reason
		checks = append(checks, check{"Replicas", c.replicas}, check{"Certificates", c.certificates}, check{"Admission", c.admission},
			check{"Kill switches", c.killSwitches}, check{"Policy", c.resources}, check{"Agents", c.agents})
	}
	for _, check := range checks {
		check.report(ctx, report)
	}
	return nil
}
