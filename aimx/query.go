package aimx

import (
	"context"
	"encoding/json"
	"slices"
	"time"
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

// Stored is a persisted value.
type Stored struct {
	Name string
	Value
}

type queryParams struct {
	Name  string `json:"name,omitempty"`
	Limit int    `json:"limit"`
	Start *int64 `json:"start,omitempty"`
	End   *int64 `json:"end,omitempty"`
}

// queryResult has the members of both wires.
type queryResult struct {
	Values []struct { // 1.0: by name, newest first
		Record   string          `json:"record"`
		Value    json.RawMessage `json:"value"`
		StoredAt int64           `json:"stored_at"`
	} `json:"values"`
	Records []struct { // 3.0: oldest first, but newest first within a millisecond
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

// pace lets an instance have one query at a time, and after each as much time for its own stores.
// A query runs on the thread that also stores, and a tap that falls behind skips values.
type pace chan struct{}

func (p pace) rest(took time.Duration) {
	if took < time.Millisecond {
		<-p
		return
	}
	time.AfterFunc(took, func() { <-p })
}

// query sends one record.query in the instance's pace, and returns its rows, oldest first. It also
// returns how long the instance worked on it, which leaves out the round trip and the time on the line.
func (c Client) query(ctx context.Context, q Query, roundTrip time.Duration) (rows []Stored, took time.Duration, err error) {
	params, _ := json.Marshal(queryParams{q.Name, q.Limit, unixMillis(q.From), unixMillis(q.To)})
	rows, err = read(ctx, c, func(s *session) ([]Stored, error) {
		if err := c.checkHeap(s, "the query", queryCost(params)); err != nil {
			return nil, err
		}
		peer := s.link.peer
		select {
		case peer.queries <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if err := c.checkNoSlowQuery(s); err != nil {
			peer.queries.rest(0)
			return nil, err
		}
		var worked time.Duration
		// This runs even if the caller has stopped waiting, so that a slow query is never overlooked.
		measure := func(r *request) {
			worked = max(0, r.took-roundTrip-s.link.wireTime(int64(len(params)+len(r.result))))
			if worked > harmfulQuery && (r.err == nil || Is(r.err, Timeout)) {
				peer.slowQuery.Store(int64(worked))
			}
			peer.queries.rest(r.took)
		}
		raw, err := s.send(func() *request { return s.queue("record.query", params, measure) }).wait(ctx)
		if err == nil {
			took = worked
		}
		if took > harmfulQuery {
			c.note("the instance needed over %s for a query, and stores nothing meanwhile, so a ring that fills in that time loses values", harmfulQuery)
		}
		switch {
		case refused(err, "denied"):
			return nil, errorf(Denied, "the instance refused the query").WithHint("the token's permissions must include that name")
		case refused(err, "not_configured", "internal", "not_found", "method_not_found"):
			return nil, errorf(Unsupported, "the instance has no working persistence").
				WithHint("the application must call with_persistence() and persist(); watch shows new values without it")
		case err != nil:
			return nil, err
		}
		return parseStored(raw, q.Name)
	})
	return rows, took, err
}

// checkNoSlowQuery refuses to query an instance on which a query has been slow enough to do harm.
func (c Client) checkNoSlowQuery(s *session) error {
	took := time.Duration(s.link.peer.slowQuery.Load())
	if took == 0 || c.pool.options.SlowHistory {
		return nil
	}
	return errorf(Limit, "no more history is asked of the instance, since a query took %s, and it stores no values meanwhile", took.Round(100*time.Millisecond)).
		WithHint("read the past from a recording, shorten the application's retention, or accept that loss with --slow-history").Because(ErrSlowHistory)
}

func parseStored(raw json.RawMessage, name string) (rows []Stored, err error) {
	var result queryResult
	if json.Unmarshal(raw, &result) != nil || result.Values == nil && result.Records == nil {
		return nil, malformed("record.query")
	}
	rows = slices.Grow(rows, len(result.Values)+len(result.Records))
	for _, v := range slices.Backward(result.Values) {
		rows = append(rows, Stored{v.Record, Value{time.UnixMilli(v.StoredAt), v.Value}})
	}
	for _, r := range slices.Backward(result.Records) {
		rows = append(rows, Stored{r.Topic, Value{time.UnixMilli(r.TS), r.Payload}})
	}
	slices.SortStableFunc(rows, func(a, b Stored) int { return a.At.Compare(b.At) })
	// The server takes the name as a pattern.
	return slices.DeleteFunc(rows, func(row Stored) bool { return name != "" && row.Name != name }), nil
}
