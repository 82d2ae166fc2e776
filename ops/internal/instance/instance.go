// Package instance decides which AimDB an op talks to, and words what goes wrong with it.
package instance

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/pipeline"
)

// RingWait is how long a read waits for the next value of a ring that cannot be peeked.
const RingWait = 3 * time.Second

// Config says which instances may be reached.
type Config struct {
	// Pinned is the default endpoint, and the only one that gets Token. May be empty.
	Pinned, Token string
	Fleet         Fleet
	// DiscoverDirs are searched for sockets.
	DiscoverDirs []string
	// Allow holds the patterns of the network and serial endpoints that a caller may name.
	Allow   []string
	Timeout time.Duration
	// Dial, if set, opens every connection in place of the operating system.
	Dial aimx.Dialer
	// SlowHistory goes on sending queries to an instance after one was slow enough to do harm.
	SlowHistory bool
	// Recordings is the folder that the past is read from. A remote caller may name a recording only there, and in the Workspace.
	Recordings string
	Workspace  func(*pipeline.Call) (string, error)
	// Fixed ignores a caller's endpoints. Private keeps ours out of every answer.
	Fixed, Private bool
}

// Set is the instances that ops can reach, and the connections to them.
type Set struct {
	config Config
	pool   *aimx.Pool
	pinned *aimx.Endpoint
	known  []Known // the pinned instance and the members
	allow  []pattern
}

// NewSet checks the settings. It dials nothing.
func NewSet(config Config) (*Set, error) {
	s := &Set{config: config}
	options := aimx.Options{Timeout: config.Timeout, Dial: config.Dial, SlowHistory: config.SlowHistory}
	if err := s.know(); err != nil {
		return nil, err
	}
	if s.pinned != nil {
		options.Token, options.TokenFor = config.Token, *s.pinned
	}
	if config.Recordings != "" {
		options.Recordings = s
	}
	for _, text := range config.Allow {
		p, err := parsePattern(text)
		if err != nil {
			return nil, err
		}
		s.allow = append(s.allow, p)
	}
	s.pool = aimx.NewPool(options)
	return s, nil
}

// Close ends every connection and releases every serial port.
func (s *Set) Close() { s.pool.Close() }

// Pinned returns the default instance, if there is one.
func (s *Set) Pinned() (aimx.Endpoint, bool) {
	if s.pinned == nil {
		return aimx.Endpoint{}, false
	}
	return *s.pinned, true
}

// Client returns the client of an endpoint that the program itself has chosen.
func (s *Set) Client(text string) (aimx.Client, error) {
	endpoint, err := s.parse(text)
	return s.pool.Client(endpoint), err
}

// Target is the param by which an op names its instance. Params embed it.
type Target struct {
	Endpoint string `json:"endpoint,omitempty" alias:"socket_path" shared:"true" doc:"A fleet member's name, unix://PATH, tcp://HOST:PORT, ws://HOST:PORT/ws, serial://DEVICE?baud=N&heap=10KiB or file://RECORDING; by default the call's, else the pinned instance."`
}

// Instance returns the endpoint as it was given.
func (t Target) Instance() string { return t.Endpoint }

// Targeted is params that embed a [Target].
type Targeted interface{ Instance() string }

// Named is the param by which an op names one record. Params embed it.
type Named struct {
	RecordName string `json:"record_name" alias:"record_key,key,name,record" doc:"The record's key."`
}

// Matching is the param by which an op narrows the records that it looks at. Params embed it.
type Matching struct {
	RecordKey string `json:"record_key,omitempty" alias:"record_name,key" doc:"Only records whose key or type name contains this text, or whose key matches it as a pattern such as sensor.*."`
}

// Reading makes an op's Run from a function that needs the instance. The errors of aimx are
// reworded on the way out.
func Reading[P Targeted, R any](s *Set, do func(*pipeline.Call, aimx.Client, P) (R, error)) func(*pipeline.Call, P) (R, error) {
	return reaching(s, false, do)
}

// Writing is like [Reading], but never picks an instance by discovery.
func Writing[P Targeted, R any](s *Set, do func(*pipeline.Call, aimx.Client, P) (R, error)) func(*pipeline.Call, P) (R, error) {
	return reaching(s, true, do)
}

// Sending makes an op's Send from the function that its Run was made from, and the method of the
// client that sends that function's first request ahead.
func Sending[P Targeted, R any](s *Set, send func(aimx.Client, P) (aimx.Client, bool), do func(*pipeline.Call, aimx.Client, P) (R, error)) func(*pipeline.Call, P) func() (R, error) {
	return func(c *pipeline.Call, p P) func() (R, error) {
		endpoint, err := s.choose(c, p.Instance(), false)
		if err != nil || s.stillSilent(c, endpoint) != nil {
			return nil // Run reports it, in its turn
		}
		client, ok := send(s.pool.Client(endpoint), p)
		if !ok {
			return nil
		}
		return func() (R, error) { return use(s, c, client, p, do) }
	}
}

func reaching[P Targeted, R any](s *Set, write bool, do func(*pipeline.Call, aimx.Client, P) (R, error)) func(*pipeline.Call, P) (R, error) {
	return func(c *pipeline.Call, p P) (none R, err error) {
		endpoint, err := s.choose(c, p.Instance(), write)
		if err != nil {
			return none, err
		}
		if err := s.stillSilent(c, endpoint); err != nil {
			return none, err
		}
		return use(s, c, s.pool.Client(endpoint), p, do)
	}
}

// silent holds the instances that a call has waited for in vain.
type silent struct {
	mu     sync.Mutex
	places []aimx.Endpoint
}

// silentIn has a second list for a rollback, which comes after the steps and tries each instance once more.
func silentIn(c *pipeline.Call) *silent {
	type inSteps bool
	return pipeline.Scoped(c, inSteps(c.Step() > 0), func() *silent { return new(silent) })
}

func (s *silent) add(endpoint aimx.Endpoint) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.places, endpoint.Place()) {
		s.places = append(s.places, endpoint.Place())
	}
}

func (s *silent) has(endpoint aimx.Endpoint) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.places, endpoint.Place())
}

// stillSilent keeps a hung instance from using up the time of the others.
func (s *Set) stillSilent(c *pipeline.Call, endpoint aimx.Endpoint) error {
	if !silentIn(c).has(endpoint) {
		return nil
	}
	return s.Reword(endpoint, pipeline.Errorf(pipeline.Timeout, "not asked again, since it gave no reply earlier in this call").
		WithHint("the instance may be hung or busy; check it, or allow more with --timeout"))
}

func use[P, R any](s *Set, c *pipeline.Call, client aimx.Client, p P, do func(*pipeline.Call, aimx.Client, P) (R, error)) (R, error) {
	result, err := do(c, client.Noting(c), p)
	if err == nil {
		return result, nil
	}
	worded := s.Reword(client.Endpoint(), err)
	if errors.Is(err, fault.ErrSilent) {
		silentIn(c).add(client.Endpoint())
	}
	return result, worded
}

// Check refuses an endpoint that cannot be used, without any I/O.
func Check[P Targeted](s *Set) func(P) error {
	return func(p P) error {
		if p.Instance() == "" || s.config.Fixed {
			return nil
		}
		_, err := s.admit(p.Instance())
		return err
	}
}

func (s *Set) choose(c *pipeline.Call, given string, write bool) (aimx.Endpoint, error) {
	given = cmp.Or(given, c.Endpoint())
	switch {
	case given != "" && s.config.Fixed:
		c.Note("the endpoint was ignored: this server chooses the instance")
	case given != "":
		endpoint, err := s.admit(given)
		if err != nil {
			return endpoint, err
		}
		return endpoint, s.confine(c, endpoint)
	}
	if s.pinned != nil {
		return *s.pinned, nil
	}
	return s.onlyInstance(c, write)
}

// admit denies by default what reaches beyond this machine's sockets.
func (s *Set) admit(text string) (aimx.Endpoint, error) {
	endpoint, err := s.parse(text)
	if err != nil {
		return endpoint, err
	}
	// Calling a mailbox a ring would take its messages, so only whoever starts the server may say what a buffer is.
	stated := endpoint.Latest != "" || endpoint.Rings != ""
	if known, ok := s.knownAt(endpoint); ok {
		endpoint.Heap, endpoint.RX = cmp.Or(known.Endpoint.Heap, endpoint.Heap), cmp.Or(known.Endpoint.RX, endpoint.RX)
		endpoint.Latest, endpoint.Rings = known.Endpoint.Latest, known.Endpoint.Rings
		return endpoint, nil
	}
	if stated {
		return endpoint, pipeline.Errorf(pipeline.NotAllowed, "only the pinned endpoint and the fleet may name its buffers with latest and rings").
			WithHint("leave them out, or start aimpipe with --connect %s", strconv.Quote(endpoint.String()))
	}
	if endpoint.Scheme == aimx.Unix || endpoint.Scheme == aimx.File {
		return endpoint, nil
	}
	for _, p := range s.allow {
		if p.matches(endpoint) {
			return endpoint, nil
		}
	}
	return endpoint, pipeline.Errorf(pipeline.NotAllowed, "the endpoint %s is not allowed", endpoint).
		WithHint("start aimpipe with --allow-endpoint %s, or pin it with --connect", strconv.Quote(endpoint.Place().String()))
}

// Name returns an endpoint as a caller may see it.
func (s *Set) Name(endpoint aimx.Endpoint) string {
	if s.config.Private {
		return "(private)"
	}
	return endpoint.String()
}

// Reword turns an error of aimx into one of the pipeline, and leaves any other as it is.
func (s *Set) Reword(endpoint aimx.Endpoint, err error) error {
	if !aimx.Is(err, aimx.Unreachable) && !aimx.Is(err, aimx.Timeout) || s.config.Private {
		return translate(err)
	}
	worded, _ := errors.AsType[*pipeline.Error](translate(err))
	worded.Message = endpoint.String() + ": " + worded.Message
	return worded
}

func translate(err error) error {
	e, ok := errors.AsType[*aimx.Error](err)
	if !ok {
		return err
	}
	worded := *e // the client may share it between calls
	if e.Code == aimx.NotFound && e.Known != nil {
		worded.Hint = pipeline.Suggest(e.Key, e.Known, "records")
	}
	if e.Code == aimx.NotFound && aimx.IsPattern(e.Key) && slices.ContainsFunc(e.Known, func(key string) bool { return aimx.Matches(e.Key, key) }) {
		worded.Hint = "this op takes one key; snapshot gives the values of all that match a pattern"
	}
	return &worded
}
