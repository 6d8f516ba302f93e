package guard

// Problem is an error answer in the form of RFC 9457. It is never permission to run a call.
type Problem struct {
	// Code tells problems apart for programs.
	Code   ProblemCode `json:"code"`
	Title  string      `json:"title"`
	Status int         `json:"status"`
	// Detail names the cause and what to do next.
	Detail string `json:"detail"`
}

func (p *Problem) Error() string { return p.Detail }

// Is matches problems by their code, so that errors.Is(err, &Problem{Code: ...}) works.
func (p *Problem) Is(target error) bool {
	other, ok := target.(*Problem)
	return ok && other.Code == p.Code
}

// ProblemCode is the kind of a Problem.
type ProblemCode string

// The kinds of problem.
const (
	CodeInvalid          ProblemCode = "invalid"
	CodeTooLarge         ProblemCode = "too-large"
	CodeUnauthenticated  ProblemCode = "unauthenticated"
	CodeForbidden        ProblemCode = "forbidden"
	CodeNotFound         ProblemCode = "not-found"
	CodeConflict         ProblemCode = "conflict"
	CodeOverloaded       ProblemCode = "overloaded"
	CodeUnavailable      ProblemCode = "unavailable"
	CodeApprovalUnknown  ProblemCode = "approval-unknown"
	CodeApprovalExpired  ProblemCode = "approval-expired"
	CodeApprovalSpent    ProblemCode = "approval-spent"
	CodeApprovalAnswered ProblemCode = "approval-answered"
)
