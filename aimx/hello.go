package aimx

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

const (
	clientName = "aimpipe"
	// helloRepeat is the pause between greetings to a board that may still be booting.
	helloRepeat = 400 * time.Millisecond
	// maxSubscriptions stays well under AimDB's default of 32 for a connection.
	maxSubscriptions = 24
	// taggedVersion is the version that we ask for first.
	taggedVersion = "3.0"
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

	// The rest comes from instance.info, which AimX has since 3.1.

	Name        string          `json:"instance_name,omitempty"`
	UID         string          `json:"instance_uid,omitempty"`
	CoreVersion string          `json:"aimdb_version,omitempty"`
	Build       json.RawMessage `json:"build,omitempty"`
}

// Info returns the instance's greeting and how many records it has, after checking that it still answers.
func (c Client) Info(ctx context.Context) (info Info, records int, err error) {
	if err := c.Ping(ctx); err != nil {
		return info, 0, err
	}
	info, err = read(ctx, c, func(s *session) (Info, error) {
		info := s.info
		if s.helloSkipped != nil {
			return info, s.helloSkipped
		}
		if s.standIn != nil {
			greeting, _ := s.standIn.Reply(ctx, "hello") // another tool's file has none
			_ = json.Unmarshal(greeting, &info)
			info.Permissions = []string{"read"}
			records, err = c.count(ctx, s)
			return info, err
		}
		if s.topics {
			c.note("a WebSocket has no greeting: permissions, limits and authentication are not told, and writable records are those with an inbound link")
		}
		if err := s.addIdentity(ctx, &info); err != nil {
			return info, err
		}
		writable, err := c.writableKeys(ctx, s)
		if err != nil {
			return info, err
		}
		info.WritableRecords = append([]string{}, slices.Sorted(slices.Values(writable))...)
		records, err = c.count(ctx, s)
		return info, err
	})
	return info, records, err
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

// errTurnedAway is the cause when a connection was accepted, and closed without a greeting.
var errTurnedAway = errors.New("turned away")

// greet begins a new session on l, and finds out which wire the instance speaks.
func (l *link) greet(token string) (*session, error) {
	s := newSession(l)
	if !l.tokenInHello {
		token = ""
	}
	err := s.introduce(token)
	if err == nil {
		err = s.clearLine()
	}
	l.update(func() {
		if err != nil {
			l.fail(err)
			return
		}
		s.greeted = true
		s.slots = make(chan struct{}, s.subscriptionLimit())
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *session) introduce(token string) *Error {
	if s.topics {
		// The upgrade has checked the version. Any answer shows that AimX follows.
		r := s.sendGreeting(func(id uint64) []byte { return requestFrame(id, "hello", nil) })
		s.dialect, s.info = dialects[s.link.version[:1]], Info{Version: s.link.version, Server: "aimdb"}
		return s.unanswered(r)
	}
	if s.board && s.link.peer.freeHeap() > 0 {
		// A hello costs heap for each record, so they are counted first.
		r := s.sendGreeting(func(id uint64) []byte { return requestFrame(id, string(keyList), nil) })
		if err := s.unanswered(r); err != nil {
			return err
		}
		if keys, err := parseList[string](keyList, r.result); err == nil {
			s.keys.keep(keys)
			s.helloHeap = s.link.peer.freeHeap()
			s.helloSkipped = s.checkHeap(s.helloHeap, "the greeting", metadataCost.of(keys))
		}
		if s.helloSkipped != nil {
			return s.findVersionWithoutHello()
		}
	}
	r := s.sendHello(taggedVersion, token)
	if refused(r.err, "version_mismatch") {
		r = s.sendHello("4.0", "")
	}
	return cmp.Or(s.unanswered(r), s.welcome(r))
}

// findVersionWithoutHello serves a board that has no room for a greeting. AimX 1.0 has no serial
// transport, and instance.info came after 3.0, so the answer to that small request tells the version.
func (s *session) findVersionWithoutHello() *Error {
	if err := s.clearLine(); err != nil {
		return err
	}
	r := s.sendGreeting(func(id uint64) []byte { return requestFrame(id, "instance.info", nil) })
	if err := s.unanswered(r); err != nil {
		return err
	}
	switch {
	case refused(r.err, "not_found"):
		s.dialect = dialects["3"]
	case strings.HasPrefix(gjson.GetBytes(r.result, "aimdb_version").Str, "3."):
		s.dialect = dialects["4"]
	default:
		return s.helloSkipped // only the greeting could tell
	}
	return nil
}

// addIdentity fills in what instance.info tells, if the instance has that method.
func (s *session) addIdentity(ctx context.Context, info *Info) error {
	if !s.tagged || s.topics || info.Version == "3.0" {
		return nil
	}
	reply, err := s.start("instance.info", nil).wait(ctx)
	if refused(err) {
		return nil
	}
	identity := gjson.ParseBytes(reply)
	info.Name = cmp.Or(identity.Get("instance.name").Str, info.Name)
	info.UID = identity.Get("instance.uid").String()
	info.CoreVersion = identity.Get("aimdb_version").Str
	if build := identity.Get("build"); build.IsObject() {
		info.Build = json.RawMessage(build.Raw)
	}
	return err
}

// clearLine waits out the repeats of a greeting. They may fill a board's receive buffer, and the
// first request would then be lost.
func (s *session) clearLine() (err *Error) {
	const tries = 3
	for try := 0; try < tries && s.repeated && err == nil; try++ {
		err = s.unanswered(s.sendGreeting(func(id uint64) []byte { return requestFrame(id, "record.get", s.getParams("")) }))
	}
	return err
}

func (s *session) sendHello(version, token string) *request {
	return s.sendGreeting(func(id uint64) []byte {
		h := hello{T: "req", ID: id, Method: "hello", Version: "1.0", Client: clientName, Token: token}
		h.Params.Client, h.Params.Version = clientName, version
		payload, _ := json.Marshal(h) // strings and a number cannot fail
		return payload
	})
}

// sendGreeting awaits the answer, and on a lossy line repeats the frame meanwhile. Any one answer
// will do, since the id stays.
func (s *session) sendGreeting(frame func(id uint64) []byte) *request {
	l := s.link
	r := s.send(func() *request {
		if !l.closed {
			l.session = s
			s.live.Store(true)
		}
		l.start()
		if s.lossy {
			l.loose = append(l.loose, serialReset...)
		}
		id := l.newID()
		return s.queueFrames(id, nil, frame(id))
	})
	s.repeated = false
	for s.lossy {
		received := l.partial.Load()
		select {
		case <-r.done:
			return r
		case <-time.After(min(helloRepeat, l.timeout/3) + 3*l.wireTime(int64(len(r.frames)))):
		}
		l.update(func() {
			answering := l.partial.Load() > received && l.replyBegan()
			if len(l.loose) == 0 && l.session == s && !answering {
				l.loose = append([]byte(serialReset), r.frames...)
				s.repeated = true
			}
		})
	}
	<-r.done
	return r
}

// unanswered words a greeting to which nothing came back.
func (s *session) unanswered(r *request) *Error {
	e, failed := errors.AsType[*Error](r.err)
	switch {
	case !failed:
		return nil
	case errors.Is(e, errConnectionLost) || e.Code == Limit:
		return errorf(Unreachable, "no AimX greeting came back, and %s", e.Message).
			WithHint("the instance may be at its limit of connections (16 by default), or this is not AimDB").Because(errTurnedAway)
	case s.lasting:
		return errorf(e.Code, "no AimX greeting came back: %s", e.Message).
			WithHint("reset the board, which is silent after a panic or an error on its line; check the cable, the baud rate, and that the firmware runs AimDB's serial server%s", s.heapAdvice()).Because(e)
	}
	return errorf(e.Code, "no AimX greeting came back: %s", e.Message).WithHint("%s", cmp.Or(e.Hint, "check that this is AimDB")).Because(e)
}

func (s *session) heapAdvice() string {
	if s.link.peer.freeHeap() > 0 {
		return ""
	}
	return "; a greeting can also exhaust a small heap, so " + giveHeap
}

func (s *session) welcome(r *request) *Error {
	const versions = "AimX 1.0, 3.0 and 4.0 were tried"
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
	major, _, _ := strings.Cut(s.info.Version, ".")
	d, known := dialects[major]
	if !known || d.tagged == r.bare {
		return errorf(Unsupported, "the instance speaks AimX %.20q; %s", s.info.Version, versions).
			WithHint("use an instance built on aimdb-core 1, 2 or 3")
	}
	s.dialect = d
	return nil
}

func (s *session) subscriptionLimit() int {
	if limit := s.info.MaxSubscriptions; limit != nil {
		return max(1, min(maxSubscriptions, *limit/4*3))
	}
	return maxSubscriptions
}
