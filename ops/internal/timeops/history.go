package timeops

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/fleet"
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
	Limit int   `json:"limit,omitempty" min:"1" max:"1000000" doc:"Keeps the newest. Over MCP it is 1000 by default, and a result that this cuts is partial."`
	Timed *bool `json:"timed,omitempty" doc:"Makes each value {at, value}, with the time that it was stored. It is the default with during, tz or a local time."`
	instance.Tagged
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
		Brief:    "history(record_name,since,timed)",
		Keywords: "past earlier yesterday last hour night ago stored persisted log archive",
		Example:  `[{"op":"history","params":{"record_name":"sensor.temp","since":"1h","limit":3,"timed":true}}]`,
		Rows:     "values",
		Check: func(p historyParams) error {
			return cmp.Or(p.recordsParam.check(), p.checkRequired(instances), instances.CheckTagged(p.Tagged))
		},
		Run: func(c *pipeline.Call, p historyParams) (result historyResult, err error) {
			calendar, _ := instances.Calendar(p.Tz) // Check has refused an unknown zone.
			defer instance.PutInZone(c, calendar, &err)
			origin, err := instances.OpenTagged(c, p.Tagged)
			if err != nil {
				return historyResult{}, err
			}
			defer origin.Close()
			result, err = history(c, origin, calendar, p)
			return result, origin.Explain(err)
		},
	})
}

func history(c *pipeline.Call, origin fleet.Origin, calendar *timespec.Calendar, p historyParams) (historyResult, error) {
	past, err := origin.Past(c)
	if err != nil {
		return historyResult{}, err
	}
	span, err := p.parse(calendar, origin.Now(c))
	if err != nil {
		return historyResult{}, err
	}
	// Without to, the end stays open, since the instance's clock may be ahead.
	query := sample.Query{Keys: p.RecordName.All, From: span.since, To: span.lastInstant()}
	h := &historyRows{call: c, params: p, result: historyResult{Values: []json.RawMessage{}}}
	// Whoever asks by the calendar wants to know when. A table has the times in any case.
	timed := (calendar.WasUsed() || p.Tz != "") && !c.MakesTable()
	if p.Timed != nil {
		timed = *p.Timed
	}
	h.format = newRowFormat(c, calendar, p.RecordName, timed)
	h.format.timesAreImplied = p.Timed == nil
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
	return h.result, err
}

// historyRows gathers the result of history.
type historyRows struct {
	call   *pipeline.Call
	format rowFormat
	params historyParams
	result historyResult
	gaps   source.GapLog
	// unreadTo is the end of the unread start of the span. Some records may have been read further
	// back than others. Their older values are left out, so that asking for the rest repeats none.
	// What one of several members lacks does not cut the values of the others.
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
		limit, h.params.RecordName.quoted(), timespec.Format(oldest, h.format.zone)))
}

func (h *historyRows) add(e sample.Event, query sample.Query) error {
	if e.Gap != nil && e.Gap.Cause == sample.Unread {
		h.result.Partial = true
		if e.Instance == "" && !e.Gap.From.After(query.From) && e.Gap.To.After(h.unreadTo) {
			h.unreadTo = e.Gap.To
		}
	}
	if e.Gap != nil || !e.At.After(h.unreadTo) {
		h.gaps.Add(e)
		return nil
	}
	row := h.format.row(e)
	h.result.Count++
	if taken, err := h.call.StreamRow(row); taken {
		return err
	}
	h.result.Values = append(h.result.Values, row)
	return h.call.Hold(len(row) + keptRowBytes)
}
