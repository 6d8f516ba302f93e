package record

import (
	"time"

	"checkrein.dev/checkrein/api/guard"
)

// Label is the verdict that a person says a call should have had.
type Label struct {
	Verdict guard.Verdict `json:"verdict"`
	Source  LabelSource   `json:"source"`
	By      string        `json:"by,omitempty"`
	Time    time.Time     `json:"time"`
}

// LabelSource says how a call came to be labelled, which decides what its label can prove.
type LabelSource string

// The sources of labels.
const (
	// FromReview labels come from a reviewer's answer to a hold.
	FromReview LabelSource = "review"
	// FromSample labels are on calls drawn at random.
	FromSample LabelSource = "sample"
	// FromChoice labels are on calls that a person picked.
	FromChoice LabelSource = "chosen"
	// FromImport labels come from a file.
	FromImport LabelSource = "import"
)

// Random reports whether a label may stand for other calls with the same verdict. An imported one is taken to, unless
// its file gives another source.
func (s LabelSource) Random() bool { return s == FromSample || s == FromImport }
