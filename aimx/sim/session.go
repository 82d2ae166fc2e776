package sim

import (
	"cmp"
	"time"
)

// session is one client's connection and what it holds. Instance.mu guards the maps.
type session struct {
	in       *Instance
	listener *listener
	conn     *conn
	dialect  dialect
	greeted  bool
	cursors  map[string]*reader
	subs     map[string]*subscription
	// leaving are the readers of ended subscriptions. A board frees their slots only when it is next idle.
	leaving []*reader
	// replyAt is when storage has the answer to the last query.
	replyAt time.Time
	// eventsReady wakes the goroutine that sends events.
	eventsReady chan struct{}
}

// dialect is what differs between wire versions. Its methods run under Instance.mu.
type dialect interface {
	// answer returns the replies to one frame, and whether to hang up after them.
	answer(payload []byte) (replies []any, hangUp bool)
	// events returns what the subscriptions have to send now.
	events() []any
}

type subscription struct {
	id       string
	wildcard bool
	readers  []*reader
	seq      uint64
}

func (in *Instance) newSession(l *listener) *session {
	s := &session{
		in: in, listener: l, eventsReady: make(chan struct{}, 1),
		cursors: map[string]*reader{}, subs: map[string]*subscription{},
	}
	s.dialect = &tagged{session: s}
	if in.isLegacy() {
		s.dialect = &legacy{session: s}
	}
	return s
}

func (in *Instance) serve(s *session, c *conn) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed || in.full(s.listener) {
		c.Close()
		return
	}
	s.conn = c
	s.listener.connections++
	in.sessions[s] = true
	in.stats.Connections++
	in.stats.PeakConnections = max(in.stats.PeakConnections, in.stats.Connections)
	ended := make(chan struct{})
	in.running.Go(func() { s.sendEvents(ended) })
	in.running.Go(func() {
		s.answerRequests()
		s.conn.Close()
		close(ended)
		s.release()
	})
}

// answerRequests takes one request at a time, and reads nothing while a write is blocked.
func (s *session) answerRequests() {
	for {
		payload, err := s.conn.receive()
		if err != nil {
			return
		}
		s.conn.writing.Lock()
		s.in.lock()
		replies, hangUp := s.dialect.answer(payload)
		replies = s.in.fitHeap(payload, replies)
		s.in.mu.Unlock()
		s.in.sleepUntil(s.replyAt)
		err = s.conn.send(replies...)
		s.conn.writing.Unlock()
		if err != nil || hangUp {
			return
		}
	}
}

// sleepUntil returns early if the instance closes.
func (in *Instance) sleepUntil(end time.Time) {
	if wait := time.Until(end); wait > 0 {
		select {
		case <-time.After(wait):
		case <-in.done:
		}
	}
}

func (s *session) sendEvents(ended <-chan struct{}) {
	for {
		select {
		case <-ended:
			return
		case <-s.eventsReady:
		}
		s.conn.writing.Lock()
		s.in.mu.Lock()
		events := s.in.fitHeap(nil, s.dialect.events())
		s.in.mu.Unlock()
		if len(events) > 0 {
			s.conn.forgetPartialLine()
		}
		err := s.conn.send(events...)
		s.conn.writing.Unlock()
		if err != nil {
			s.conn.Close()
			return
		}
	}
}

func (s *session) release() {
	s.in.lock()
	defer s.in.mu.Unlock()
	s.closeReaders()
	s.in.stats.Connections--
	s.listener.connections--
	delete(s.in.sessions, s)
}

// closeReaders ends the session's subscriptions and cursors.
func (s *session) closeReaders() {
	for id := range s.subs {
		s.unsubscribe(id)
	}
	s.dropLeaving()
	for _, cursor := range s.cursors {
		cursor.close()
	}
	s.in.stats.Cursors -= len(s.cursors)
	clear(s.cursors)
}

func (s *session) maxSubscriptions() int {
	switch {
	case s.in.isLegacy():
		return cmp.Or(s.in.config.MaxSubscriptions, 100)
	case s.conn.webSocket != nil:
		return cmp.Or(s.in.config.MaxSubscriptions, 1024)
	}
	return cmp.Or(s.in.config.MaxSubscriptions, 32)
}

// subscribe ends a subscription at once if it gets no reader.
func (s *session) subscribe(sub *subscription, records []*runningRecord, wake func()) {
	for _, r := range records {
		if reader := s.in.newReader(r, wake); !reader.dead {
			sub.readers = append(sub.readers, reader)
		}
	}
	if len(sub.readers) == 0 && s.conn.webSocket == nil {
		return
	}
	s.subs[sub.id] = sub
	stats := &s.in.stats
	stats.Subscriptions++
	stats.PeakSubscriptions = max(stats.PeakSubscriptions, stats.Subscriptions)
	wake()
}

// unsubscribe reports whether there was such a subscription.
func (s *session) unsubscribe(id string) bool {
	sub := s.subs[id]
	if sub == nil {
		return false
	}
	s.leaving = append(s.leaving, sub.readers...)
	if !s.in.onBoard() {
		s.dropLeaving()
	}
	sub.readers = nil
	delete(s.subs, id)
	s.in.stats.Subscriptions--
	return true
}

func (s *session) dropLeaving() {
	for _, reader := range s.leaving {
		reader.close()
	}
	s.leaving = nil
}

func (s *session) permissions() []string {
	if s.listener.readOnly {
		return []string{"read"}
	}
	return []string{"read", "write"}
}

// welcome is the answer to a hello.
type welcome struct {
	Version          string   `json:"version"`
	Server           string   `json:"server"`
	Permissions      []string `json:"permissions"`
	Writable         []string `json:"writable_records"`
	MaxSubscriptions int      `json:"max_subscriptions"`
	Authenticated    bool     `json:"authenticated"`
	Name             string   `json:"instance_name,omitempty"`
}

func (s *session) welcome() welcome {
	w := welcome{
		Version: s.in.config.Wire, Server: "aimdb", Permissions: s.permissions(), Writable: []string{},
		MaxSubscriptions: s.maxSubscriptions(), Authenticated: s.in.isLegacy() && s.in.config.Token != "",
	}
	if s.in.hasStamps() {
		w.Name = s.in.config.Name
	}
	for _, r := range s.in.records {
		name := r.Key
		if s.in.isLegacy() {
			name = r.Type
		}
		if s.in.writable[r.Key] && !s.listener.readOnly {
			w.Writable = append(w.Writable, name)
		}
	}
	return w
}
