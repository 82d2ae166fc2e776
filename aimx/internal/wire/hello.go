package wire

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
)

const (
	clientName = "aimpipe"
	// helloRepeat is the pause between greetings to a board that may still be booting.
	helloRepeat = 400 * time.Millisecond
	// maxSubscriptions stays well under AimDB's default of 32 for a connection.
	maxSubscriptions = 24
)

// hello is a first frame that is valid on every version, since each ignores the others' members.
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

// Greet begins a new session, and finds out which version of AimX the instance speaks.
func (c *Connection) Greet() (*Session, error) {
	s := &Session{Transport: c.Transport, connection: c, byTopic: map[topicKey]*sharedSubscription{}, byID: map[string]*sharedSubscription{}}
	err := s.findVersion()
	if err == nil {
		err = s.waitOutRepeats()
	}
	if err != nil {
		c.update(func() { c.fail(err) })
		return nil, err
	}
	// A quarter of the instance's limit is left free for short reads of current values.
	limit := maxSubscriptions
	if theirs := gjson.GetBytes(s.Hello, "max_subscriptions"); theirs.Type == gjson.Number {
		limit = max(1, min(limit, int(theirs.Int())/4*3))
	}
	c.update(func() {
		s.greeted = true
		s.slots = make(chan struct{}, limit)
	})
	return s, nil
}

// HasRoomForHelloNow reports whether the greeting was left out for want of heap, and an endpoint has since stated more.
func (s *Session) HasRoomForHelloNow() bool {
	return s.HelloSkipped != nil && s.connection.peer.freeHeap() > s.helloHeap
}

func (s *Session) findVersion() *fault.Error {
	if s.IsWebSocket {
		// The upgrade has checked the version. There is no hello, but any answer shows that AimX follows.
		s.Dialect = dialects[s.connection.version[:1]]
		s.Hello = json.RawMessage(`{"server":"aimdb","version":"` + s.connection.version + `"}`)
		_, err := s.askWhileGreeting("hello", nil)
		return err
	}
	if s.FreeHeap() != Unbounded {
		// A hello costs a board heap for each record, so the records are counted first.
		r, err := s.askWhileGreeting(string(KeyList), nil)
		if err != nil {
			return err
		}
		var keys []string
		if json.Unmarshal(r.result, &keys) == nil {
			s.Keys = keys
			s.connection.peer.assumedHeap.Store(int64(defaultHeap(len(keys))))
			s.helloHeap = s.FreeHeap()
			s.HelloSkipped = s.checkHeap("the greeting", MetadataCost.Of(s.Keys))
		}
		if s.HelloSkipped != nil {
			return s.findVersionWithoutHello()
		}
	}
	r, err := s.sayHello("3.0")
	if Refused(r.err, "version_mismatch") {
		r, err = s.sayHello("4.0")
	}
	if err != nil {
		return err
	}
	return s.readWelcome(r)
}

// findVersionWithoutHello serves a board that has no room for a greeting. AimX 1.0 has no serial
// transport, and instance.info came after 3.0, so the answer to that small request tells the version.
func (s *Session) findVersionWithoutHello() *fault.Error {
	if err := s.waitOutRepeats(); err != nil {
		return err
	}
	r, err := s.askWhileGreeting("instance.info", nil)
	switch {
	case err != nil:
		return err
	case Refused(r.err, "not_found"):
		s.Dialect = dialects["3"]
	case strings.HasPrefix(gjson.GetBytes(r.result, "aimdb_version").Str, "3."):
		s.Dialect = dialects["4"]
	default:
		return s.HelloSkipped // only the greeting could tell
	}
	return nil
}

// waitOutRepeats waits until a board has read the repeats of a greeting. They may fill its receive
// buffer, and the first real request would then be lost.
func (s *Session) waitOutRepeats() (err *fault.Error) {
	const tries = 3
	for try := 0; try < tries && s.greetingRepeated && err == nil; try++ {
		_, err = s.askWhileGreeting("record.get", s.getParams(""))
	}
	return err
}

func (s *Session) sayHello(version string) (*request, *fault.Error) {
	h := hello{T: "req", Method: "hello", Version: "1.0", Client: clientName}
	h.Params.Client, h.Params.Version = clientName, version
	if s.tokenInHello {
		h.Token = s.connection.target.Token
	}
	return s.sendGreeting(func(id uint64) []byte {
		h.ID = id
		payload, _ := json.Marshal(h) // strings and a number cannot fail
		return payload
	})
}

func (s *Session) askWhileGreeting(method string, params []byte) (*request, *fault.Error) {
	return s.sendGreeting(func(id uint64) []byte { return requestFrame(id, method, params) })
}

// sendGreeting sends one frame of the greeting, and fails if nothing comes back. An error reply is left in
// the request. On a lossy line it repeats the frame meanwhile; any one answer will do, since the id stays.
func (s *Session) sendGreeting(frame func(id uint64) []byte) (*request, *fault.Error) {
	c := s.connection
	var r *request
	c.update(func() {
		if !c.closed {
			c.session = s
			s.live.Store(true)
		}
		c.startLoops()
		if s.lossy {
			c.unqueued = append(c.unqueued, serialReset...)
		}
		id := c.newID()
		r = s.queueFrames(id, nil, frame(id))
	})
	s.greetingRepeated = false
	for s.lossy && !IsClosed(r.done) {
		received := c.partialBytes.Load()
		select {
		case <-r.done:
			continue
		case <-time.After(min(helloRepeat, c.options.Timeout/3) + 3*c.lineTime(int64(len(r.frames)))):
		}
		c.update(func() {
			answering := c.partialBytes.Load() > received && c.replyBegan()
			if len(c.unqueued) == 0 && c.session == s && !answering {
				c.unqueued = append([]byte(serialReset), r.frames...)
				s.greetingRepeated = true
			}
		})
	}
	<-r.done
	if e, failed := errors.AsType[*fault.Error](r.err); failed {
		return r, s.noGreeting(e)
	}
	return r, nil
}

func (s *Session) noGreeting(cause *fault.Error) *fault.Error {
	if errors.Is(cause, ErrConnectionLost) || cause.Code == fault.CodeLimit {
		return fault.New(fault.CodeUnreachable, "no AimX greeting came back, and %s", cause.Message).
			WithHint("the instance may be at its limit of connections (16 by default), or this is not AimDB").Because(ErrTurnedAway)
	}
	e := fault.New(cause.Code, "no AimX greeting came back: %s", cause.Message).Because(cause)
	if s.IsBoard {
		return e.WithHint("reset the board, which is silent after a panic or an error on its line; check the cable, the baud rate, " +
			"that the firmware runs AimDB's serial server, and that heap= in the endpoint is no more than it has free")
	}
	return e.WithHint("%s", cmp.Or(cause.Hint, "check that this is AimDB"))
}

// readWelcome takes the answer to hello.
func (s *Session) readWelcome(r *request) *fault.Error {
	const tried = "AimX 1.0, 3.0 and 4.0 were tried"
	switch {
	case Refused(r.err, "authentication_required"):
		return fault.New(fault.CodeDenied, "the instance needs a token").WithHint("set AIMDB_TOKEN, and pin the instance with --connect")
	case Refused(r.err, "authentication_failed"):
		return fault.New(fault.CodeDenied, "the instance refused the token").WithHint("set AIMDB_TOKEN to the instance's auth_token")
	case r.err != nil:
		return fault.New(fault.CodeUnsupported, "the instance refused the greeting; %s", tried).WithHint("use a newer aimpipe")
	}
	version := gjson.GetBytes(r.result, "version").Str
	major, _, _ := strings.Cut(version, ".")
	dialect, known := dialects[major]
	if !known || dialect.Tagged == r.untaggedGreeting {
		return fault.New(fault.CodeUnsupported, "the instance speaks AimX %.20q; %s", version, tried).
			WithHint("use an instance built on aimdb-core 1, 2 or 3")
	}
	s.Dialect, s.Hello = dialect, r.result
	return nil
}
