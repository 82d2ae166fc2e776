package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/source"
	"aimpipe/internal/timespec"
)

// An Instance is a running AimDB or a recording of one, as one step sees it. Nothing is dialled or
// opened before it is needed. Its Client is safe for concurrent use, and the source of its past is not.
type Instance struct {
	Member
	// Client reads and changes the instance's state. That of a recording answers as of the recording's end, and refuses writes.
	Client aimx.Client

	scope    *Scope
	ownScope bool
	notes    fault.Noter
	// persistence is the history of a running instance.
	persistence source.Lazy

	opening   sync.Once
	recording *source.Recording
	// historyFile is set in place of recording if that is what file:// names.
	historyFile  *source.HistoryFile
	recordingErr error
	release      func()
}

// Open returns the instance at an endpoint that the program itself has chosen. The caller must close it.
func (f *Fleet) Open(endpoint aimx.Endpoint, notes fault.Noter) *Instance {
	instance := f.NewScope().open(endpoint, notes)
	instance.ownScope = true
	return instance
}

// MemberAt returns what the settings say of the instance at an endpoint, which may be nothing.
func (f *Fleet) MemberAt(endpoint aimx.Endpoint) Member {
	member, _ := f.memberAt(endpoint)
	member.Endpoint = endpoint
	return member
}

// open is like [Fleet.Open], for an instance that shares the scope's recordings.
func (s *Scope) open(endpoint aimx.Endpoint, notes fault.Noter) *Instance {
	in := &Instance{Member: s.fleet.MemberAt(endpoint), scope: s, notes: notes}
	in.persistence.Open = in.openPersistence
	if in.IsRecording() {
		in.Client = aimx.NewStandInClient(endpoint, &stateAtEnd{instance: in})
	} else {
		in.Client = s.fleet.pool.Client(endpoint).Noting(notes)
	}
	return in
}

// Close lets go of the recording, and of what the source of the past holds.
func (in *Instance) Close() {
	in.persistence.Close()
	if in.release != nil {
		in.release()
	}
	if in.ownScope {
		in.scope.Close()
	}
}

// IsRecording reports whether the endpoint is a recording or a history file, and no running instance.
func (in *Instance) IsRecording() bool { return in.Endpoint.Scheme == aimx.File }

// Recording returns the recording that the instance is or has, and nil if it has none or is a history file.
func (in *Instance) Recording(ctx context.Context) (*source.Recording, error) {
	in.opening.Do(func() { in.recordingErr = in.openRecording(ctx) })
	return in.recording, in.recordingErr
}

// Past returns the source of the instance's earlier values: its recording, its persistence, or
// the first with the second to fill its gaps.
func (in *Instance) Past(ctx context.Context) (source.Source, error) {
	recording, err := in.Recording(ctx)
	if err != nil {
		return nil, err
	}
	if in.historyFile != nil {
		return in.historyFile, nil
	}
	if in.IsRecording() {
		return recording, nil
	}
	if recording == nil {
		return &in.persistence, nil
	}
	return source.Fallback(recording, &in.persistence, in.notes), nil
}

// Calendar is [Fleet.Calendar] of the instance's fleet.
func (in *Instance) Calendar(zone string) (*timespec.Calendar, error) {
	return in.scope.fleet.Calendar(zone)
}

// Now returns the time from which an age counts back, to the millisecond. On a recording that is its end.
func (in *Instance) Now(ctx context.Context) time.Time {
	// If the recording cannot be opened, the read that follows says why.
	if recording, _ := in.Recording(ctx); recording != nil {
		return recording.Now()
	}
	if in.historyFile != nil && !in.historyFile.End().IsZero() {
		return in.historyFile.End()
	}
	return time.Now().Truncate(time.Millisecond)
}

// Explain adds to an error of the instance what the user needs: the endpoint if it is down, and the
// nearest keys if a record is unknown. If the instance was silent, the scope will not ask it again.
func (in *Instance) Explain(err error) error {
	original, ok := errors.AsType[*fault.Error](err)
	if !ok {
		return err
	}
	if errors.Is(err, fault.ErrSilent) {
		in.scope.silent.Store(in.Endpoint.Place(), true)
	}
	explained := *original // the client may share the error between calls
	if fault.IsDown(err) && !in.scope.fleet.config.HideEndpoints {
		explained.Message = in.Endpoint.String() + ": " + explained.Message
	}
	if explained.Code == fault.CodeNotFound && explained.Known != nil {
		explained.Hint = hintForUnknown(explained.Key, explained.Known)
	}
	return &explained
}

func hintForUnknown(key string, known []string) string {
	if aimx.IsPattern(key) && slices.ContainsFunc(known, func(other string) bool { return aimx.Matches(key, other) }) {
		return "this op takes one key; snapshot gives the values of all that match a pattern"
	}
	return fault.Suggest(key, known, "records")
}

// stateAtEnd answers the client of a recording. It reads the state on first use, since the ops on series never need it.
type stateAtEnd struct {
	instance *Instance
	reading  sync.Once
	state    aimx.StandIn
	err      error
}

func (s *stateAtEnd) read(ctx context.Context) error {
	s.reading.Do(func() { s.state, s.err = s.instance.readStateAtEnd(ctx) })
	return s.err
}

func (in *Instance) readStateAtEnd(ctx context.Context) (aimx.StandIn, error) {
	recording, err := in.Recording(ctx)
	if err != nil {
		return nil, err
	}
	if in.historyFile != nil {
		return in.historyFile, nil
	}
	state, err := recording.StateAt(ctx, time.Time{})
	if err != nil {
		return nil, err
	}
	for _, e := range state.Gaps {
		in.notes.AddNote(fault.Caveat("the recording ends in a gap %s", e.Gap))
	}
	return state, nil
}

func (s *stateAtEnd) Get(ctx context.Context, key string) (json.RawMessage, error) {
	if err := s.read(ctx); err != nil {
		return nil, err
	}
	return s.state.Get(ctx, key)
}

func (s *stateAtEnd) Reply(ctx context.Context, method string) (json.RawMessage, error) {
	if err := s.read(ctx); err != nil {
		return nil, err
	}
	return s.state.Reply(ctx, method)
}

func (s *stateAtEnd) IsBoard(ctx context.Context) bool {
	return s.read(ctx) == nil && s.state.IsBoard(ctx)
}
