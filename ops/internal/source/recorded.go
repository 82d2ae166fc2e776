package source

import (
	"slices"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/series"
)

// mostGaps is how many of a recording's gaps are kept to explain silences with.
const mostGaps = 1000

// listBeside asks the instance for its names only if the recording lacks some, and goes on without
// it if the recording has others.
func (p *Past) listBeside(recorded map[string]bool, names Names, from time.Time) error {
	lacks := slices.ContainsFunc(names.All, func(name string) bool { return !recorded[name] })
	if !lacks || p.client.Endpoint().Scheme == aimx.File {
		p.complete = true
		return nil
	}
	err := p.listNames(from)
	p.away = aimx.Is(err, aimx.Unreachable) || aimx.Is(err, aimx.Timeout)
	needsInstance := !names.Loose && slices.ContainsFunc(names.All, func(name string) bool { return !recorded[name] && !aimx.IsPattern(name) })
	if needsInstance || !p.away && !aimx.Is(err, aimx.Unsupported) {
		return err
	}
	if p.away {
		p.call.Note("only the recording was read, since the instance does not answer")
	}
	p.complete, p.unlisted = true, err
	return nil
}

// readTogether groups the records by their names: a recording's in one group, which one pass reads, and each other alone.
func (p *Past) readTogether() (groups []map[string]*Stored) {
	recorded := map[string]*Stored{}
	for _, s := range p.Stored {
		if s.recorded {
			recorded[s.Name] = s
		} else {
			groups = append(groups, map[string]*Stored{s.Name: s})
		}
	}
	if len(recorded) > 0 {
		groups = append(groups, recorded)
	}
	return groups
}

// Unrecorded returns the recording's gaps that concern a record, in which its silence proves nothing.
func (s *Source) Unrecorded(r *Record) (gaps []Unrecorded) {
	for _, gap := range slices.Backward(s.gaps) {
		if gap.Lost == 0 && (gap.Key == "" || gap.Key == r.Key) {
			gaps = append(gaps, Unrecorded{series.Span{Start: series.At(gap.From), End: series.At(gap.To)}, gap.Cause})
		}
	}
	return gaps
}

// Unrecorded is a time of which a recording has nothing, and why.
type Unrecorded struct {
	series.Span
	Cause string
}
