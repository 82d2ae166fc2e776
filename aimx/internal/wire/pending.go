package wire

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"aimpipe/internal/memory"
)

// Pending is a request that has been sent ahead of the read that is to use its reply.
type Pending struct {
	request *request
	// release, if set, takes a large reply off the connection's count of unread bytes.
	release func()
}

// errDropped stands in for a large reply that was thrown away, because too many were waiting to be read.
var errDropped = errors.New("the reply was dropped")

// SendGet sends the request of [Session.Get] without waiting.
func (s *Session) SendGet(key string) *Pending {
	p := new(Pending)
	s.connection.update(func() {
		p.request = s.queue("record.get", s.getParams(key), func(r *request) {
			s.cleanUpAfterGet(key, r)
			p.limitUnread(s.connection, r)
		})
	})
	return p
}

// limitUnread keeps large replies that nobody has read yet from filling the memory. It drops one if
// many are waiting already, and its read then asks again. One that is never read stops counting after a minute.
func (p *Pending) limitUnread(c *Connection, r *request) {
	const small = 16 << 10
	size := int64(len(r.result))
	if size <= small {
		return
	}
	if c.unreadBytes.Load()+size > int64(memory.Room()/16) {
		r.result, r.err = nil, errDropped
		return
	}
	c.unreadBytes.Add(size)
	p.release = sync.OnceFunc(func() { c.unreadBytes.Add(-size) })
	time.AfterFunc(time.Minute, p.release)
}

// SendPing sends the request of [Session.Ping] without waiting.
func (s *Session) SendPing() *Pending {
	p := new(Pending)
	s.connection.update(func() { p.request = s.queueBarrier(nil) })
	return p
}

// SendRecordList sends record.list without waiting. Since its reply can be long, it returns previous
// instead if that is still the newest request. It returns nil where only [Session.List] may send it.
func (s *Session) SendRecordList(previous *Pending) (p *Pending) {
	if s.IsBoard || s.connection.peer.isTooLarge(RecordList) {
		return nil
	}
	s.connection.update(func() {
		queue := s.connection.queue
		if previous != nil && len(queue) > 0 && queue[len(queue)-1] == previous.request {
			p = previous
			return
		}
		p = &Pending{request: s.queue(string(RecordList), nil, func(r *request) { s.learnListingSize(RecordList, r) })}
	})
	return p
}

// Wait returns the reply.
func (p *Pending) Wait(ctx context.Context) (json.RawMessage, error) {
	if err := Await(ctx, p.request.done); err != nil {
		return nil, err
	}
	if p.release != nil {
		p.release()
	}
	return p.request.result, p.request.err
}
