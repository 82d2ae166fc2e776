package source

import (
	"context"
	"slices"
)

// An op that would like more of the past than its answer needs asks here what that costs the instances.

// isQueried reports whether the source is read by queries, each of which pauses an instance's
// persistence. A file minds no read. A recording counts as one, although queries may fill its gaps.
func isQueried(ctx context.Context, s Source) bool {
	switch s := s.(type) {
	case *Lazy:
		return s.open(ctx) == nil && isQueried(ctx, s.source)
	case *Merged:
		return slices.ContainsFunc(s.parts, func(part *Part) bool { return part.Err == nil && isQueried(ctx, part.Source) })
	}
	_, isStored := s.(*Stored)
	return isStored
}

// WithoutQueries returns the part of a source that can be read at no cost to any instance, or nil if it has none.
func WithoutQueries(ctx context.Context, s Source) Source {
	switch s := s.(type) {
	case *fallback:
		return s.recorded
	case *Merged:
		var parts []*Part
		for _, part := range s.parts {
			if part.Err != nil {
				continue
			}
			if files := WithoutQueries(ctx, part.Source); files != nil {
				parts = append(parts, &Part{Instance: part.Instance, Source: files})
			}
		}
		if parts == nil {
			return nil
		}
		return Merge(parts, s.notes)
	}
	if isQueried(ctx, s) {
		return nil
	}
	return s
}

// OfInstance returns the source of one instance of a [Merged], or nil if that has failed. Any other source is returned as it is.
func OfInstance(s Source, instance string) Source {
	merged, ok := s.(*Merged)
	if !ok {
		return s
	}
	for _, part := range merged.parts {
		if part.Instance == instance && part.Err == nil {
			return part.Source
		}
	}
	return nil
}

// IsQuick reports whether one instance's source can be asked for more than an answer needs. That is so for
// a file, and for a persistence whose queries are far from doing harm.
func IsQuick(ctx context.Context, s Source) bool {
	switch s := s.(type) {
	case *fallback:
		return IsQuick(ctx, s.stored)
	case *Lazy:
		return s.source == nil || s.err != nil || IsQuick(ctx, s.source)
	case *Stored:
		return s.client.QueriesAreQuick(ctx)
	}
	return true
}
