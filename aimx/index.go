package aimx

import (
	"context"
	"errors"
	"slices"
)

// index returns the keys and their kinds of buffer, from the smallest reply that has them.
// Where that does not fit it has the keys alone.
func (c Client) index(ctx context.Context, s *session) (*catalog, error) {
	maxAge := s.fixed()
	if kept, ok := s.index.peek(maxAge); ok && kept.noBuffers != nil && kept.heap != c.heap(s) {
		maxAge = 0 // it may fit now
	}
	return s.index.within(ctx, maxAge, func() (*catalog, error) {
		graph, err := c.nodes(ctx, s)
		tooLarge, _ := errors.AsType[*Error](err)
		switch {
		case err == nil:
			index := newCatalog(len(graph.Nodes))
			for _, n := range graph.Nodes {
				r := Record{Key: n.Key, Buffer: knownKind(n.Buffer)}
				if n.Capacity != nil {
					r.Capacity = *n.Capacity
				}
				index.add(r)
			}
			return index, nil
		case Is(err, Limit):
			return c.indexOfKeys(ctx, s, tooLarge)
		case Is(err, Unsupported):
			return c.indexOfList(ctx, s)
		}
		return nil, err
	})
}

func knownKind(told string) string {
	if told == Ring || told == SingleLatest || told == Mailbox {
		return told
	}
	return UnknownBuffer
}

// stated gives a record the kind that the endpoint states, if the instance has not told it.
func (c Client) stated(r Record) Record {
	if r.Buffer == UnknownBuffer {
		r.Buffer = c.endpoint.statedBuffer(r.Key)
		r.unlisted = r.unlisted && r.Buffer == UnknownBuffer
	}
	return r
}

func (c Client) indexOfKeys(ctx context.Context, s *session, why *Error) (*catalog, error) {
	keys, err := c.keys(ctx, s)
	index := newCatalog(len(keys))
	index.noBuffers, index.heap = why, c.heap(s)
	if Is(err, Limit) {
		index.noKeys, _ = errors.AsType[*Error](err)
	} else if err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(slices.Values(keys)) { // their order changes from run to run
		index.add(Record{Key: key, Buffer: UnknownBuffer, unlisted: true})
	}
	return index, nil
}

func (c Client) indexOfList(ctx context.Context, s *session) (*catalog, error) {
	list, err := c.catalog(ctx, s, s.fixed())
	if err != nil {
		return nil, err
	}
	index := newCatalog(len(list.records))
	for _, r := range list.records {
		r.Buffer = knownKind(r.Buffer)
		index.add(r)
	}
	return index, nil
}

func (c Client) lookUp(ctx context.Context, s *session, key string) (Record, *catalog, error) {
	index, err := c.index(ctx, s)
	if err != nil {
		return Record{}, nil, err
	}
	r, err := index.record(key)
	if err != nil && s.topics {
		r, err = c.lookUpTopic(ctx, s, key, index)
	}
	return c.stated(r), index, err
}

// Index lists the records far more cheaply than [Client.Records], with only their Key, Buffer and
// Capacity. A Buffer may be [UnknownBuffer].
func (c Client) Index(ctx context.Context) ([]Record, error) {
	return read(ctx, c, func(s *session) ([]Record, error) {
		index, err := c.index(ctx, s)
		switch {
		case err != nil:
			return nil, err
		case index.noKeys != nil:
			return nil, index.noKeys
		}
		records := make([]Record, len(index.records))
		for i, r := range index.records {
			records[i] = c.stated(r)
		}
		return records, nil
	})
}

// Lookup returns one record of [Client.Index], mostly without asking the instance.
func (c Client) Lookup(ctx context.Context, key string) (Record, error) {
	return read(ctx, c, func(s *session) (Record, error) {
		r, _, err := c.lookUp(ctx, s, key)
		return r, err
	})
}

// count returns how many records there are, from an answer at hand or else the smallest.
func (c Client) count(ctx context.Context, s *session) (int, error) {
	for _, kept := range []latest[*catalog]{s.index, s.lists} {
		if list, ok := kept.peek(s.fixed()); ok && list.noKeys == nil {
			return len(list.keys), nil
		}
	}
	keys, err := c.keys(ctx, s)
	if !Is(err, Unsupported) {
		return len(keys), err
	}
	list, err := c.catalog(ctx, s, s.fixed())
	if err != nil {
		return 0, err
	}
	return len(list.keys), nil
}

// unknownBuffer refuses what would harm some kind of buffer.
func (index *catalog) unknownBuffer(key, harm string) *Error {
	if why := index.noBuffers; why != nil {
		return errorf(Limit, "the kind of buffer of %q is unknown, and %s: %s", key, harm, why.Message).
			WithHint("name the board's single_latest records and rings in --connect, as in &latest=counter,sensor.*&rings=adc.*, or set heap=SIZE there if the board has more free")
	}
	return errorf(Unsupported, "the instance does not tell the kind of buffer of %q, and %s", key, harm).
		WithHint("get_record shows its value; the application should declare it with buffer(), not buffer_raw()")
}
