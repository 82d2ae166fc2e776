package instance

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
	"aimpipe/pipeline"
)

// greetingWait bounds the wait for a socket that was only found, and may belong to another program.
// Once it has greeted us it is an instance, and gets the usual time to list its records.
const greetingWait = 2 * time.Second

// Found is what discovery has learnt of an instance.
type Found struct {
	Known
	// Required is set if the settings name it.
	Required bool
	// Info is nil for a serial port, which is never opened to look, and if there is a Failure.
	Info    *aimx.Info
	Records int
	Failure string
}

// candidates returns the instances that the settings name, and then the other sockets.
func (s *Set) candidates(tag string) ([]Found, error) {
	known, err := s.Tagged(tag)
	var all []Found
	var files []os.FileInfo
	for _, k := range known {
		file, _ := os.Stat(k.Endpoint.Address) // nil matches nothing
		all, files = append(all, Found{Known: k, Required: true}), append(files, file)
	}
	if tag != "" || s.config.Fixed && s.pinned != nil {
		return all, err
	}
	for _, socket := range aimx.Sockets(s.config.DiscoverDirs) {
		file, _ := os.Stat(socket.Address)
		if !slices.ContainsFunc(files, func(other os.FileInfo) bool { return os.SameFile(file, other) }) {
			all = append(all, Found{Known: Known{Endpoint: socket}})
		}
	}
	return all, nil
}

// Survey probes every instance, or the members that have a tag, side by side. It also returns those that failed.
func (s *Set) Survey(c *pipeline.Call, tag string) ([]Found, error) {
	all, err := s.candidates(tag)
	var probes sync.WaitGroup
	for i := range all {
		if all[i].Endpoint.Scheme != aimx.Serial {
			probes.Go(func() { s.probe(c, &all[i]) })
		}
	}
	probes.Wait()
	return all, err
}

// Discover returns the instances that answer. silent names the others, with the reason.
func (s *Set) Discover(c *pipeline.Call) (found []Found, silent []string) {
	all, _ := s.Survey(c, "") // only a tag can be wrong
	silent = s.Silent(all)
	return slices.DeleteFunc(all, func(f Found) bool { return f.Failure != "" }), silent
}

// Silent names the instances that failed, with the reason.
func (s *Set) Silent(all []Found) (silent []string) {
	for _, f := range all {
		if f.Failure != "" {
			silent = append(silent, s.label(f)+" ("+f.Failure+")")
		}
	}
	return silent
}

func (s *Set) label(f Found) string { return cmp.Or(f.Name, s.Name(f.Endpoint)) }

func (s *Set) probe(c *pipeline.Call, f *Found) {
	info, records, err := s.greet(c, *f)
	if err == nil {
		f.Info, f.Records = &info, records
		return
	}
	if errors.Is(err, fault.ErrSilent) {
		silentIn(c).add(f.Endpoint)
	}
	f.Failure = "no reply" // a context has ended
	if cause, ok := errors.AsType[*aimx.Error](err); ok {
		f.Failure = cause.Message
	}
}

func (s *Set) greet(ctx context.Context, f Found) (info aimx.Info, records int, err error) {
	client := s.pool.Client(f.Endpoint)
	if !f.Required {
		greeting, cancel := context.WithTimeout(ctx, greetingWait)
		defer cancel()
		if err := client.Connect(greeting); err != nil {
			return info, 0, err
		}
	}
	return client.Info(ctx)
}

// NoneFound is the error for when no instance answered, and these were silent.
func (s *Set) NoneFound(silent []string) *pipeline.Error {
	err := pipeline.Errorf(pipeline.Unreachable, "no instance was found in %s", cmp.Or(List(s.config.DiscoverDirs), "any folder"))
	if len(silent) > 0 {
		err.Message += "; no answer from " + List(silent)
	}
	return err.WithHint("name the instance with --connect, or its folder with --discover-dir")
}

type discoveryKey struct{}

// onlyInstance stands in for a missing endpoint. The steps of a call share one discovery.
func (s *Set) onlyInstance(c *pipeline.Call, write bool) (aimx.Endpoint, error) {
	if members := s.config.Fleet.Instances; len(members) > 1 {
		// The only one that answers would stand in for all.
		return aimx.Endpoint{}, pipeline.Errorf(pipeline.Invalid, "no endpoint is given; the members are %s", List(s.memberNames())).
			WithHint("give one's name as the endpoint, or use each over discover_instances")
	}
	found, silent := pipeline.Scoped(c, discoveryKey{}, func() func() ([]Found, []string) {
		return sync.OnceValues(func() ([]Found, []string) { return s.Discover(c) })
	})()
	if err := c.Err(); err != nil {
		return aimx.Endpoint{}, pipeline.Errorf(pipeline.Timeout, "the call ended during discovery")
	}
	names := make([]string, len(found))
	for i, f := range found {
		names[i] = s.label(f)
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
	err := s.NoneFound(silent).WithHint(fix)
	err.Message = "no endpoint is given, and " + err.Message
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
