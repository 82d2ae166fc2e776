package recording

import (
	"context"
	"fmt"
	"slices"
	"time"

	"aimpipe/internal/fault"
)

// Origin is the instance that a file was recorded from. It is empty for another tool's file.
type Origin struct {
	Endpoint string
	// Member is the instance's name in the recorder's fleet, if there was one.
	Member string
}

func (f *file) origin() Origin { return Origin{f.about[aboutEndpoint], f.about[aboutMember]} }

// Origins returns the instances that the files were recorded from, that of the newest file first.
func (r *Recording) Origins() (origins []Origin) {
	for _, f := range slices.Backward(r.files) {
		if !slices.Contains(origins, f.origin()) {
			origins = append(origins, f.origin())
		}
	}
	return origins
}

// Of returns a view of the files that were recorded from an endpoint, or under a member's name if one
// is given. It reports false if there are none. The view needs no closing.
func (r *Recording) Of(endpoint, member string) (*Recording, bool) {
	view := *r
	view.files = slices.DeleteFunc(slices.Clone(r.files), func(f *file) bool {
		origin := f.origin()
		return origin.Endpoint != endpoint && (member == "" || origin.Member != member)
	})
	return &view, len(view.files) > 0
}

// noteOtherOrigin tells of a file that may be of another site than the newest. Files that follow each other
// are not refused, since those of one site look the same after its socket has moved, or its folder was set up anew.
func (r *Recording) noteOtherOrigin(f *file) {
	newest := r.files[len(r.files)-1]
	var difference string
	switch own, last := f.origin(), newest.origin(); {
	case (f.about == nil) != (newest.about == nil):
		difference = "some were written by aimpipe, and some by another tool"
	case own.Member != last.Member:
		difference = fmt.Sprintf("some are of the member %.200q, and some of %.200q", last.Member, own.Member)
	case own.Endpoint != last.Endpoint:
		difference = fmt.Sprintf("some are of %.200q, and some of %.200q", last.Endpoint, own.Endpoint)
	case f.about[aboutFolder] != newest.about[aboutFolder]:
		// Gateways that run the same program have the same endpoint, and only the ids of their folders differ.
		difference = "they were first recorded into different folders"
	default:
		return
	}
	r.note("the files are read as one instance, and may be of several sites: %s; if so, give each site a folder of its own", difference)
}

// refuseMixture fails if two files have the same record over the same time. They are then of two sites
// or of two recorders, and reading both would blend their values into one series.
func (r *Recording) refuseMixture(ctx context.Context) error {
	var running []*file // the files that have not ended when the next one starts
	for _, f := range r.files {
		running = slices.DeleteFunc(running, func(earlier *file) bool { return !runsInto(earlier, f) })
		for _, earlier := range running {
			if key := sharedKey(ctx, earlier, f); key != "" {
				return fault.Invalid("%s and %s both have %s from %s on, so they are of different instances or recorders, and would be blended",
					earlier.name(), f.name(), fault.Quote(key), timeText(f.times.first)).
					WithHint(`name one file, or give each instance a folder of its own; to read several together, list each as a member of a --fleet file, with endpoint = "file://PATH"`)
			}
		}
		running = append(running, f)
	}
	return nil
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
