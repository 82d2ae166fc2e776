package anomaly

import (
	"cmp"
	"math"
	"slices"

	"aimpipe/internal/series"
)

// tellOnce leaves out those findings of a track that are only another's side effect.
func tellOnce(levels, noises, stucks []Finding) []Finding {
	near := func(f Finding) series.Span { return widened(f.Span, 2*longestSpike*f.step) }
	within := func(inner, outer Finding) bool {
		shared := min(inner.End, near(outer).End) - max(inner.Start, near(outer).Start)
		return 2*shared >= inner.Length()
	}
	// A value that jumps and then stays is a shift. One that freezes where it was only falls behind what is usual.
	stucks = slices.DeleteFunc(stucks, func(stuck Finding) bool {
		return slices.ContainsFunc(levels, func(f Finding) bool {
			jumpedThere := stuck.jump/(f.seen-f.usual) > 0.5 && math.Abs(stuck.furthest-f.seen) < math.Abs(stuck.furthest-f.usual)
			// The value at which a machine rests moves with the shift.
			isPartOfIt := f.Start < near(stuck).Start && !stuck.Ongoing && 2*stuck.Length() < f.Length()
			return within(stuck, f) && (jumpedThere || isPartOfIt)
		})
	})
	levels = slices.DeleteFunc(levels, func(f Finding) bool {
		byFreezing := func(stuck Finding) bool { return near(stuck).Holds(f.Start) || within(f, stuck) }
		// Noise has wild values, and moves the mean a little.
		byNoise := func(noise Finding) bool {
			steps := 1.0
			if f.Length() < leastRun*f.step || f.Kind == Spike {
				steps = overUsual
			}
			return within(f, noise) && math.Abs(f.seen-f.usual) < steps*noise.seen
		}
		return slices.ContainsFunc(stucks, byFreezing) || slices.ContainsFunc(noises, byNoise)
	})
	// Most sensors scatter more at a higher level.
	noises = slices.DeleteFunc(noises, func(noise Finding) bool {
		return slices.ContainsFunc(levels, func(f Finding) bool { return within(noise, f) })
	})
	return slices.Concat(levels, noises, stucks)
}

// group puts the findings in order of time, and gives a number to those of one instance that happened together.
func group(found []Finding) []Finding {
	slices.SortStableFunc(found, func(a, b Finding) int { return cmp.Compare(a.Start, b.Start) })
	groups := 0
	firstOf := map[string]*Finding{} // of each instance's latest event
	for i := range found {
		f := &found[i]
		f.Score = min(f.Score, maxScore)
		first := firstOf[f.Instance]
		if first == nil || !followsFrom(f, first) {
			firstOf[f.Instance] = f
			continue
		}
		if first.Group == 0 {
			groups++
			first.Group = groups
		}
		f.Group = first.Group
	}
	return found
}

// followsFrom reports whether a finding began so soon after an earlier one, for the length of both, that they are one event.
// A spike on the third day of a long shift is another.
func followsFrom(later, first *Finding) bool {
	const longestDelay = Day / 4
	return later.Start-first.Start <= min(first.Length(), later.Length(), longestDelay)+longestSpike*max(first.step, later.step)
}
