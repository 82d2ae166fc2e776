package aimx

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"aimpipe/aimx/internal/wire"
	"aimpipe/internal/fault"
)

// Query selects persisted values.
type Query struct {
	// Name is what the application persists under, which may differ from the key. Empty is every
	// name, which cannot be read in windows: keep the span short.
	Name string
	// From and To are inclusive; a zero time leaves that end open.
	From, To time.Time
	// Limit keeps the newest values of each name; 0 keeps all.
	Limit int
	// Sparse says that the name cannot have many rows, so that one query may ask for the whole span.
	Sparse bool
}

// Value is a record's value at a time.
type Value struct {
	At   time.Time
	Data json.RawMessage
}

// HistoryRow is a persisted value.
type HistoryRow struct {
	Name string
	Value
}

type queryParams struct {
	Name  string `json:"name,omitempty"`
	Limit int    `json:"limit"`
	Start *int64 `json:"start,omitempty"`
	End   *int64 `json:"end,omitempty"`
}

// queryResult has the members of every version.
type queryResult struct {
	Values []struct { // 1.0: by name, newest first
		Record   string          `json:"record"`
		Value    json.RawMessage `json:"value"`
		StoredAt int64           `json:"stored_at"`
	} `json:"values"`
	Records []struct { // from 3.0 on: oldest first, but newest first within a millisecond
		Topic   string          `json:"topic"`
		Payload json.RawMessage `json:"payload"`
		TS      int64           `json:"ts"`
	} `json:"records"`
}

func unixMillis(t time.Time) *int64 {
	if t.IsZero() {
		return nil
	}
	return new(max(t.UnixMilli(), 0)) // the server ignores a negative bound
}

// ErrSlowHistory is the cause when a query is not sent, because an earlier one to that instance was
// slow enough to cost the application values. [Options.SlowHistory] sends it all the same.
var ErrSlowHistory = wire.ErrAfterSlowQuery

// query sends one record.query, and returns its rows, oldest first. It also returns how long the
// instance worked on it, which leaves out the round trip.
func (c Client) query(ctx context.Context, q Query) (rows []HistoryRow, took time.Duration, err error) {
	params, _ := json.Marshal(queryParams{q.Name, q.Limit, unixMillis(q.From), unixMillis(q.To)})
	rows, err = read(ctx, c, func(s *session) ([]HistoryRow, error) {
		if err := s.CheckHeap("the query", queryCost(params)); err != nil {
			return nil, err
		}
		roundTrip, err := s.measureRoundTrip(ctx)
		if err != nil {
			return nil, err
		}
		reply, worked, err := s.RunQuery(ctx, params, roundTrip, c.pool.options.SlowHistory || c.isSimulated())
		switch {
		case wire.Refused(err, "denied"):
			return nil, fault.New(fault.CodeDenied, "the instance refused the query").WithHint("the token's permissions must include that name")
		case wire.Refused(err, "internal") && s.HasPersistence.Load():
			return nil, fault.New(fault.CodeInternal, "the instance's persistence failed to answer a query").WithHint("try again; the application's log may have the cause")
		case wire.Refused(err, "not_configured", "internal", "not_found", "method_not_found"):
			return nil, fault.New(fault.CodeUnsupported, "the instance has no working persistence").
				WithHint("the application must call with_persistence() and persist(); watch shows new values without it")
		case err != nil:
			return nil, err
		}
		s.HasPersistence.Store(true)
		took = worked
		if took > wire.HarmfulQuery && !c.isSimulated() {
			c.note("the instance needed over %s for a query, and stores nothing meanwhile, so a ring that fills in that time loses values", wire.HarmfulQuery)
		}
		return parseHistoryRows(reply, q.Name)
	})
	return rows, took, err
}

// measureRoundTrip returns how long a ping has lately taken. It takes the quicker of two, since
// one may wait behind another caller's query, and a long scan would then pass for none.
func (s *session) measureRoundTrip(ctx context.Context) (time.Duration, error) {
	const maxAge = 10 * time.Second
	return s.roundTrip.get(ctx, maxAge, func() (time.Duration, error) {
		quickest := forever
		for range 2 {
			start := time.Now()
			if err := s.Ping(ctx); err != nil {
				return 0, err
			}
			quickest = min(quickest, time.Since(start))
		}
		return quickest, nil
	})
}

// QueriesAreQuick reports whether the instance's queries take so little time that a larger one would still do no harm.
func (c Client) QueriesAreQuick(ctx context.Context) bool {
	isQuick, err := read(ctx, c, func(s *session) (bool, error) { return s.QueriesAreQuick(), nil })
	return err == nil && isQuick || c.isSimulated()
}

func (c Client) isSimulated() bool {
	return slices.Contains(c.pool.options.Simulated, c.endpoint.Place())
}

func parseHistoryRows(raw json.RawMessage, name string) (rows []HistoryRow, err error) {
	var result queryResult
	if json.Unmarshal(raw, &result) != nil || result.Values == nil && result.Records == nil {
		return nil, wire.Malformed("record.query")
	}
	rows = slices.Grow(rows, len(result.Values)+len(result.Records))
	for _, v := range slices.Backward(result.Values) {
		rows = append(rows, HistoryRow{v.Record, Value{time.UnixMilli(v.StoredAt), v.Value}})
	}
	for _, r := range slices.Backward(result.Records) {
		rows = append(rows, HistoryRow{r.Topic, Value{time.UnixMilli(r.TS), r.Payload}})
	}
	slices.SortStableFunc(rows, func(a, b HistoryRow) int { return a.At.Compare(b.At) })
	// The server takes the name as a pattern.
	return slices.DeleteFunc(rows, func(row HistoryRow) bool { return name != "" && row.Name != name }), nil
}
