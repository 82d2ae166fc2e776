package analysis

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/timespec"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

type historyParams struct {
	instance.Named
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
		Summary: "Gives a record's past values from the instance's persistence. " +
			"record_name is the name that the application persists under, which may differ from the key.",
		Brief:    `history(record_name,since:"1h",limit?)→{values[]}`,
		Keywords: "past earlier yesterday last hour night ago happened stored persisted log archive",
		Example:  `[{"op":"history","params":{"record_name":"sensor.temp","since":"1h","limit":3,"timed":true}}]`,
		Rows:     "values",
		Check: func(p historyParams) error {
			if _, err := p.query(time.Now()); err != nil {
				return err
			}
			return instance.Check[historyParams](instances)(p)
		},
		Run: instance.Reading(instances, history),
	})
}

func (p historyParams) query(now time.Time) (q aimx.Query, err error) {
	// One more than the limit shows whether there are older values.
	q.Name, q.Limit = p.RecordName, p.Limit+1
	if p.RecordName == "" {
		return q, pipeline.Errorf(pipeline.Invalid, "record_name is empty").WithHint("give the name that the record is persisted under")
	}
	if q.From, err = timespec.Parse("since", p.Since, now); err != nil || p.To == "" {
		return q, err
	}
	if q.To, err = timespec.Parse("to", p.To, now); err == nil && q.To.Before(q.From) {
		err = pipeline.Errorf(pipeline.Invalid, "to (%s) is before since (%s)", timeText(q.To), timeText(q.From)).
			WithHint("since is the older end, as in since 2h, to 1h")
	}
	return q, err
}

// searchFor is how long a history goes on through windows with nothing in them.
const searchFor = 20 * time.Second

func history(c *pipeline.Call, client aimx.Client, p historyParams) (historyResult, error) {
	result := historyResult{Values: []json.RawMessage{}}
	query, err := p.query(time.Now())
	if err != nil {
		return result, err
	}
	stored, unread, err := readBack(c, client, query)
	if err != nil {
		return result, err
	}
	result.Truncated, result.Partial = len(stored) > p.Limit, !unread.IsZero()
	if result.Truncated {
		stored = stored[len(stored)-p.Limit:]
		c.Note("only the newest %d values of %q, from %s on; raise limit for more", p.Limit, p.RecordName, timeText(stored[0].At))
	}
	if result.Partial {
		c.Note("the history is partial: it is read slowly, so that the application goes on storing; ask again with to:%q for the rest", timeText(unread))
	}
	for _, s := range stored {
		result.Values = append(result.Values, rowOf(s.Value, p.Timed))
	}
	result.Count = len(stored)
	if result.Count == 0 {
		explainEmpty(c, client, p.RecordName)
	}
	return result, nil
}

// readBack returns the rows of q, oldest first. If time runs out, unread is the end of what is left.
func readBack(c *pipeline.Call, client aimx.Client, q aimx.Query) (rows []aimx.Stored, unread time.Time, err error) {
	ctx, cancel := context.WithDeadline(c, lastMoment(c))
	defer cancel()
	var pages [][]aimx.Stored
	found := time.Now()
	for page, err := range client.WalkHistory(ctx, q) {
		if errors.Is(err, context.DeadlineExceeded) && pages != nil {
			break
		}
		if err != nil {
			return nil, unread, err
		}
		for _, row := range page.Rows {
			found = time.Now()
			if err := c.Hold(len(row.Data) + rowOverhead); err != nil {
				return nil, unread, err
			}
		}
		pages, unread = append(pages, page.Rows), page.From.Add(-time.Millisecond)
		if page.Last {
			unread = time.Time{}
		}
		if time.Since(found) > searchFor {
			break
		}
	}
	slices.Reverse(pages)
	return slices.Concat(pages...), unread, nil
}

// explainEmpty tells a wrong name from a wrong span, as far as the last seconds show. Every name
// over a longer span would keep the application from storing.
func explainEmpty(c *pipeline.Call, client aimx.Client, name string) {
	const recent = 10 * time.Second
	newest, err := client.History(c, aimx.Query{Limit: 1, From: time.Now().Add(-recent)})
	if err != nil {
		c.Note("no values, and the persisted names could not be listed: %v", err)
		return
	}
	var names []string
	for _, s := range newest {
		if s.Name == name {
			c.Note("no values in that span: the newest of %q is from %s", name, timeText(s.At))
			return
		}
		names = append(names, s.Name)
	}
	slices.Sort(names)
	if len(names) == 0 {
		c.Note("nothing is persisted as %.200q in that span, and nothing under any name in the last %s", name, recent)
		return
	}
	c.Note("nothing is persisted as %.200q in that span; going by what was stored in the last %s, %s", name, recent, pipeline.Suggest(name, names, "names"))
}
