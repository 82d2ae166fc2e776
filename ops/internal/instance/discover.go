package instance

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"aimpipe/aimx"
	"aimpipe/pipeline"
)

// greetingWait bounds the wait for a socket that was only found, and may belong to another program.
// Once it has greeted us it is an instance, and gets the usual time to list its records.
const greetingWait = 2 * time.Second

// Found is an instance that has answered, or the pinned serial port, which is never opened to look.
type Found struct {
	Endpoint aimx.Endpoint
	Info     *aimx.Info // nil for a serial port
	Records  int
}

// Sockets returns the endpoints that discovery tries, the pinned one first.
func (s *Set) Sockets() []aimx.Endpoint {
	if s.pinned == nil {
		return aimx.Sockets(s.config.DiscoverDirs)
	}
	endpoints := []aimx.Endpoint{*s.pinned}
	if s.config.Fixed {
		return endpoints
	}
	pinnedFile, _ := os.Stat(s.pinned.Address) // nil matches nothing
	return append(endpoints, slices.DeleteFunc(aimx.Sockets(s.config.DiscoverDirs), func(e aimx.Endpoint) bool {
		file, _ := os.Stat(e.Address)
		return os.SameFile(file, pinnedFile)
	})...)
}

// Discover probes the sockets together. silent names those that did not answer, with the reason.
func (s *Set) Discover(ctx context.Context) (found []Found, silent []string) {
	endpoints := s.Sockets()
	found = make([]Found, len(endpoints))
	failures := make([]error, len(endpoints))
	var probes sync.WaitGroup
	for i, endpoint := range endpoints {
		if found[i].Endpoint = endpoint; endpoint.Scheme == aimx.Serial {
			continue
		}
		probes.Go(func() { failures[i] = s.probe(ctx, &found[i]) })
	}
	probes.Wait()
	answered := found[:0]
	for i, err := range failures {
		if err == nil {
			answered = append(answered, found[i])
			continue
		}
		reason := "no reply" // a context has ended
		if cause, ok := errors.AsType[*aimx.Error](err); ok {
			reason = cause.Message
		}
		silent = append(silent, s.Name(endpoints[i])+" ("+reason+")")
	}
	return answered, silent
}

func (s *Set) probe(ctx context.Context, f *Found) (err error) {
	client := s.pool.Client(f.Endpoint)
	if s.pinned == nil || f.Endpoint != *s.pinned {
		greeting, cancel := context.WithTimeout(ctx, greetingWait)
		defer cancel()
		if err := client.Connect(greeting); err != nil {
			return err
		}
	}
	f.Info = new(aimx.Info)
	*f.Info, f.Records, err = client.Info(ctx)
	return err
}

type discoveryKey struct{}

// onlyInstance stands in for a missing endpoint. The steps of a call share one discovery.
func (s *Set) onlyInstance(c *pipeline.Call, write bool) (aimx.Endpoint, error) {
	found, silent := pipeline.Scoped(c, discoveryKey{}, func() func() ([]Found, []string) {
		return sync.OnceValues(func() ([]Found, []string) { return s.Discover(c) })
	})()
	if err := c.Err(); err != nil {
		return aimx.Endpoint{}, pipeline.Errorf(pipeline.Timeout, "the call ended during discovery")
	}
	names := make([]string, len(found))
	for i, f := range found {
		names[i] = s.Name(f.Endpoint)
	}
	const fix = "give an endpoint, or start aimpipe with --connect"
	switch {
	case len(found) == 1 && !write:
		c.Note("used %s, the only instance found", names[0])
		return found[0].Endpoint, nil
	case s.config.Fixed:
		return aimx.Endpoint{}, pipeline.Errorf(pipeline.Unreachable, "no instance is pinned, and %d were found", len(found)).
			WithHint("the server must be started with --connect")
	case len(found) > 0:
		return aimx.Endpoint{}, pipeline.Errorf(pipeline.Invalid, "no endpoint is given; the instances are %s", List(names)).WithHint(fix)
	}
	err := pipeline.Errorf(pipeline.Unreachable, "no endpoint is given, and no instance was found in %s", List(s.config.DiscoverDirs)).WithHint(fix)
	if len(silent) > 0 {
		err.Message += "; no answer from " + List(silent)
	}
	return aimx.Endpoint{}, err
}

// List joins endpoints for a message. It cuts none of them short, since they are meant to be copied.
func List(names []string) string {
	const most = 8
	if len(names) > most {
		names = append(names[:most:most], "and others")
	}
	return strings.Join(names, ", ")
}
