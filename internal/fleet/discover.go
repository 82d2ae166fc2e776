package fleet

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
)

// greetingWait bounds the wait for a socket that was only found, and may belong to another program.
// Once it has greeted us it is an instance, and gets the usual time to list its records.
const greetingWait = 2 * time.Second

// A Probe is what discovery has learnt of an instance.
type Probe struct {
	Member
	// Required is set if the settings name the instance.
	Required bool
	// Info is nil if there is a Failure. It is also nil for a serial port, since opening one can reset a board.
	Info    *aimx.Info
	Records int
	Failure string
}

// Discover probes the instances side by side: the members that have a tag, or with no tag the
// pinned instance, every member and the sockets in the discovery folders. It also returns those that failed.
func (s *Scope) Discover(ctx context.Context, tag string) ([]Probe, error) {
	probes, err := s.fleet.candidates(tag)
	var running sync.WaitGroup
	for i := range probes {
		if probes[i].Endpoint.Scheme != aimx.Serial {
			running.Go(func() { s.probe(ctx, &probes[i]) })
		}
	}
	running.Wait()
	return probes, err
}

// candidates returns the instances that the settings name, and then the sockets that are none of those.
func (f *Fleet) candidates(tag string) ([]Probe, error) {
	members, err := f.Tagged(tag)
	var probes []Probe
	var sockets []os.FileInfo
	for _, m := range members {
		probes = append(probes, Probe{Member: m, Required: true})
		if socket, err := os.Stat(m.Endpoint.Address); err == nil {
			sockets = append(sockets, socket)
		}
	}
	if tag != "" || f.config.IgnoreEndpoints && f.pinned != nil {
		return probes, err
	}
	for _, endpoint := range aimx.Sockets(f.config.DiscoverDirs) {
		socket, _ := os.Stat(endpoint.Address) // one that has gone is the same as no other
		if !slices.ContainsFunc(sockets, func(named os.FileInfo) bool { return os.SameFile(socket, named) }) {
			probes = append(probes, Probe{Member: Member{Endpoint: endpoint}})
		}
	}
	return probes, nil
}

func (s *Scope) probe(ctx context.Context, p *Probe) {
	instance := s.open(p.Endpoint, new(fault.NoteList))
	defer instance.Close()
	info, records, err := greet(ctx, instance.Client, p.Required)
	if err == nil {
		p.Info, p.Records = &info, records
		return
	}
	if errors.Is(err, fault.ErrSilent) {
		s.silent.Store(p.Endpoint.Place(), true)
	}
	p.Failure = "no reply" // a context has ended
	if cause, ok := errors.AsType[*fault.Error](err); ok {
		p.Failure = cause.Message
	}
}

func greet(ctx context.Context, client aimx.Client, isInstance bool) (info aimx.Info, records int, err error) {
	if !isInstance {
		greeting, cancel := context.WithTimeout(ctx, greetingWait)
		defer cancel()
		if err := client.Ping(greeting); err != nil {
			return info, 0, err
		}
	}
	return client.Info(ctx)
}

// Answering returns the instances that did not fail.
func Answering(probes []Probe) []Probe {
	return slices.DeleteFunc(slices.Clone(probes), func(p Probe) bool { return p.Failure != "" })
}

// Failures names the instances that failed, each with its reason. It is empty if none did.
func (f *Fleet) Failures(probes []Probe) string {
	var failures []string
	for _, p := range probes {
		if p.Failure != "" {
			failures = append(failures, f.nameOf(p.Member)+" ("+p.Failure+")")
		}
	}
	return joinWhole(failures)
}

func (f *Fleet) nameOf(m Member) string { return cmp.Or(m.Name, f.Name(m.Endpoint)) }

// NoneFound is the error for a discovery in which no instance answered.
func (f *Fleet) NoneFound(probes []Probe) *fault.Error {
	err := fault.New(fault.CodeUnreachable, "no instance was found in %s", cmp.Or(joinWhole(f.config.DiscoverDirs), "any folder"))
	if failures := f.Failures(probes); failures != "" {
		err.Message += "; no answer from " + failures
	}
	return err.WithHint("name the instance with --connect, or its folder with --discover-dir")
}

// onlyInstance chooses for a step that names no endpoint when none is pinned.
func (s *Scope) onlyInstance(ctx context.Context, choice Choice, notes fault.Noter) (aimx.Endpoint, error) {
	f := s.fleet
	if names := f.memberNames(); len(names) > 1 {
		fix := "give one's name as the endpoint, or use each over discover_instances"
		if choice.TakesTag {
			fix = `give tag:"*" for all of them, or one's name as the endpoint`
		}
		// If only one of them answered, it would stand in for all.
		return aimx.Endpoint{}, fault.Invalid("no endpoint is given; the members are %s", joinWhole(names)).
			WithHint("%s", fix)
	}
	s.discovery.Do(func() { s.discovered, _ = s.Discover(ctx, "") }) // only a tag can be wrong
	if ctx.Err() != nil {
		return aimx.Endpoint{}, fault.New(fault.CodeTimeout, "the call ended during discovery")
	}
	found := Answering(s.discovered)
	var names []string
	for _, p := range found {
		names = append(names, f.nameOf(p.Member))
	}
	const fix = "give an endpoint, or start aimpipe with --connect"
	switch {
	case len(found) == 1 && !choice.ForWrite:
		notes.AddNote(fault.Routine("used %s, the only instance found", names[0]))
		return found[0].Endpoint, nil
	case f.config.IgnoreEndpoints:
		return aimx.Endpoint{}, fault.New(fault.CodeUnreachable, "no instance is pinned, and %d were found", len(found)).
			WithHint("the server must be started with --connect")
	case len(found) > 0:
		return aimx.Endpoint{}, fault.Invalid("no endpoint is given; the instances are %s", joinWhole(names)).WithHint(fix)
	}
	err := f.NoneFound(s.discovered).WithHint(fix)
	err.Message = "no endpoint is given, and " + err.Message
	return aimx.Endpoint{}, err
}

// joinWhole joins endpoints for a message. It cuts none of them short, since they are meant to be copied.
func joinWhole(names []string) string {
	const most = 8
	if len(names) > most {
		names = append(names[:most:most], "and others")
	}
	return strings.Join(names, ", ")
}
