package policy

import "fmt"

// Fault is why a resource cannot work.
type Fault struct {
	// Field is the place in the resource, such as spec.judge.rules[1].
	Field string
	// Line is the line within a field that holds Rego, or 0.
	Line    int
	Message string
}

func (f *Fault) Error() string {
	if f.Line > 0 {
		return fmt.Sprintf("%s, line %d: %s", f.Field, f.Line, f.Message)
	}
	return f.Field + ": " + f.Message
}

func faultAt(err error, field string, args ...any) *Fault {
	return &Fault{Field: fmt.Sprintf(field, args...), Message: err.Error()}
}
