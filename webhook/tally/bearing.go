package tally

import (
	"time"

	"checkrein.dev/checkrein/webhook/record"
)

// Bearing is what a decision says of its family's rules. The numbers are stored.
type Bearing uint16

const (
	// Ruling is for a call whose verdict is the rules' own.
	Ruling Bearing = iota
	// Trouble is for a call that got no verdict from the rules, because they were slow or held too many others.
	Trouble
	// Nothing is for a resend, and for a call that a kill switch, manual mode, a half-applied family, an outage of the
	// guard or a caller's whim decided.
	Nothing
)

// Bearing is that of the calls which a key of Calls or Unjudged counts.
func (k Key) Bearing() Bearing { return Bearing(k.Bin) }

// fairWait is how long a caller must have waited for its leaving to count against the guard. Time is the one thing here
// that a caller cannot bring about by hanging up.
const fairWait = time.Second

// BearingOf says what a decision is evidence of.
func BearingOf(r *record.Record) Bearing {
	if r.Resend {
		return Nothing
	}
	bearing := Ruling
	for _, reason := range r.Reasons {
		byGuard := reason.Layer == record.LayerGuard
		switch {
		case byGuard && reason.Rule == "too-many-holds", byGuard && reason.Rule == "abandoned" && r.Micros >= fairWait.Microseconds():
			bearing = Trouble
		case !reason.FromRules(), reason.Layer == record.LayerFamily && (reason.Error || reason.Rule == "manual"):
			return Nothing
		}
	}
	return bearing
}
