package source

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/series"
	"aimpipe/internal/timespec"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

// Names is a param that takes one text or a list of them.
type Names struct {
	All []string
	// Listed is set if it was written as a list, even of one.
	Listed bool
	// Loose has keys taken as a pattern's would be: those that cannot have a history are passed over.
	Loose bool
}

// TakesList lets a list stand for the text, which is all that a schema without type lists can say.
func (Names) TakesList() {}

// UnmarshalJSON also takes a list inside text, as a strict schema makes a model send it. Blanks are left out.
func (n *Names) UnmarshalJSON(text []byte) error {
	var one string
	if json.Unmarshal(text, &one) == nil {
		// ["a.b"] is a path too, which means the same as the list.
		if !strings.HasPrefix(one, `["`) || json.Unmarshal([]byte(one), &n.All) != nil {
			n.All = []string{one}
		}
		n.Listed = len(n.All) > 1
	} else {
		n.Listed = true
		if err := json.Unmarshal(text, &n.All); err != nil {
			return err
		}
	}
	seen := map[string]bool{"": true}
	n.All = slices.DeleteFunc(n.All, func(name string) bool {
		repeated := seen[name]
		seen[name] = true
		return repeated
	})
	return nil
}

// MarshalText makes the param's schema that of text.
func (n Names) MarshalText() ([]byte, error) { return []byte(strings.Join(n.All, ", ")), nil }

// Several reports whether the names, as keys, may stand for more than one record.
func (n Names) Several() bool { return n.Listed || slices.ContainsFunc(n.All, aimx.IsPattern) }

// Records is the param by which an op names one record or several. Params embed it.
type Records struct {
	RecordName Names `json:"record_name" alias:"record_key,key,name,record,records,record_names" doc:"A key, a list of keys, or a pattern such as sensor.* or #."`
}

// Check refuses a blank name.
func (r Records) Check() error {
	if len(r.RecordName.All) == 0 {
		return fault.Invalid("record_name is empty").WithHint("give a key, a list of keys, or a pattern such as sensor.*")
	}
	return nil
}

// Params name what a series op reads. Its params embed them.
type Params struct {
	RecordName Names            `json:"record_name,omitzero" alias:"record_key,key,name,record,records,record_names" doc:"A key, a list of keys, or a pattern such as sensor.* or #; with since or seconds."`
	Of         json.RawMessage  `json:"of,omitempty" alias:"values" doc:"A list, or a result with rows, such as $prev; in place of record_name."`
	Since      string           `json:"since,omitempty" alias:"from" doc:"Reads the past from then on: an age such as 90s, 1h30m or 7d, or an RFC 3339 time."`
	To         string           `json:"to,omitempty" doc:"As since; by default now."`
	Seconds    pipeline.Seconds `json:"seconds,omitempty" min:"0" max:"86400" doc:"Reads the next seconds."`
	instance.Target
}

// Source returns p, so that the params which embed it can be handled alike.
func (p Params) Source() Params { return p }

const howToName = `give record_name with since:"1h" for the past or seconds:5 for what comes next, or of:"$prev" for an earlier step's rows`

// Check refuses params that cannot be read. Of is missing while it is still a reference.
func (p Params) Check(instances *instance.Set) error {
	switch {
	case p.Seconds > 0 && (p.Since != "" || p.To != ""):
		return fault.Invalid("seconds reads what comes next, so it cannot go with since or to").WithHint(howToName)
	case len(p.RecordName.All) > 0 && p.hasRows():
		return fault.Invalid("both of and record_name are given").WithHint(howToName)
	case p.Seconds > 0 && p.hasRows():
		return fault.Invalid("seconds cannot go with of").WithHint(howToName)
	case len(p.RecordName.All) > 0 && p.Seconds == 0 && p.Since == "":
		return fault.Invalid("record_name needs since or seconds").WithHint(howToName)
	}
	if _, err := Span(p.Since, p.To, time.Now()); err != nil {
		return err
	}
	return instance.Check[Params](instances)(p)
}

// hasRows is false for what a strict schema fills in.
func (p Params) hasRows() bool {
	return !slices.Contains([]string{"", `""`, "null", "{}"}, string(p.Of))
}

// Span is from since to to, and endless where one is not given.
func Span(since, to string, now time.Time) (series.Span, error) {
	span := series.Span{Start: -endless, End: endless}
	for _, end := range []struct {
		param, text string
		at          *series.Time
	}{{"since", since, &span.Start}, {"to", to, &span.End}} {
		if end.text == "" {
			continue
		}
		at, err := timespec.Parse(end.param, end.text, now)
		if err != nil {
			return span, err
		}
		*end.at = series.At(at)
	}
	if span.End < span.Start {
		return span, fault.Invalid("to (%s) is before since (%s)", span.End, span.Start).WithHint("since is the older end, as in since 2h, to 1h")
	}
	return span, nil
}

// endless is further from 1970 than any time that can be written.
const endless series.Time = 1 << 60

// Now is the time from which ages count back.
func Now(c *pipeline.Call, client aimx.Client) time.Time {
	// Rounded up, since another tool's recording may end within a millisecond.
	now := client.Now(c)
	if client.Endpoint().Scheme == aimx.File {
		now = now.Add(time.Millisecond - 1)
	}
	return now.Truncate(time.Millisecond)
}

// Length reads the param of that name, a span such as 1m or a number of seconds. It is 0 if left out.
func Length(param, text string) (series.Time, error) {
	if text == "" {
		return 0, nil
	}
	spelt := text
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		spelt += "s"
	}
	length, ok := timespec.Span(spelt)
	if !ok || length > 0 && length < time.Millisecond {
		return 0, fault.Invalid("%s cannot be %s", param, fault.Quote(text)).WithHint("give a length of at least 1ms, such as 30s, 5m or 1h")
	}
	return series.Length(length), nil
}

// LastMoment is when an op must stop gathering for its result to reach the later steps and the
// answer. It is far off if the call has no end.
func LastMoment(c *pipeline.Call) time.Time {
	if deadline, ok := c.Deadline(); ok {
		return deadline.Add(-min(time.Second, time.Until(deadline)/4))
	}
	return time.Now().AddDate(1, 0, 0)
}
