package aimx

import (
	"context"
	"errors"
	"slices"
	"sync"

	"aimpipe/internal/fault"
)

// recordTable is the records as one answer has them.
type recordTable struct {
	records []Record
	keys    []string
	// positions finds a key in records.
	positions  map[string]int
	sortedKeys func() []string
	// noBuffers is why the instance could not list the kinds of buffer, and noKeys why not even the keys.
	noBuffers, noKeys *fault.Error
	// heap is the board's free heap as it was stated when they did not fit.
	heap int
}

func newRecordTable(size int) *recordTable {
	c := &recordTable{records: make([]Record, 0, size), keys: make([]string, 0, size), positions: make(map[string]int, size)}
	c.sortedKeys = sync.OnceValue(func() []string { return slices.Sorted(slices.Values(c.keys)) })
	return c
}

func (t *recordTable) add(r Record) {
	t.positions[r.Key] = len(t.records)
	t.records = append(t.records, r)
	t.keys = append(t.keys, r.Key)
}

func (t *recordTable) has(key string) bool {
	_, ok := t.positions[key]
	return ok
}

func (t *recordTable) record(key string) (Record, error) {
	if i, ok := t.positions[key]; ok {
		return t.records[i], nil
	}
	if t.noKeys != nil {
		return Record{Key: key, Buffer: UnknownBuffer, unlisted: true}, nil //nolint:nilerr // without the keys, any text may be one
	}
	return Record{}, noRecord(key, t.keys)
}

func noRecord(key string, known []string) *fault.Error {
	e := fault.New(fault.CodeNotFound, "no record %.200q", key)
	e.Key, e.Known = key, known
	return e
}

// unknownBuffer refuses a read that would harm some kind of buffer, on a record whose kind is not known.
func (t *recordTable) unknownBuffer(key, harm string) *fault.Error {
	if t.noBuffers != nil {
		return fault.New(fault.CodeLimit, "the kind of buffer of %q is unknown, and %s: %s", key, harm, t.noBuffers.Message).
			WithHint("name the board's single_latest records and rings in --connect, as in &latest=counter,sensor.*&rings=adc.*, " +
				"or set heap=SIZE there if the board has more free")
	}
	return fault.New(fault.CodeUnsupported, "the instance does not tell the kind of buffer of %q, and %s", key, harm).
		WithHint("the application should declare it with buffer(), not buffer_raw(); on TCP or a serial line, latest=KEY or rings=KEY in --connect states the kind")
}

// index returns the keys and their kinds of buffer, from the smallest reply that has them.
// Where that does not fit, it has the keys alone.
func (l *listings) index(ctx context.Context) (*recordTable, error) {
	if kept, ok := l.cachedIndex.peek(l.cacheTTL()); ok && (kept.noBuffers == nil || kept.heap == l.freeHeap()) {
		return kept, nil
	}
	return l.cachedIndex.get(ctx, 0, func() (*recordTable, error) {
		graph, err := l.nodes(ctx)
		switch {
		case fault.Is(err, fault.CodeLimit):
			return l.indexOfKeys(ctx, err)
		case fault.Is(err, fault.CodeUnsupported):
			return l.indexOfRecords(ctx)
		case err != nil:
			return nil, err
		}
		index := newRecordTable(len(graph.Nodes))
		for _, n := range graph.Nodes {
			r := Record{Key: n.Key, Buffer: knownBuffer(n.Buffer)}
			if n.Capacity != nil {
				r.Capacity = *n.Capacity
			}
			index.add(r)
		}
		return index, nil
	})
}

func knownBuffer(told string) string {
	if told == Ring || told == SingleLatest || told == Mailbox {
		return told
	}
	return UnknownBuffer
}

// indexOfKeys serves an instance that has no room to send its nodes.
func (l *listings) indexOfKeys(ctx context.Context, noNodes error) (*recordTable, error) {
	keys, err := l.keys(ctx)
	if err != nil && !fault.Is(err, fault.CodeLimit) {
		return nil, err
	}
	index := newRecordTable(len(keys))
	index.noBuffers, _ = errors.AsType[*fault.Error](noNodes)
	index.noKeys, _ = errors.AsType[*fault.Error](err)
	index.heap = l.freeHeap()
	for _, key := range slices.Sorted(slices.Values(keys)) { // their order changes from run to run
		index.add(Record{Key: key, Buffer: UnknownBuffer, unlisted: true})
	}
	return index, nil
}

// indexOfRecords serves an instance that has no graph, as on a WebSocket.
func (l *listings) indexOfRecords(ctx context.Context) (*recordTable, error) {
	list, err := l.records(ctx, l.cacheTTL())
	if err != nil {
		return nil, err
	}
	index := newRecordTable(len(list.records))
	for _, r := range list.records {
		r.Buffer = knownBuffer(r.Buffer)
		index.add(r)
	}
	return index, nil
}

// withStatedBuffer gives a record the kind of buffer that the endpoint states, if the instance has not told it.
func (c Client) withStatedBuffer(r Record) Record {
	if r.Buffer == UnknownBuffer {
		r.Buffer = c.endpoint.statedBuffer(r.Key)
		r.unlisted = r.unlisted && r.Buffer == UnknownBuffer
	}
	return r
}

// findRecord finds a record, or on a WebSocket a topic. It also returns the index in which it looked.
func (c Client) findRecord(ctx context.Context, s *session, key string) (Record, *recordTable, error) {
	index, err := s.listings.index(ctx)
	if err != nil {
		return Record{}, nil, err
	}
	r, err := index.record(key)
	if err != nil && s.IsWebSocket {
		r, err = s.lookUpTopic(ctx, key, index)
	}
	return c.withStatedBuffer(r), index, err
}

// Index lists the records far more cheaply than [Client.Records], with only their Key, Buffer and
// Capacity. A Buffer may be [UnknownBuffer].
func (c Client) Index(ctx context.Context) ([]Record, error) {
	index, err := readListings(ctx, c, (*listings).index)
	if err != nil {
		return nil, err
	}
	if index.noKeys != nil {
		return nil, index.noKeys
	}
	records := make([]Record, len(index.records))
	for i, r := range index.records {
		records[i] = c.withStatedBuffer(r)
	}
	return records, nil
}

// Lookup returns one record of [Client.Index], mostly without asking the instance.
func (c Client) Lookup(ctx context.Context, key string) (Record, error) {
	if c.standIn != nil {
		index, err := c.standIn.listings.index(ctx)
		if err != nil {
			return Record{}, err
		}
		return index.record(key)
	}
	return read(ctx, c, func(s *session) (Record, error) {
		r, _, err := c.findRecord(ctx, s, key)
		return r, err
	})
}
