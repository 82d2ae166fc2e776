// Package instance joins the ops to the fleet. It has the params by which an op names an instance
// and its records, and it hands the op that instance.
package instance

import (
	"cmp"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fleet"
	"aimpipe/pipeline"
)

// RingWait is how long a read waits for the next value of a ring that cannot be peeked.
const RingWait = 3 * time.Second

// Set is the instances that ops can reach.
type Set struct {
	*fleet.Fleet
	// Workspace returns the folder in which a remote caller may name a recording.
	Workspace func(*pipeline.Call) (string, error)
}

// Target is the param by which an op names its instance. Params embed it.
type Target struct {
	Endpoint string `json:"endpoint,omitempty" alias:"socket_path" shared:"true" doc:"A fleet member's name, unix://PATH, tcp://HOST:PORT, ws://HOST:PORT/ws, serial://DEVICE?baud=N or file://RECORDING; by default the call's, else the pinned instance."`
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

// Check refuses an endpoint that cannot be used, without any I/O.
func Check[P Targeted](s *Set) func(P) error {
	return func(p P) error { return s.Check(p.Instance()) }
}

// Scope returns what the steps of the call share. A rollback comes after the steps and has a scope
// of its own, so that it tries once more an instance that was silent.
func (s *Set) Scope(c *pipeline.Call) *fleet.Scope {
	type inSteps bool
	return pipeline.Scoped(c, inSteps(c.Step() > 0), s.NewScope)
}

// Open returns the instance that a step reads. The caller must close it, and pass its errors through [fleet.Instance.Explain].
func (s *Set) Open(c *pipeline.Call, target Targeted) (*fleet.Instance, error) {
	return s.resolve(c, target, false)
}

func (s *Set) resolve(c *pipeline.Call, target Targeted, forWrite bool) (*fleet.Instance, error) {
	choice := fleet.Choice{Endpoint: cmp.Or(target.Instance(), c.Endpoint()), ForWrite: forWrite}
	_, choice.TakesTag = target.(interface{ takesTag() })
	if c.Caller().Remote {
		choice.Workspace = func() (string, error) { return s.Workspace(c) }
	}
	return s.Scope(c).Resolve(c, choice, c)
}

// Opening makes an op's Run from a function that reads an instance's state or its values over time.
func Opening[P Targeted, R any](s *Set, do func(*pipeline.Call, *fleet.Instance, P) (R, error)) func(*pipeline.Call, P) (R, error) {
	return run(s, false, do)
}

// Reading is like [Opening], for a function that needs only the instance's client.
func Reading[P Targeted, R any](s *Set, do func(*pipeline.Call, aimx.Client, P) (R, error)) func(*pipeline.Call, P) (R, error) {
	return run(s, false, withClient(do))
}

// Writing is like [Reading], but never picks an instance by discovery.
func Writing[P Targeted, R any](s *Set, do func(*pipeline.Call, aimx.Client, P) (R, error)) func(*pipeline.Call, P) (R, error) {
	return run(s, true, withClient(do))
}

// withClient turns a function that needs only a client into one that takes an instance.
func withClient[P, R any](do func(*pipeline.Call, aimx.Client, P) (R, error)) func(*pipeline.Call, *fleet.Instance, P) (R, error) {
	return func(c *pipeline.Call, in *fleet.Instance, p P) (R, error) { return do(c, in.Client, p) }
}

// Sending makes an op's Send from the function that its Run was made from, and the method of the
// client that sends that function's first request ahead.
func Sending[P Targeted, R any](s *Set, send func(aimx.Client, P) (aimx.Client, bool), do func(*pipeline.Call, *fleet.Instance, P) (R, error)) func(*pipeline.Call, P) func() (R, error) {
	return func(c *pipeline.Call, p P) func() (R, error) {
		in, err := s.Open(c, p)
		if err != nil || in.IsRecording() {
			return nil // Run does the work, or reports the error, in its turn
		}
		client, sent := send(in.Client, p)
		if !sent {
			return nil // the instance has opened nothing yet
		}
		in.Client = client
		return func() (R, error) { return use(c, in, p, do) }
	}
}

func run[P Targeted, R any](s *Set, forWrite bool, do func(*pipeline.Call, *fleet.Instance, P) (R, error)) func(*pipeline.Call, P) (R, error) {
	return func(c *pipeline.Call, p P) (result R, err error) {
		in, err := s.resolve(c, p, forWrite)
		if err != nil {
			return result, err
		}
		return use(c, in, p, do)
	}
}

func use[P, R any](c *pipeline.Call, in *fleet.Instance, p P, do func(*pipeline.Call, *fleet.Instance, P) (R, error)) (R, error) {
	defer in.Close()
	result, err := do(c, in, p)
	return result, in.Explain(err)
}
