package source

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/series"
	"aimpipe/pipeline"
)

// Past is the stored history of some records.
type Past struct {
	Stored []*Stored
	// Gaps are the first of those that a walk has met in a recording.
	Gaps []aimx.Gap

	call   *pipeline.Call
	client aimx.Client
	// newest has the latest value under each name that was stored lately, or if complete within the span.
	newest   map[string]aimx.Value
	complete bool
	unstored []string // the keys that a pattern matches, and that have no history
	away     bool     // the instance does not answer, and a recording stands in for it
	unlisted error    // why newest is empty
}

// Stored is one record's history.
type Stored struct {
	// Name is what the application persists Key under.
	Key, Name string
	// Count is how many of its values have been read.
	Count int

	recorded bool
	guessed  bool // a pattern matches the key, which may not be persisted at all
}

// recent is how far back the names in a large table are looked for. Longer would keep the application from storing.
const recent = 10 * time.Second

// FindPast finds under which names the records are stored in the query's span.
func FindPast(c *pipeline.Call, client aimx.Client, names Names, q aimx.Query) (*Past, error) {
	p := &Past{call: c, client: client, newest: map[string]aimx.Value{}}
	recorded, err := client.RecordedKeys(c, names.All, q)
	if err != nil {
		return nil, err
	}
	if recorded == nil {
		err = p.listNames(q.From)
	} else {
		err = p.listBeside(recorded, names, q.From)
	}
	if err != nil {
		return nil, err
	}
	var known []string
	if slices.ContainsFunc(names.All, func(name string) bool { return p.newest[name].Data == nil && !recorded[name] }) && !p.away {
		known = p.keys()
	}
	wanted := map[string]bool{}
	want := func(key string, guessed bool) {
		if !wanted[key] {
			wanted[key] = true
			p.Stored = append(p.Stored, &Stored{Key: key, Name: key, recorded: recorded[key], guessed: guessed})
		}
	}
	for _, name := range names.All {
		if !aimx.IsPattern(name) {
			want(name, names.Loose)
			continue
		}
		all := slices.Concat(known, slices.Sorted(maps.Keys(p.newest)), slices.Sorted(maps.Keys(recorded)))
		matching := slices.DeleteFunc(slices.Clone(all), func(key string) bool { return !aimx.Matches(name, key) })
		if len(matching) == 0 {
			return nil, fault.New(fault.CodeNotFound, "no record matches %s, and no name that was stored lately", fault.Quote(name)).
				WithHint("* stands for one part between dots, and # for any number; %s", fault.Listing(slices.Compact(slices.Sorted(slices.Values(all))), "records"))
		}
		for _, key := range matching {
			want(key, true)
		}
	}
	p.settle(known)
	return p, nil
}

// listNames asks about the whole span only if the table has shown itself to be small.
func (p *Past) listNames(from time.Time) error {
	const quick = 15 * time.Millisecond
	if err := p.client.Ping(p.call); err != nil { // so that connecting is not timed
		return err
	}
	lately := Now(p.call, p.client).Add(-recent)
	start := time.Now()
	found, err := p.client.History(p.call, aimx.Query{Limit: 1, From: lately})
	p.complete = err == nil && !from.Before(lately)
	if err == nil && !p.complete && time.Since(start) < quick {
		found, err = p.client.History(p.call, aimx.Query{Limit: 1, From: from})
		p.complete = err == nil
	}
	for _, stored := range found {
		p.newest[stored.Name] = stored.Value
	}
	if aimx.Is(err, aimx.Limit) || aimx.Is(err, aimx.Denied) { // one name may still be read
		p.unlisted = err
		return nil
	}
	return err
}

// keys returns the instance's keys, or none if it cannot list them: its history may have other names anyway.
func (p *Past) keys() (keys []string) {
	index, _ := p.client.Sparing().Index(p.call)
	for _, r := range index {
		keys = append(keys, r.Key)
	}
	return keys
}

// settle gives keys the names that they are persisted under, and drops those of a pattern that cannot have a history.
func (p *Past) settle(known []string) {
	if known == nil && !p.away {
		return
	}
	graph, err := &aimx.Graph{}, error(nil)
	if !p.away {
		graph, err = p.client.Sparing().Nodes(p.call)
	}
	mayBeStored := func(key string) bool { // storing is a tap
		if err != nil {
			return true
		}
		node, _ := graph.Node(key)
		return node.Taps > 0
	}
	var renamed map[string]string
	if err == nil {
		renamed = p.otherNames(known, mayBeStored)
	}
	taken := map[string]bool{}
	var remarks []string
	for _, s := range p.Stored {
		if name := renamed[s.Key]; name != "" && !s.recorded {
			s.Name, taken[name] = name, true
			remarks = append(remarks, s.Key+" is persisted as "+name)
		}
	}
	if remarks != nil {
		p.call.Note("%s", fault.Join(remarks, namesShown))
	}
	p.Stored = slices.DeleteFunc(p.Stored, func(s *Stored) bool {
		none := s.guessed && !s.recorded && p.newest[s.Name].Data == nil && (p.complete || !mayBeStored(s.Key))
		if none {
			p.unstored = append(p.unstored, s.Key)
		}
		return none || s.guessed && taken[s.Key]
	})
}

// searchFor is how long a walk goes on through windows with nothing in them.
const searchFor = 20 * time.Second

// Walk hands take the values of each record, newest first. The records take turns, so that they
// have all been read equally far back if time runs out. unread is then the end of what is left.
func (p *Past) Walk(q aimx.Query, take func(key string, v aimx.Value) error) (unread time.Time, err error) {
	ctx, cancel := context.WithDeadline(p.call, LastMoment(p.call))
	defer cancel()
	type walk struct {
		byName map[string]*Stored
		next   func() (*aimx.Page, error, bool)
		from   time.Time // how far back it has been read
	}
	var walks []*walk
	for _, byName := range p.readTogether() {
		pages := p.client.WalkHistories(ctx, slices.Sorted(maps.Keys(byName)), q)
		// A pointer, so that a page can be let go of while its walk waits for its next turn.
		next, stop := iter.Pull2(func(yield func(*aimx.Page, error) bool) {
			pages(func(page aimx.Page, err error) bool { return yield(&page, err) })
		})
		defer stop()
		walks = append(walks, &walk{byName, next, time.Now().AddDate(1000, 0, 0)})
	}
	for found, pages := time.Now(), 0; len(walks) > 0; pages++ {
		w := slices.MaxFunc(walks, func(a, b *walk) int { return a.from.Compare(b.from) })
		if time.Since(found) > searchFor {
			return p.unread(q, w.from), nil
		}
		held, err, more := w.next()
		var page aimx.Page
		if more {
			page, *held = *held, aimx.Page{}
		}
		if errors.Is(err, context.DeadlineExceeded) && pages > 0 {
			return p.unread(q, w.from), nil
		}
		if err != nil {
			return unread, err
		}
		for _, row := range slices.Backward(page.Rows) {
			s := w.byName[row.Name]
			s.Count++
			if err := take(s.Key, row.Value); err != nil {
				return unread, err
			}
		}
		p.Gaps = append(p.Gaps, page.Gaps[:min(len(page.Gaps), mostGaps-len(p.Gaps))]...)
		if len(page.Rows) > 0 || p.client.Endpoint().Scheme == aimx.File {
			found = time.Now()
		}
		w.from = page.From
		if page.Last || !more {
			walks = slices.DeleteFunc(walks, func(other *walk) bool { return other == w })
		}
	}
	return unread, nil
}

// unread returns the end of what is left, when all has been read back to from.
func (p *Past) unread(q aimx.Query, from time.Time) time.Time {
	end := q.To
	if end.IsZero() {
		end = Now(p.call, p.client)
	}
	if from.After(end) {
		return end
	}
	return from.Add(-time.Millisecond)
}

// NoteClock says if values are dated after now, where a span that ends now misses them.
func (p *Past) NoteClock(now time.Time) {
	const skew = 5 * time.Second
	for _, s := range p.Stored {
		if newest := p.newest[s.Name].At; newest.After(Now(p.call, p.client).Add(skew)) {
			p.call.Note("left out values dated up to %s from now: the instance's clock is ahead, or was set back; give since and to as times by that clock, whose newest is %s",
				Words(series.Length(newest.Sub(now))), series.At(newest))
			return
		}
	}
}

// NoteEmpty tells a wrong name from a wrong span, for the records that a walk found nothing of.
func (p *Past) NoteEmpty() {
	names := slices.Sorted(maps.Keys(p.newest))
	var empty, quiet []string
	for _, s := range p.Stored {
		newest, seen := p.newest[s.Name]
		if s.recorded {
			if s.Count == 0 {
				quiet = append(quiet, s.Key)
			}
		} else if s.Count == 0 && seen {
			p.call.Note("no values in that span: the newest of %q is from %s", s.Key, series.At(newest.At))
		} else if s.Count == 0 {
			empty = append(empty, fault.Quote(s.Key))
		}
	}
	if quiet != nil {
		p.call.Note("no value of %s was recorded in that span", fault.Join(quiet, namesShown))
	}
	if p.unstored != nil && len(p.Stored) > 0 {
		p.call.Note("no history of %s", fault.Join(p.unstored, namesShown/2))
	}
	if empty == nil && len(p.Stored) > 0 {
		return
	}
	what, when := "nothing that matches is persisted in that span", "since its start"
	if empty != nil {
		what = "nothing is persisted as " + fault.Join(empty, namesShown) + " in that span"
	}
	if !p.complete {
		when = "in the last " + recent.String()
	}
	switch {
	case p.client.Endpoint().Scheme == aimx.File:
		p.call.Note("the recording has no values of %s", cmp.Or(fault.Join(empty, namesShown), "the records that match"))
	case p.unlisted != nil:
		p.call.Note("%s, and the persisted names could not be listed: %v", what, p.unlisted)
	case len(names) == 0:
		p.call.Note("%s, and nothing under any name %s", what, when)
	default:
		p.call.Note("%s; going by what was stored %s, %s; seconds reads what comes next", what, when, fault.Listing(names, "names"))
	}
}
