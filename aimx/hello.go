package aimx

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"
	"time"
)

const (
	clientName = "aimpipe"
	// helloRepeat is the pause between greetings to a board that may still be booting.
	helloRepeat = 400 * time.Millisecond
	// maxSubscriptions stays well under AimDB's default of 32 for a connection.
	maxSubscriptions = 24
)

// Info is how an instance introduces itself.
type Info struct {
	Version     string   `json:"version"` // of AimX
	Server      string   `json:"server"`
	Permissions []string `json:"permissions"`
	// WritableRecords holds keys on every version, although AimX 1.0 sends type names.
	WritableRecords  []string `json:"writable_records"`
	MaxSubscriptions *int     `json:"max_subscriptions"`
	Authenticated    bool     `json:"authenticated"`
}

// hello is a first frame that is valid on both wires, as each ignores the other's members.
type hello struct {
	T      string `json:"t"`
	ID     uint64 `json:"id"`
	Method string `json:"method"`
	Params struct {
		Client  string `json:"client"`
		Version string `json:"version"`
	} `json:"params"`
	Version string `json:"version"`
	Client  string `json:"client"`
	Token   string `json:"auth_token,omitempty"`
}

// greet begins a new session on l, and finds out which wire the instance speaks.
func (l *link) greet(token string) (*session, error) {
	s := newSession(l)
	l.mu.Lock()
	if !l.closed {
		l.session = s
		s.live.Store(true)
	}
	first := l.watchdog == nil
	r := s.queueHello("3.0", token)
	if first {
		l.start()
	}
	l.mu.Unlock()
	s.awaitHello(r)
	if refused(r.err, "version_mismatch") {
		l.mu.Lock()
		r = s.queueHello("4.0", "")
		l.mu.Unlock()
		s.awaitHello(r)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := s.welcome(r); err != nil {
		l.fail(err)
		return nil, err
	}
	return s, nil
}

func (s *session) queueHello(version, token string) *request {
	h := hello{T: "req", ID: s.link.newID(), Method: "hello", Version: "1.0", Client: clientName, Token: token}
	h.Params.Client, h.Params.Version = clientName, version
	payload, _ := json.Marshal(h) // strings and a number cannot fail
	if s.link.port != nil {
		s.link.loose = append(s.link.loose, serialReset...)
	}
	s.link.kick()
	return s.queueFrames(h.ID, nil, payload)
}

// awaitHello repeats the greeting on a serial line. Any one answer will do, since the id stays.
func (s *session) awaitHello(r *request) {
	l := s.link
	for l.port != nil {
		select {
		case <-r.done:
			return
		case <-time.After(min(helloRepeat, l.timeout/3) + 3*l.wireTime(int64(len(r.frames)))):
		}
		l.mu.Lock()
		if len(l.loose) == 0 && l.session == s {
			l.loose = append([]byte(serialReset), r.frames...)
			l.kick()
		}
		l.mu.Unlock()
	}
	<-r.done
}

func (s *session) welcome(r *request) *Error {
	const versions = "AimX 1.0, 3.0 and 4.0 were tried"
	if e, ok := errors.AsType[*Error](r.err); ok {
		if errors.Is(e, errConnectionLost) || e.Code == Limit {
			return errorf(Unreachable, "no AimX greeting came back, and %s", e.Message).
				WithHint("the instance may be at its limit of connections (16 by default), or this is not AimDB")
		}
		hint := cmp.Or(e.Hint, "check that this is AimDB")
		if s.link.port != nil {
			hint = "check the cable and the baud rate, and that the firmware runs AimDB's serial server"
		}
		return errorf(e.Code, "no AimX greeting came back: %s", e.Message).WithHint("%s", hint)
	}
	switch {
	case refused(r.err, "authentication_required"):
		return errorf(Denied, "the instance needs a token").WithHint("set AIMDB_TOKEN, and pin the instance with --connect")
	case refused(r.err, "authentication_failed"):
		return errorf(Denied, "the instance refused the token").WithHint("set AIMDB_TOKEN to the instance's auth_token")
	case r.err != nil:
		return errorf(Unsupported, "the instance refused the greeting; %s", versions).WithHint("use a newer aimpipe")
	case json.Unmarshal(r.result, &s.info) != nil:
		return malformed("hello")
	}
	s.tagged = !r.bare
	if major := s.major(); s.tagged && major != "3" && major != "4" || !s.tagged && major != "1" {
		return errorf(Unsupported, "the instance speaks AimX %.20q; %s", s.info.Version, versions).
			WithHint("use an instance built on aimdb-core 1 or 2")
	}
	slots := maxSubscriptions
	if limit := s.info.MaxSubscriptions; limit != nil {
		slots = max(1, min(slots, *limit/4*3))
	}
	s.slots = make(chan struct{}, slots)
	return nil
}

func (s *session) major() string {
	major, _, _ := strings.Cut(s.info.Version, ".")
	return major
}
