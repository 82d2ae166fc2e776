package analysis

import (
	"encoding/json"
	"slices"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/timespec"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

type historyParams struct {
	instance.Named
	Since string `json:"since" alias:"from" doc:"An age such as 90s, 15m, 1h or 7d, or an RFC 3339 time."`
	To    string `json:"to,omitempty" doc:"As since; by default now."`
	Limit int    `json:"limit,omitempty" default:"1000" min:"1" max:"1000000" doc:"Keeps the newest."`
	Timed bool   `json:"timed,omitempty" doc:"Makes each value {at, value}, with the time that it was stored."`
	instance.Target
}

type historyResult struct {
	Values    []json.RawMessage `json:"values" doc:"Oldest first."`
	Count     int               `json:"count"`
	Truncated bool              `json:"truncated,omitempty" doc:"The span has older values than the limit allows."`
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

func history(c *pipeline.Call, client aimx.Client, p historyParams) (historyResult, error) {
	result := historyResult{Values: []json.RawMessage{}}
	query, err := p.query(time.Now())
	if err != nil {
		return result, err
	}
	stored, err := client.History(c, query)
	if err != nil {
		return result, err
	}
	if result.Truncated = len(stored) > p.Limit; result.Truncated {
		stored = stored[len(stored)-p.Limit:]
		c.Note("only the newest %d values of %q, from %s on; raise limit for more", p.Limit, p.RecordName, timeText(stored[0].At))
	}
	for _, s := range stored {
		result.Values = append(result.Values, rowOf(s.Value, p.Timed))
	}
	if result.Count = len(stored); result.Count == 0 {
		explainEmpty(c, client, p.RecordName)
	}
	return result, nil
}

// explainEmpty tells a wrong name from a wrong span.
func explainEmpty(c *pipeline.Call, client aimx.Client, name string) {
	newest, err := client.History(c, aimx.Query{Limit: 1})
	if err != nil {
		c.Note("no values, and the persisted names could not be listed: %v", err)
		return
	}
	var names []string
	for _, s := range newest {
		names = append(names, s.Name)
	}
	i := slices.Index(names, name)
	slices.Sort(names)
	switch list := pipeline.Join(names, 20); {
	case len(names) == 0:
		c.Note("the instance has persisted nothing yet")
	case i >= 0:
		c.Note("no values in that span: the newest of %q is from %s; the persisted names are %s", name, timeText(newest[i].At), list)
	default:
		c.Note("nothing is persisted as %.200q; the persisted names are %s", name, list)
	}
}
