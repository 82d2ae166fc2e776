package aimx

import (
	"context"
	"encoding/json"
	"sync"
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
}

// SendGet sends ahead for [Client.Get].
func (c Client) SendGet(key string) (Client, bool) {
	s, list := c.connected()
	if s == nil {
		return c, false
	}
	i, known := list.index[key]
	if !known {
		return c, true // Get needs no reply to refuse it
	}
	switch r := list.records[i]; {
	case r.Buffer == Mailbox && r.Counters != nil:
		return c.SendRecords()
	case r.Buffer == Mailbox, r.Buffer == Ring && s.tagged, s.probesFirst(r) && !s.knownFilled(r):
		return c, false
	}
	c.early = &early{session: s, request: s.start("record.get", s.getParams(key))}
	return c, true
}

// SendRecords sends ahead for [Client.Records]. Reads in a row share one request, since a list can be long.
func (c Client) SendRecords() (Client, bool) {
	s, _ := c.connected()
	if s == nil {
		return c, false
	}
	s.send(func() *request {
		if queue := s.link.queue; len(queue) > 0 && queue[len(queue)-1].shared != nil {
			c.early = queue[len(queue)-1].shared
			return nil
		}
		r := s.queue("record.list", nil, nil)
		c.early = &early{s, r, sync.OnceValues(func() (*catalog, error) { return parseCatalog(r.result) })}
		r.shared = c.early
		return r
	})
	return c, true
}

// SendInfo sends ahead for [Client.Info].
func (c Client) SendInfo() (Client, bool) {
	s, _ := c.connected()
	if s != nil {
		c.early = &early{session: s, request: s.startPing()}
	}
	return c, s != nil
}

// connected returns the instance's session and records, if both are at hand.
func (c Client) connected() (*session, *catalog) {
	s := c.pool.ready(c.endpoint)
	if s == nil {
		return nil, nil
	}
	if list, ok := s.lists.peek(s.fixed()); ok {
		return s, list
	}
	return nil, nil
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
		return e.request.wait(ctx)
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
		return s.catalog(ctx, 0)
	}
	if _, err := e.request.wait(ctx); err != nil {
		return nil, err
	}
	return e.list()
}
