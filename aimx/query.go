package aimx

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"time"
)

// Query selects persisted values.
type Query struct {
	// Name is what the application persists under, which may differ from the key. Empty is every name.
	Name string
	// From and To are inclusive; a zero time leaves that end open.
	From, To time.Time
	// Limit keeps the newest values of each name; 0 keeps all.
	Limit int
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

// History reads from the instance's persistence, oldest first.
func (c Client) History(ctx context.Context, q Query) ([]Stored, error) {
	if q.Limit <= 0 {
		q.Limit = math.MaxInt32 // the server has no way to say "all"
	}
	if c.endpoint.Scheme != Unix && q.Name != "" {
		return c.queryInPages(ctx, q)
	}
	return c.query(ctx, q)
}

// queryInPages works back from the newest value, in short replies: AimDB's TCP server hangs up on
// a long one, and on a serial line it would outlast its deadline.
func (c Client) queryInPages(ctx context.Context, q Query) ([]Stored, error) {
	const rowOverhead = 50 // the member names and the time
	var pages [][]Stored
	for left, size, held := q.Limit, 2, 0; ; {
		q.Limit = min(left, size)
		page, err := c.query(ctx, q)
		if err != nil {
			return nil, err
		}
		if len(pages) > 0 && len(page) > 0 && page[len(page)-1].At.After(q.To) {
			return nil, malformed("record.query") // a backend that ignores the end would repeat its page for ever
		}
		if len(page) < q.Limit || q.Limit == left {
			pages = append(pages, page)
			slices.Reverse(pages)
			return slices.Concat(pages...), nil
		}
		// The page may have begun inside its oldest millisecond, so the next one takes all of that.
		q.To = page[0].At
		whole := slices.IndexFunc(page, func(row Stored) bool { return row.At.After(q.To) })
		if whole < 0 {
			size *= 2
			continue
		}
		pages, left = append(pages, page[whole:]), left-len(page[whole:])
		for _, row := range page[whole:] {
			held += len(row.Data) + rowOverhead
		}
		if held > maxFrame { // as much as one reply could bring on a socket
			return nil, errorf(Limit, "the history is over the limit of 64 MiB").WithHint("ask for a shorter span, or fewer values")
		}
		longest := slices.MaxFunc(page, func(a, b Stored) int { return len(a.Data) - len(b.Data) })
		size = max(2, tcpMaxFrame/2/(len(longest.Data)+len(q.Name)+rowOverhead))
	}
}

func (c Client) query(ctx context.Context, q Query) ([]Stored, error) {
	params, _ := json.Marshal(queryParams{q.Name, q.Limit, unixMillis(q.From), unixMillis(q.To)})
	return read(ctx, c, func(s *session) ([]Stored, error) {
		if s.major() == "4" {
			// A wrong unit would silently select the wrong span.
			return nil, errorf(Unsupported, "history is not available on AimX 4.0, whose time unit aimpipe does not know").
				WithHint("use watch or drain_record")
		}
		raw, err := s.call(ctx, "record.query", params)
		if refused(err, "not_configured", "internal", "not_found", "method_not_found") {
			return nil, errorf(Unsupported, "the instance has no working persistence").
				WithHint("the application must call with_persistence() and persist(); watch shows new values without it")
		}
		if err != nil {
			return nil, err
		}
		var result queryResult
		if json.Unmarshal(raw, &result) != nil || result.Values == nil && result.Records == nil {
			return nil, malformed("record.query")
		}
		var rows []Stored
		for _, v := range slices.Backward(result.Values) {
			rows = append(rows, Stored{v.Record, Value{time.UnixMilli(v.StoredAt), v.Value}})
		}
		for _, r := range slices.Backward(result.Records) {
			rows = append(rows, Stored{r.Topic, Value{time.UnixMilli(r.TS), r.Payload}})
		}
		slices.SortStableFunc(rows, func(a, b Stored) int { return a.At.Compare(b.At) })
		// The server takes the name as a pattern.
		return slices.DeleteFunc(rows, func(row Stored) bool { return q.Name != "" && row.Name != q.Name }), nil
	})
}
