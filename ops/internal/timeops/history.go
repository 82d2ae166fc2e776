package timeops

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/fleet"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/sample"
	"aimpipe/internal/source"
	"aimpipe/internal/timespec"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

// defaultHistoryLimit spares an instance the read of more values than a model could use.
const defaultHistoryLimit = 1000

type historyParams struct {
	recordsParam
	spanParams
	Limit int  `json:"limit,omitempty" min:"1" max:"1000000" doc:"Keeps the newest. Over MCP it is 1000 by default, and a result that this cuts is partial."`
	Timed bool `json:"timed,omitempty" doc:"Makes each value {at, value}, with the time that it was stored."`
	instance.Target
}

type historyResult struct {
	Values    []json.RawMessage `json:"values" doc:"Oldest first."`
	Count     int               `json:"count"`
	Truncated bool              `json:"truncated,omitempty" doc:"The span has older values than the limit allows."`
	Partial   bool              `json:"partial,omitempty" doc:"A part of the span was not read; a note says how to go on."`
}

func historyOp(instances *instance.Set) *pipeline.Definition {
	return pipeline.Define(pipeline.Op[historyParams, historyResult]{
		Name: "history",
		Summary: "Gives the past values of a record from the instance's persistence or a recording; of several, as {at, record_key, value}. " +
			"For figures over a span, use stats, episodes, correlate, anomalies or plot, which read all of it.",
		Brief:    "history(record_name,since,limit?)",
		Keywords: "past earlier yesterday last hour night ago happened stored persisted log archive",
		Example:  `[{"op":"history","params":{"record_name":"sensor.temp","since":"1h","limit":3,"timed":true}}]`,
		Rows:     "values",
		Check: func(p historyParams) error {
			if p.Since == "" && p.During == "" {
				return fault.Invalid("the param since is missing").WithHint(`give since:"1h", or during:"yesterday"`)
			}
			return cmp.Or(p.recordsParam.check(), p.spanParams.check(instances), instances.Check(p.Endpoint))
		},
		Run: instance.Opening(instances, history),
	})
}

// query leaves the end open without to, since the instance's clock may be ahead.
func (p historyParams) query(calendar *timespec.Calendar, now time.Time) (q sample.Query, err error) {
	q.Keys = p.RecordName.All
	q.From, q.To, err = p.parse(calendar, now)
	if p.During != "" {
		q.To = q.To.Add(-time.Microsecond) // The last instant belongs to the next period.
	}
	if p.During != "" && q.To.After(time.Now()) {
		q.To = time.Time{}
	}
	return q, err
}

func history(c *pipeline.Call, in *fleet.Instance, p historyParams) (historyResult, error) {
	calendar, _ := in.Calendar(p.Tz) // Check has refused an unknown zone.
	defer instance.NoteZone(c, calendar)
	past, err := in.Past(c)
	if err != nil {
		return historyResult{}, err
	}
	query, err := p.query(calendar, in.Now(c))
	if err != nil {
		return historyResult{}, err
	}
	h := &historyRows{call: c, zone: calendar.ResultZone(), params: p, result: historyResult{Values: []json.RawMessage{}}}
	limit := p.Limit
	if limit == 0 && c.Caller().Remote {
		limit = defaultHistoryLimit
	}
	if limit == 0 {
		err = h.readAll(past, query)
	} else {
		err = h.readNewest(past, query, limit)
	}
	h.gaps.Note(c, "the recording")
	h.result.Count = len(h.result.Values)
	return h.result, err
}

// historyRows gathers the result of history.
type historyRows struct {
	call   *pipeline.Call
	zone   *time.Location
	params historyParams
	result historyResult
	gaps   source.GapLog
	// unreadTo is the end of the unread start of the span. Some records may have been read further
	// back than others. Their older values are left out, so that asking for the rest repeats none.
	unreadTo time.Time
}

func (h *historyRows) readAll(past source.Source, query sample.Query) error {
	for e, err := range past.Read(h.call, query) {
		if err == nil {
			err = h.add(e, query)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (h *historyRows) readNewest(past source.Source, query sample.Query, limit int) error {
	events, err := past.Last(h.call, query, limit+1) // one more shows whether there are older values
	if err != nil {
		return err
	}
	// Of several records, the limit counts all their values together.
	first, samples := len(events), 0
	for first > 0 && samples < limit {
		first--
		if events[first].Gap == nil {
			samples++
		}
	}
	h.result.Truncated = slices.ContainsFunc(events[:first], func(e sample.Event) bool { return e.Gap == nil })
	for i, e := range events {
		isOlder := i < first && (e.Gap == nil || !e.Gap.To.After(events[first].At))
		if h.result.Truncated && isOlder {
			continue
		}
		if err := h.add(e, query); err != nil {
			return err
		}
	}
	if h.result.Truncated {
		h.noteLimit(limit, events[first].At)
	}
	return nil
}

// noteLimit makes the result partial unless the caller has asked for the limit.
func (h *historyRows) noteLimit(limit int, oldest time.Time) {
	note := fault.Caveat
	if h.params.Limit == 0 {
		note = fault.Partial
		h.result.Partial = true
	}
	h.call.AddNote(note("only the newest %d values of %s, from %s on; raise limit for more, or ask stats for figures",
		limit, h.params.RecordName.quoted(), timespec.Format(oldest, h.zone)))
}

func (h *historyRows) add(e sample.Event, query sample.Query) error {
	if e.Gap != nil && e.Gap.Cause == sample.Unread {
		h.result.Partial = true
		if !e.Gap.From.After(query.From) && e.Gap.To.After(h.unreadTo) {
			h.unreadTo = e.Gap.To
		}
	}
	if e.Gap != nil || !e.At.After(h.unreadTo) {
		h.gaps.Add(e)
		return nil
	}
	row := formatSample(e, h.zone, h.params.Timed, h.params.RecordName.Several())
	h.result.Values = append(h.result.Values, row)
	return h.call.Hold(len(row) + keptRowBytes)
}

// keptRowBytes is what a row of a result costs beyond its text.
const keptRowBytes = 32

// formatSample makes a sample a row of watch or history. It has its key if the op reads several records.
func formatSample(e sample.Event, zone *time.Location, timed, several bool) json.RawMessage {
	switch {
	case several:
		return fmt.Appendf(nil, `{"at":"%s","record_key":%s,"value":%s}`, timespec.Format(e.At, zone), rawjson.Quote(e.Key), e.Data)
	case timed:
		return fmt.Appendf(nil, `{"at":"%s","value":%s}`, timespec.Format(e.At, zone), e.Data)
	}
	return e.Data
}
