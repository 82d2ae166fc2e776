package recording

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
)

// origin is where a file was recorded. It is empty for another tool's file.
type origin struct {
	// host is the machine that the recorder ran on. Older files do not name it.
	host, endpoint string
	// folder is the id of the recorder's folder, and member the instance's name in its fleet, if there was one.
	folder, member string
}

func (f *file) origin() origin {
	return origin{f.about[aboutHost], f.about[aboutEndpoint], f.about[aboutFolder], f.about[aboutMember]}
}

func (o origin) String() string {
	if o.endpoint == "" {
		return "an unknown source by another tool"
	}
	words := fmt.Sprintf("%.200q", o.endpoint)
	if o.member != "" {
		words = fmt.Sprintf("the member %.200q at %s", o.member, words)
	}
	if o.host != "" {
		words += fmt.Sprintf(" on %.200q", o.host)
	}
	return words
}

// IsOurs reports whether aimpipe has written the newest file.
func (r *Recording) IsOurs() bool { return r.newestFile().about != nil }

// Endpoints returns those that the files were recorded from. Another tool's files name none.
func (r *Recording) Endpoints() (endpoints []string) {
	for _, f := range r.files {
		if endpoint := f.origin().endpoint; endpoint != "" {
			endpoints = append(endpoints, endpoint)
		}
	}
	slices.Sort(endpoints)
	return slices.Compact(endpoints)
}

// Of returns a view of the files that were recorded from an endpoint, or under a member's name if one is
// given. It is nil if there are none, and needs no closing. other words where the newest of the rest is from.
func (r *Recording) Of(endpoint, member string) (own *Recording, other string) {
	view := *r
	view.files = nil
	for _, f := range r.files {
		if from := f.origin(); from.endpoint == endpoint || member != "" && from.member == member {
			view.files = append(view.files, f)
		} else {
			other = from.String()
		}
	}
	if view.files == nil {
		return nil, other
	}
	return &view, other
}

// noteOtherOrigin tells of a file that is taken for the same instance as the newest, although the two do not prove it.
func (r *Recording) noteOtherOrigin(f *file) {
	own, newest := f.origin(), r.files[len(r.files)-1].origin()
	const start = "the files are read as one instance; if they are of several sites, give each a folder of its own: "
	switch {
	case own.member != "" && own.member == newest.member:
	case own.endpoint != newest.endpoint:
		r.note(start+"some are from %s, and some from %s", own, newest)
	case own.folder != newest.folder || own.member != newest.member:
		r.note(start + "they were first recorded into different folders")
	}
}

// RefuseMixture fails if reading the files together would blend the values of several instances into one series.
func (r *Recording) RefuseMixture(ctx context.Context) error {
	err := cmp.Or(r.findOverlap(ctx), r.findStranger(ctx))
	if err == nil {
		return ctx.Err()
	}
	return err.WithHint(`name one file, or give each instance a folder of its own; to read several together, list each as a member of a --fleet file, with endpoint = "file://PATH"`)
}

// findOverlap looks for two files that have the same record over the same time. They are of two sites or of two recorders.
func (r *Recording) findOverlap(ctx context.Context) *fault.Error {
	var running []*file // the files that have not ended when the next one starts
	for _, f := range r.files {
		running = slices.DeleteFunc(running, func(earlier *file) bool { return !runsInto(earlier, f) })
		for _, earlier := range running {
			if key := sharedKey(ctx, earlier, f); key != "" {
				return fault.Invalid("%s and %s both have %s from %s on, so they are copies, or of different instances or recorders, and would be blended",
					earlier.name(), f.name(), fault.Quote(key), timeText(f.times.first))
			}
		}
		running = append(running, f)
	}
	return nil
}

// findStranger looks for a file of ours whose origin no chain of others links to that of the rest.
func (r *Recording) findStranger(ctx context.Context) *fault.Error {
	var reached, left []*file // one file of each origin
	seen := map[origin]bool{}
	for _, f := range slices.Backward(r.files) {
		if f.about != nil && !seen[f.origin()] {
			seen[f.origin()] = true
			left = append(left, f)
		}
	}
	for len(left) > 0 {
		next := slices.IndexFunc(left, func(f *file) bool {
			return reached == nil || slices.ContainsFunc(reached, func(other *file) bool { return f.continues(ctx, other) })
		})
		if next < 0 {
			return fault.Invalid("%s is from %s, and %s from %s, so different instances would be blended",
				left[0].name(), left[0].origin(), reached[0].name(), reached[0].origin())
		}
		reached = append(reached, left[next])
		left = slices.Delete(left, next, next+1)
	}
	return nil
}

// continues reports whether two files may be of one instance. One that gets a new folder is still reached at the
// same place. One that gets another endpoint goes on in its folder or as the same member, and keeps its own name.
func (f *file) continues(ctx context.Context, other *file) bool {
	a, b := f.origin(), other.origin()
	// Gateways that run the same program have the same socket, each on its own machine.
	if a.endpoint == b.endpoint && agree(a.host, b.host) {
		return true
	}
	isOneRecording := a.member == b.member && (a.member != "" || a.folder == b.folder)
	return isOneRecording && agree(f.instanceName(ctx), other.instanceName(ctx))
}

// agree is true unless both texts are known, and differ.
func agree(a, b string) bool { return a == b || a == "" || b == "" }

// instanceName returns what the instance called itself, which only AimX 4.0 tells, or "".
func (f *file) instanceName(ctx context.Context) string {
	x, err := f.loadIndex(ctx)
	if err != nil {
		return "" // The read will report it.
	}
	instance, _ := f.instance(ctx, x)
	if instance == nil {
		return ""
	}
	return gjson.GetBytes(instance.Hello, "instance_name").Str
}

// runsInto reports whether a file goes on after a later one has started. One recorder of ours never
// does that. Other tools that split a recording let the parts overlap a little, which is allowed for.
func runsInto(earlier, later *file) bool {
	overlap := min(earlier.times.last, later.times.last) - later.times.first
	if earlier.about != nil && later.about != nil {
		return overlap > 0
	}
	const mostAllowed = 10 * time.Second
	shorter := min(earlier.times.last-earlier.times.first, later.times.last-later.times.first)
	return overlap >= min(shorter/2, int64(mostAllowed))
}

// sharedKey returns the first key that two files both have, or "". A file that cannot be read has none.
func sharedKey(ctx context.Context, a, b *file) string {
	keysOfB := b.keys(ctx)
	for _, key := range a.keys(ctx) {
		if _, shared := slices.BinarySearch(keysOfB, key); shared {
			return key
		}
	}
	return ""
}

// keys returns the records that a file has channels for, sorted.
func (f *file) keys(ctx context.Context) (keys []string) {
	x, err := f.loadIndex(ctx)
	if err != nil {
		return nil
	}
	for _, c := range x.channels {
		if c.isJSON && !c.topic.own && c.topic.name != "" {
			keys = append(keys, c.topic.name)
		}
	}
	slices.Sort(keys)
	return keys
}
