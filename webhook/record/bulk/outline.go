package bulk

import (
	stdjson "encoding/json"
	"time"

	"github.com/goccy/go-json"

	"checkrein.dev/checkrein/api/guard"
	"checkrein.dev/checkrein/webhook/record"
)

type outline struct {
	Time     time.Time          `json:"time"`
	Caller   record.Caller      `json:"caller"`
	Tool     string             `json:"tool"`
	Args     stdjson.RawMessage `json:"args"`
	Labels   map[string]string  `json:"labels"`
	Family   string             `json:"family"`
	Verdict  guard.Verdict      `json:"verdict"`
	Unjudged string             `json:"unjudged"`
	Resend   bool               `json:"resend"`
	Reasons  []struct {
		Error bool `json:"error"`
	} `json:"reasons"`
}

// failure stands for all the reasons of an outline in which some layer could not decide.
var failure = []record.Reason{{Error: true}}

// DecodeOutline reads only enough of a record to put its call in a group, and to count it there.
func DecodeOutline(text []byte) (*record.Record, error) {
	var o outline
	err := json.UnmarshalOf(text, &o)
	r := &record.Record{
		Time: o.Time, Caller: o.Caller, Tool: o.Tool, Args: o.Args, Labels: o.Labels,
		Family: o.Family, Verdict: o.Verdict, Unjudged: o.Unjudged, Resend: o.Resend,
	}
	for _, reason := range o.Reasons {
		if reason.Error {
			r.Reasons = failure
		}
	}
	return r, err
}
