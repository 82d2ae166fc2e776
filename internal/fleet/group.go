package fleet

import (
	"context"
	"slices"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/source"
)

// An Origin is where a step reads the past: an [Instance] or a [Group].
type Origin interface {
	// Past returns the source of the earlier values.
	Past(ctx context.Context) (source.Source, error)
	// Now returns the time from which an age counts back.
	Now(ctx context.Context) time.Time
	// Explain adds to an error what the user needs.
	Explain(err error) error
	Close()
}

// A Group is the members that have a tag, as one step sees them.
type Group struct {
	members []*groupMember
	notes   fault.Noter
}

type groupMember struct {
	name string
	// instance is nil if err says why the member is not to be asked.
	instance *Instance
	err      error
	notes    fault.NoteList
}

// OpenGroup returns the members that have a tag or a name. The caller must close the group, which passes their notes on.
func (s *Scope) OpenGroup(ctx context.Context, tag string, notes fault.Noter) (*Group, error) {
	tagged, err := s.fleet.Tagged(tag)
	if err != nil {
		return nil, err
	}
	group := &Group{notes: notes}
	for _, m := range tagged {
		member := &groupMember{name: m.Name}
		member.instance, member.err = s.Resolve(ctx, Choice{Endpoint: m.Name}, &member.notes)
		group.members = append(group.members, member)
	}
	return group, nil
}

// Past returns one source of all the members' earlier values, in which each event names its member.
func (g *Group) Past(ctx context.Context) (source.Source, error) {
	var parts []*source.Part
	for _, member := range g.members {
		part := &source.Part{Instance: member.name, Err: member.err}
		if part.Err == nil {
			part.Source, part.Err = member.instance.Past(ctx)
		}
		parts = append(parts, part)
	}
	return source.Merge(parts, g.notes), nil
}

// Now returns the latest of the members' times, which differ where they are recordings.
func (g *Group) Now(ctx context.Context) time.Time {
	var instances []*Instance
	for _, member := range g.members {
		if member.instance != nil {
			instances = append(instances, member.instance)
		}
	}
	return LatestNow(ctx, instances)
}

// LatestNow returns the one time from which an age counts back for all of the instances.
func LatestNow(ctx context.Context, instances []*Instance) (latest time.Time) {
	for _, in := range instances {
		if _, err := in.Recording(ctx); err != nil {
			continue // It has no end to go by, and Past tells why.
		}
		if now := in.Now(ctx); now.After(latest) {
			latest = now
		}
	}
	if latest.IsZero() {
		return time.Now()
	}
	return latest
}

// HasRecordings reports whether one of the members is a recording.
func (g *Group) HasRecordings() bool {
	return slices.ContainsFunc(g.members, func(m *groupMember) bool { return m.instance != nil && m.instance.IsRecording() })
}

// Explain returns the error as it is, since the merged source has named the member.
func (g *Group) Explain(err error) error { return err }

// Close closes the members, and says each of their notes once.
func (g *Group) Close() {
	const namesShown = 3
	var notes fault.LabelledNotes
	for _, member := range g.members {
		notes.Add(member.name, member.notes.All())
		if member.instance != nil {
			member.instance.Close()
		}
	}
	for _, note := range notes.All(namesShown) {
		g.notes.AddNote(note)
	}
}
