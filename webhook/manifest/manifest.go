// Package manifest reads Checkrein's resources from the YAML files that kubectl would apply.
package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	kjson "sigs.k8s.io/json"

	"checkrein.dev/checkrein/api/v1alpha1"
	"checkrein.dev/checkrein/webhook/policy"
	"checkrein.dev/checkrein/webhook/yamlfile"
)

// SuiteKind is the kind of a test suite, which may lie beside the resources and is not one of them.
const SuiteKind = "Suite"

// Set is the resources in some files.
type Set struct {
	Resources    policy.Resources
	KillSwitches []*v1alpha1.KillSwitch

	// origins finds each resource in its file, by kind and name.
	origins map[string]yamlfile.Locator
}

// resource is one decoded document.
type resource struct {
	kind   string
	origin yamlfile.Locator
	object metav1.Object
}

// Load reads files and folders. Objects of other kinds are passed over, but Namespaces give their labels.
// With an error, the set still holds what could be read.
func Load(paths ...string) (Set, error) { return NewLoader(paths...).Load() }

// Parse is Load for text that is in memory.
func Parse(name string, text []byte) (Set, error) {
	documents, err := yamlfile.Parse(name, text)
	resources, decodeErr := decodeAll(documents)
	set, gatherErr := gather(resources)
	return set, errors.Join(err, decodeErr, gatherErr)
}

func decodeAll(documents []yamlfile.Document) ([]resource, error) {
	var resources []resource
	var errs []error
	for _, document := range documents {
		if object, err := decode(document); err != nil {
			errs = append(errs, err)
		} else if object != nil {
			resources = append(resources, resource{document.Kind, document.Locator(), object})
		}
	}
	return resources, errors.Join(errs...)
}

// decode returns nil for a document that is none of Checkrein's business.
func decode(d yamlfile.Document) (metav1.Object, error) {
	var object metav1.Object
	switch d.Kind {
	case "ToolFamily":
		object = &v1alpha1.ToolFamily{}
	case "GuardPolicy":
		object = &v1alpha1.GuardPolicy{}
	case "KillSwitch":
		object = &v1alpha1.KillSwitch{}
	case "Namespace":
		return decodeNamespace(d)
	case SuiteKind:
		return nil, nil
	default:
		if strings.Contains(d.APIVersion, v1alpha1.GroupVersion.Group) || (d.Kind == "" && d.Has("spec")) {
			return nil, d.Errorf("kind", "unknown kind %q: use ToolFamily, GuardPolicy or KillSwitch", d.Kind)
		}
		return nil, nil
	}
	if d.APIVersion != v1alpha1.GroupVersion.String() {
		return nil, d.Errorf("apiVersion", "the apiVersion of a %s must be %s", d.Kind, v1alpha1.GroupVersion)
	}
	return object, decodeInto(d.Without("status"), object)
}

func decodeInto(d yamlfile.Document, object metav1.Object) error {
	text, err := d.JSON()
	if err != nil {
		return err
	}
	var generic map[string]any
	if err := kjson.UnmarshalCaseSensitivePreserveInts(text, &generic); err != nil {
		return d.Errorf("", "%v", err)
	}
	validator, err := validators[d.Kind]()
	if err != nil {
		return err
	}
	// The schema names a wrong type better than the decoder does, but only the decoder names a misspelt field.
	invalid, undecodable := validator.validate(d, generic), d.Unmarshal(text, object)
	switch {
	case undecodable != nil && (invalid == nil || strings.Contains(undecodable.Error(), "unknown field")):
		return undecodable
	case invalid == nil && len(validation.IsDNS1123Subdomain(object.GetName())) > 0:
		return d.Errorf("metadata.name", "the %s needs a metadata.name of lower-case letters, digits, - and .", d.Kind)
	default:
		return invalid
	}
}

func decodeNamespace(d yamlfile.Document) (metav1.Object, error) {
	text, err := d.JSON()
	if err != nil {
		return nil, err
	}
	namespace := &metav1.PartialObjectMetadata{}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(text, namespace); err != nil {
		return nil, d.Errorf("metadata", "%v", err)
	}
	return namespace, nil
}

func gather(resources []resource) (Set, error) {
	set := Set{
		Resources: policy.Resources{FromFiles: true, Namespaces: map[string]map[string]string{}},
		origins:   map[string]yamlfile.Locator{},
	}
	var errs []error
	for _, r := range resources {
		if namespace, ok := r.object.(*metav1.PartialObjectMetadata); ok {
			if set.Resources.Namespaces[namespace.Name] == nil {
				set.Resources.Namespaces[namespace.Name] = map[string]string{"kubernetes.io/metadata.name": namespace.Name}
			}
			maps.Copy(set.Resources.Namespaces[namespace.Name], namespace.Labels)
			continue
		}
		key := keyOf(r.kind, r.object)
		if first, repeated := set.origins[key]; repeated {
			errs = append(errs, fmt.Errorf("%s: the %s is already defined at %s", r.origin("metadata.name", 0), key, first("metadata.name", 0)))
			continue
		}
		set.origins[key] = r.origin
		switch object := r.object.(type) {
		case *v1alpha1.ToolFamily:
			set.Resources.Families = append(set.Resources.Families, object)
		case *v1alpha1.GuardPolicy:
			set.Resources.Policies = append(set.Resources.Policies, object)
		case *v1alpha1.KillSwitch:
			set.KillSwitches = append(set.KillSwitches, object)
		}
	}
	return set, errors.Join(errs...)
}

func keyOf(kind string, object metav1.Object) string {
	if kind == "GuardPolicy" {
		return fmt.Sprintf("%s %s/%s", kind, cmp.Or(object.GetNamespace(), v1alpha1.DefaultNamespace), object.GetName())
	}
	return kind + " " + object.GetName()
}
