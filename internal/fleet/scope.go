package fleet

import (
	"context"
	"sync"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
)

// A Scope holds what the steps of one call share: one discovery, the open recordings, and the
// instances that have been waited for in vain. It is safe for concurrent use.
type Scope struct {
	fleet      *Fleet
	recordings recordings
	// silent has the places of the instances that gave no reply.
	silent sync.Map

	discovery  sync.Once
	discovered []Probe
}

// NewScope starts a call. The caller must close the scope, after the instances that it has given.
func (f *Fleet) NewScope() *Scope { return &Scope{fleet: f} }

// Close closes the recordings.
func (s *Scope) Close() { s.recordings.close() }

// A Choice is what a step says about the instance that it wants.
type Choice struct {
	// Endpoint is an endpoint or a member's name. If it is empty, the step gets the pinned instance,
	// or else the only one that discovery finds.
	Endpoint string
	// ForWrite rules out an instance that was only found.
	ForWrite bool
	// TakesTag is set if the step could read several members by a tag, which a refusal then suggests.
	TakesTag bool
	// Workspace is set for a remote caller, who may name a recording only there and in the folder of recordings.
	Workspace func() (string, error)
}

// Resolve returns the instance that a step wants, if it may have it. The caller must close the instance.
func (s *Scope) Resolve(ctx context.Context, choice Choice, notes fault.Noter) (*Instance, error) {
	endpoint, err := s.choose(ctx, choice, notes)
	if err != nil {
		return nil, err
	}
	instance := s.open(endpoint, notes)
	// A hung instance must not use up the time that the call has for the others.
	if _, silent := s.silent.Load(endpoint.Place()); silent {
		return nil, instance.Explain(fault.New(fault.CodeTimeout, "not asked again, since it gave no reply earlier in this call").
			WithHint("the instance may be hung or busy; check it, or allow more with --timeout"))
	}
	return instance, nil
}

func (s *Scope) choose(ctx context.Context, choice Choice, notes fault.Noter) (aimx.Endpoint, error) {
	f := s.fleet
	if choice.Endpoint != "" && !f.config.IgnoreEndpoints {
		endpoint, err := f.admit(choice.Endpoint)
		if err != nil {
			return endpoint, err
		}
		return endpoint, f.confine(endpoint, choice.Workspace)
	}
	if choice.Endpoint != "" {
		notes.AddNote(fault.Caveat("the endpoint was ignored: this server chooses the instance"))
	}
	if f.pinned != nil {
		return *f.pinned, nil
	}
	return s.onlyInstance(ctx, choice, notes)
}
