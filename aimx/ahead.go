package aimx

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"aimpipe/internal/memory"
)

// Reads share round trips by sending their requests ahead. Each method here sends one without
// waiting, and returns a client for the one read that is to use its reply. It reports false, and
// does nothing, if the read needs more than a quick look at an instance that is already connected.
// A reply that nobody reads is dropped.

// early is a request that was sent ahead.
type early struct {
	session *session
	request *request
	list    func() (*catalog, error) // parses the reply, if the request is for the list of records
	release func()                   // takes a large reply off link.unread
}

// SendGet sends ahead for [Client.Get].
func (c Client) SendGet(key string) (Client, bool) {
	s := c.pool.ready(c.endpoint)
	if s == nil || s.topics {
		return c, false
	}
	index, ok := s.index.peek(s.fixed())
	if !ok {
		return c, false
	}
	i, known := index.index[key]
	if !known {
		return c, index.noKeys == nil // Get needs no reply to refuse it
	}
	switch kind := c.stated(index.records[i]).Buffer; {
	case kind == Mailbox && !s.lacksCounters(key):
		return c.SendRecords()
	case kind == Mailbox, kind == Ring && !s.peeks, s.board && !s.knownPeekable(key):
		return c, false
	}
	e := &early{session: s}
	e.request = s.send(func() *request { return s.queue("record.get", s.getParams(key), e.arrived) })
	c.early = e
	return c, true
}

// arrived cleans up after a reply that nobody may read. It drops a large one if many wait
// already, and the read then asks again in its turn.
func (e *early) arrived(r *request) {
	const small, patience = 16 << 10, time.Minute
	l, size := e.session.link, int64(len(r.result))
	switch {
	case refused(r.err, "not_found") && !e.session.peeks:
		l.noteCursor()
	case size <= small:
	case l.unread.Load()+size > int64(memory.Room()/16):
		r.result, r.err = nil, errDropped
	default:
		l.unread.Add(size)
		e.release = sync.OnceFunc(func() { l.unread.Add(-size) })
		time.AfterFunc(patience, e.release)
	}
}

var errDropped = errors.New("the reply was dropped")

// SendRecords sends ahead for [Client.Records]. Reads in a row share one request, since a list can be long.
func (c Client) SendRecords() (Client, bool) {
	s := c.pool.ready(c.endpoint)
	if s == nil || s.board || s.hangsUp && s.link.peer.tooLarge(recordList) {
		return c, false
	}
	s.link.update(func() {
		if queue := s.link.queue; len(queue) > 0 && queue[len(queue)-1].shared != nil {
			c.early = queue[len(queue)-1].shared
			return
		}
		r := s.queueListing(recordList)
		c.early = &early{session: s, request: r, list: sync.OnceValues(func() (*catalog, error) {
			list, err := parseCatalog(r.result)
			if err == nil {
				s.lists.keep(list)
			}
			return list, err
		})}
		r.shared = c.early
	})
	return c, true
}

// SendInfo sends ahead for [Client.Info] and [Client.Ping].
func (c Client) SendInfo() (Client, bool) {
	s := c.pool.ready(c.endpoint)
	if s != nil {
		c.early = &early{session: s, request: s.startPing()}
	}
	return c, s != nil
}

// on returns e if it was sent on s. After a lost connection the read starts afresh.
func (e *early) on(s *session) *early {
	if e == nil || e.session != s {
		return nil
	}
	return e
}

// reply awaits the request that was sent ahead, or else one that start sends now.
func (e *early) reply(ctx context.Context, start func() *request) (json.RawMessage, error) {
	if e != nil && e.list == nil {
		result, err := e.request.wait(ctx)
		if err == nil && e.release != nil {
			e.release()
		}
		if !errors.Is(err, errDropped) {
			return result, err
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return start().wait(ctx)
}

// freshCatalog returns the records with their present counters.
func (c Client) freshCatalog(ctx context.Context, s *session) (*catalog, error) {
	e := c.early.on(s)
	if e == nil || e.list == nil {
		return c.catalog(ctx, s, 0)
	}
	if _, err := e.request.wait(ctx); err != nil {
		return nil, err
	}
	return e.list()
}
