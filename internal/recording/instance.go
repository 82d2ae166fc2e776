package recording

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"
)

var instances cache[*Instance]

// Instance returns what was recorded of the instance at a time, or else nearest to it. For another
// tool's files it has only Recorded and Skipped. The caller must not change it.
func (r *Recording) Instance(ctx context.Context, at time.Time) (*Instance, error) {
	until := spanOf(time.Time{}, at).last
	nearestFirst := slices.Clone(r.files)
	later := slices.IndexFunc(r.files, func(f *file) bool { return f.times.first > until })
	if later < 0 {
		later = len(r.files)
	}
	slices.Reverse(nearestFirst[:later])

	keys, skipped := map[string]bool{}, map[string]string{}
	for _, f := range nearestFirst {
		x, err := r.use(ctx, f)
		if err != nil {
			return nil, err
		}
		if x == nil {
			continue
		}
		for _, c := range x.channels {
			if c.topic.own || c.topic.name == "" {
				continue
			}
			if c.isJSON {
				keys[c.topic.name] = true
			} else {
				skipped[c.topic.name] = "its messages are not JSON"
			}
		}
		described, err := f.instance(ctx, x)
		if err != nil || described != nil {
			return described, err
		}
	}
	return &Instance{Recorded: slices.Sorted(maps.Keys(keys)), Skipped: skipped}, nil
}

// instance returns the file's description of the instance, or nil. A file has at most one, mostly at its start.
func (f *file) instance(ctx context.Context, x *index) (*Instance, error) {
	return instances.get(f.identity, func() (described *Instance, size int, err error) {
		var d decoder
		defer d.close()
		channels := x.only(instanceTopic)
		for _, b := range x.blocks {
			if !channels.mayBeIn(b) {
				continue
			}
			_, err := d.messages(ctx, f, x, b, channels, func(_ *topic, m message) error {
				var read Instance
				if data, ok := x.jsonOf(m); ok && json.Unmarshal(data, &read) == nil {
					described, size = &read, 2*len(data)
				}
				return nil
			})
			if err != nil || described != nil {
				return described, size, err
			}
		}
		return nil, 0, nil
	})
}

// Keys returns the records that were followed between two times, or with no from at the second. It
// looks no further back once it has found all that are wanted; nil wants every one.
func (r *Recording) Keys(ctx context.Context, wanted []string, from, to time.Time) (map[string]bool, error) {
	instance, err := r.Instance(ctx, to)
	if err != nil {
		return nil, err
	}
	keys := map[string]bool{}
	for _, key := range instance.Recorded {
		keys[key] = true
	}
	for _, f := range slices.Backward(r.files) {
		hasAll := wanted != nil && !slices.ContainsFunc(wanted, func(key string) bool { return !keys[key] })
		if from.IsZero() || hasAll {
			break
		}
		if f.times.overlaps(spanOf(from, to)) {
			for _, key := range f.keys(ctx) {
				keys[key] = true
			}
		}
	}
	return keys, ctx.Err()
}
