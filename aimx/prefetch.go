package aimx

import (
	"context"
	"sync"

	"aimpipe/aimx/internal/wire"
)

// Reads can share a round trip by sending their requests ahead, which takes about a tenth less time
// than a goroutine for each. Every method here sends one request without waiting, and returns a client
// for the one read that is to use its reply. It reports false, and does nothing, if the read needs more
// than one request to an instance that is already connected. A reply that nobody reads is dropped.

// prefetch is a request that was sent ahead.
type prefetch struct {
	session *session
	pending *wire.Pending
	// key is that of a get. It is empty for a ping, which is a get of no key, and for the list of records.
	key string
	// list is set for the list of records, and parses the reply once it has come.
	list func() (*recordTable, error)
}

// SendGet sends ahead for [Client.Get].
func (c Client) SendGet(key string) (Client, bool) {
	s := c.openSession()
	if s == nil || s.IsWebSocket {
		return c, false
	}
	index, ok := s.listings.cachedIndex.peek(s.listings.cacheTTL())
	if !ok {
		return c, false
	}
	i, known := index.positions[key]
	if !known {
		return c, index.noKeys == nil // Get needs no reply to refuse it
	}
	buffer := c.withStatedBuffer(index.records[i]).Buffer
	if buffer == Mailbox && !s.listings.lacksCounters(key) {
		return c.SendRecords() // the counters show whether a message waits
	}
	if buffer == Mailbox || buffer == Ring && !s.PeeksRings || s.IsBoard && !s.isKnownFilled(key) {
		return c, false
	}
	c.prefetch = &prefetch{session: s, pending: s.SendGet(key), key: key}
	return c, true
}

// SendRecords sends ahead for [Client.Records]. Reads in a row share one request.
func (c Client) SendRecords() (Client, bool) {
	s := c.openSession()
	if s == nil {
		return c, false
	}
	last := s.lastListPrefetch.Load()
	var previous *wire.Pending
	if last != nil {
		previous = last.pending
	}
	pending := s.SendRecordList(previous)
	if pending == nil {
		return c, false
	}
	c.prefetch = last
	if pending != previous {
		c.prefetch = &prefetch{session: s, pending: pending, list: sync.OnceValues(func() (*recordTable, error) {
			reply, _ := pending.Wait(context.Background()) // it has come
			list, err := parseRecordTable(reply)
			if err == nil {
				s.listings.cachedRecords.keep(list)
			}
			return list, err
		})}
		s.lastListPrefetch.Store(c.prefetch)
	}
	return c, true
}

// SendInfo sends ahead for [Client.Info] and [Client.Ping].
func (c Client) SendInfo() (Client, bool) {
	s := c.openSession()
	if s != nil {
		c.prefetch = &prefetch{session: s, pending: s.SendPing()}
	}
	return c, s != nil
}

// openSession returns the session for requests if it is there without dialling or waiting, and otherwise nil.
func (c Client) openSession() *session {
	if c.pool == nil {
		return nil
	}
	key := keyOf(c.endpoint, forRequests)
	c.pool.mu.Lock()
	a := c.pool.attempts[key]
	c.pool.mu.Unlock()
	if a == nil || !wire.IsClosed(a.done) || a.isOver() || a.connection.Baud() != c.endpoint.Baud {
		return nil
	}
	a.peer.Configure(c.endpoint.Heap, c.endpoint.RX)
	return a.session
}

// prefetchedGet returns the get of a key that was sent ahead on s, or nil. After a lost connection the read starts afresh.
func (c Client) prefetchedGet(s *session, key string) *wire.Pending {
	if p := c.prefetch; p != nil && p.session == s && p.key == key && p.list == nil {
		return p.pending
	}
	return nil
}

func (c Client) ping(ctx context.Context, s *session) error {
	if pending := c.prefetchedGet(s, ""); pending != nil {
		_, err := pending.Wait(ctx)
		return err
	}
	return s.Ping(ctx)
}

// freshRecords returns the records with their present counters.
func (c Client) freshRecords(ctx context.Context, l *listings) (*recordTable, error) {
	p := c.prefetch
	if p == nil || p.session.listings != l || p.list == nil {
		return l.records(ctx, 0)
	}
	if _, err := p.pending.Wait(ctx); err != nil {
		return nil, err
	}
	return p.list()
}
