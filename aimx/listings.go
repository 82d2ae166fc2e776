package aimx

import (
	"context"
	"encoding/json"
	"math"
	"time"

	"aimpipe/aimx/internal/wire"
)

const forever = time.Duration(math.MaxInt64)

// listings asks an instance about its records and its graph, and keeps the answers.
type listings struct {
	// ask sends one listing. It fails with the code limit if that does not fit.
	ask func(context.Context, wire.Listing) (json.RawMessage, error)
	// cacheTTL is how long the records and the graph may be taken as unchanged.
	cacheTTL func() time.Duration
	freeHeap func() int

	cachedKeys    cached[[]string]
	cachedNodes   cached[*Graph]
	cachedEdges   cached[[]Edge]
	cachedRecords cached[*recordTable]
	cachedIndex   cached[*recordTable]
}

// listingsOf returns the listings of a running instance.
func listingsOf(s *wire.Session) *listings {
	l := &listings{freeHeap: s.FreeHeap}
	l.ask = func(ctx context.Context, what wire.Listing) (json.RawMessage, error) {
		if err := l.checkHeapFor(ctx, s, what); err != nil {
			return nil, err
		}
		return s.List(ctx, what)
	}
	// Records are fixed while an instance runs, and a socket dies with its instance. But a serial session
	// outlives a board that is flashed anew, so there we ask again. Not so while records are followed: their
	// subscriptions may have taken the heap that asking needs, and their checks notice a board that is away.
	l.cacheTTL = func() time.Duration {
		if subscriptions, _ := s.Slots(); s.SurvivesReconnect && subscriptions == 0 {
			return 30 * time.Second
		}
		return forever
	}
	if s.Keys != nil {
		l.cachedKeys.keep(s.Keys)
	}
	return l
}

// readListings is like read, for a question that listings alone answer, and so a stand-in can too.
func readListings[T any](ctx context.Context, c Client, do func(*listings, context.Context) (T, error)) (T, error) {
	if c.standIn != nil {
		return do(c.standIn.listings, ctx)
	}
	return read(ctx, c, func(s *session) (T, error) { return do(s.listings, ctx) })
}

func askForList[T any](ctx context.Context, l *listings, what wire.Listing) (list []T, err error) {
	reply, err := l.ask(ctx, what)
	if err != nil {
		return nil, err
	}
	if json.Unmarshal(reply, &list) != nil {
		return nil, wire.Malformed(string(what))
	}
	return list, nil
}

func (l *listings) keys(ctx context.Context) ([]string, error) {
	return l.cachedKeys.get(ctx, l.cacheTTL(), func() ([]string, error) { return askForList[string](ctx, l, wire.KeyList) })
}

func (l *listings) edges(ctx context.Context) ([]Edge, error) {
	return l.cachedEdges.get(ctx, l.cacheTTL(), func() ([]Edge, error) { return askForList[Edge](ctx, l, wire.EdgeList) })
}

func (l *listings) nodes(ctx context.Context) (*Graph, error) {
	return l.cachedNodes.get(ctx, l.cacheTTL(), func() (*Graph, error) {
		nodes, err := askForList[Node](ctx, l, wire.NodeList)
		if err != nil {
			return nil, err
		}
		return graphOf(nodes)
	})
}

// records returns an answer to record.list that is younger than maxAge.
func (l *listings) records(ctx context.Context, maxAge time.Duration) (*recordTable, error) {
	return l.cachedRecords.get(ctx, maxAge, func() (*recordTable, error) {
		reply, err := l.ask(ctx, wire.RecordList)
		if err != nil {
			return nil, err
		}
		return parseRecordTable(reply)
	})
}

// listedRecord returns a record as the last answer to record.list had it, without asking.
func (l *listings) listedRecord(key string) (r Record, listed bool) {
	list, listed := l.cachedRecords.peek(l.cacheTTL())
	if listed {
		r, _ = list.record(key)
	}
	return r, listed
}

// lacksCounters reports whether an earlier answer to record.list has shown that a record has no counters.
func (l *listings) lacksCounters(key string) bool {
	r, listed := l.listedRecord(key)
	return listed && r.Counters == nil
}
