package wire

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"aimpipe/internal/fault"
)

// HarmfulQuery is the time from which a query costs the application values. AimDB stores nothing during
// a query, and a tap that falls behind skips values. A ring of 16 at 20 values a second lasts 0.8 s.
const HarmfulQuery = 500 * time.Millisecond

// ErrAfterSlowQuery is the cause when a query is not sent, because an earlier one was slow enough to do harm.
var ErrAfterSlowQuery = errors.New("an earlier query was too slow")

// RunQuery sends record.query, and returns its reply and how long the instance worked on it, which leaves out
// the round trip. An instance gets one query at a time, and after each as much time again for storing.
// After one has done harm it gets no more, unless evenIfSlow is set.
func (s *Session) RunQuery(ctx context.Context, params []byte, roundTrip time.Duration, evenIfSlow bool) (json.RawMessage, time.Duration, error) {
	peer := s.connection.peer
	select {
	case peer.queryTurn <- struct{}{}:
	case <-ctx.Done():
		return nil, 0, ctx.Err()
	}
	endTurn := func() { <-peer.queryTurn }
	if slow := time.Duration(peer.slowQuery.Load()); slow > 0 && !evenIfSlow {
		endTurn()
		return nil, 0, fault.New(fault.CodeLimit, "no more history is asked of the instance, since a query took %s, and it stores no values meanwhile", slow.Round(100*time.Millisecond)).
			WithHint("read the past from a recording, shorten the application's retention, or accept that loss with --slow-history").Because(ErrAfterSlowQuery)
	}
	var worked time.Duration
	// This runs even if the caller has stopped waiting, so that a slow query is never overlooked.
	measure := func(r *request) {
		worked = max(0, r.took-roundTrip-s.connection.lineTime(int64(len(params)+len(r.result))))
		peer.latestQuery.Store(int64(worked))
		if worked > HarmfulQuery {
			peer.slowQuery.Store(int64(worked))
		}
		if r.took < time.Millisecond {
			endTurn() // a timer would take longer than the rest
		} else {
			time.AfterFunc(r.took, endTurn)
		}
	}
	var r *request
	s.connection.update(func() { r = s.queue("record.query", params, measure) })
	if err := Await(ctx, r.done); err != nil {
		return nil, 0, err
	}
	return r.result, worked, r.err
}

// QueriesAreQuick reports whether no query has done harm, and the latest took at most a quarter of the time that would.
func (s *Session) QueriesAreQuick() bool {
	peer := s.connection.peer
	return peer.slowQuery.Load() == 0 && time.Duration(peer.latestQuery.Load()) <= HarmfulQuery/4
}
