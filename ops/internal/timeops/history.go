package timeops

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/timespec"
	"aimpipe/ops/internal/instance"
	"aimpipe/ops/internal/source"
	"aimpipe/pipeline"
)

type historyParams struct {
	source.Records
	Since string `json:"since" alias:"from" doc:"An age such as 90s, 1h30m or 7d, or an RFC 3339 time."`
	To    string `json:"to,omitempty" doc:"As since; by default now."`
	Limit int    `json:"limit,omitempty" default:"1000" min:"1" max:"1000000" doc:"Keeps the newest."`
	Timed bool   `json:"timed,omitempty" doc:"Makes each value {at, value}, with the time that it was stored."`
	instance.Target
}

type historyResult struct {
	Values    []json.RawMessage `json:"values" doc:"Oldest first."`
	Count     int               `json:"count"`
	Truncated bool              `json:"truncated,omitempty" doc:"The span has older values than the limit allows."`
	Partial   bool              `json:"partial,omitempty" doc:"The older part of the span was not read; a note says how to go on."`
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
			_, err := p.query(time.Now())
			return cmp.Or(p.Check(), err, instance.Check[historyParams](instances)(p))
		},
		Run: instance.Reading(instances, history),
	})
}

// query leaves the end open without to, since the instance's clock may be ahead.
func (p historyParams) query(now time.Time) (q aimx.Query, err error) {
	q.Limit = p.Limit + 1 // one more shows whether there are older values
	q.From, err = timespec.Parse("since", p.Since, now)
	if err != nil || p.To == "" {
		return q, err
	}
	span, err := source.Span(p.Since, p.To, now)
	q.To = span.End.UTC()
	return q, err
}

func history(c *pipeline.Call, client aimx.Client, p historyParams) (historyResult, error) {
	result := historyResult{Values: []json.RawMessage{}}
	query, err := p.query(source.Now(c, client))
	if err != nil {
		return result, err
	}
	past, err := source.FindPast(c, client, p.RecordName, query)
	if err != nil {
		return result, err
	}
	var stored []aimx.Stored // under their keys
	unread, err := past.Walk(query, func(key string, v aimx.Value) error {
		stored = append(stored, aimx.Stored{Name: key, Value: v})
		return c.Hold(len(v.Data) + len(key) + rowOverhead)
	})
	if err != nil {
		return result, err
	}
	slices.Reverse(stored)
	slices.SortStableFunc(stored, func(a, b aimx.Stored) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Name, b.Name)) })
	// Some records may have been read further back than others.
	stored = slices.DeleteFunc(stored, func(s aimx.Stored) bool { return !unread.IsZero() && !s.At.After(unread) })
	result.Truncated, result.Partial = len(stored) > p.Limit, !unread.IsZero()
	if result.Truncated {
		stored = stored[len(stored)-p.Limit:]
		c.Note("only the newest %d values of %s, from %s on; raise limit for more, or ask stats for figures", p.Limit, quoted(p.RecordName), timespec.Format(stored[0].At, nil))
	}
	if result.Partial {
		c.Note("the history is partial: it is read slowly, so that the application goes on storing; ask again with to:%q for the rest", timespec.Format(unread, nil))
	}
	for _, s := range stored {
		result.Values = append(result.Values, rowOf(s.Name, s.Value, p.Timed, p.RecordName.Several()))
	}
	result.Count = len(stored)
	past.NoteEmpty()
	return result, nil
}

// quoted names the records in a message.
func quoted(names source.Names) string { return `"` + pipeline.Join(names.All, 6) + `"` }

// rowOverhead is what a kept value costs beyond its text.
const rowOverhead = 32

// rowOf makes a value a row, with its key if the op reads several records.
func rowOf(key string, v aimx.Value, timed, several bool) json.RawMessage {
	switch {
	case several:
		return fmt.Appendf(nil, `{"at":"%s","record_key":%s,"value":%s}`, timespec.Format(v.At, nil), rawjson.Quote(key), v.Data)
	case timed:
		return fmt.Appendf(nil, `{"at":"%s","value":%s}`, timespec.Format(v.At, nil), v.Data)
	}
	return v.Data
}
