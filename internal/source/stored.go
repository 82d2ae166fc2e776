package source

import (
	"context"
	"errors"
	"iter"
	"maps"
	"reflect"
	"slices"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/sample"
)

// Stored is the history that an instance's persistence has. Each query keeps the application from
// storing for a moment, so it sends as few as it can, and at the pace that the client sets.
type Stored struct {
	client aimx.Client
	notes  fault.Noter
	names  storedNames
	// ahead is the download that Keys has made, which waits for the Read of the same query.
	ahead *download
	// seen has the keys of which some read has given a value. A span without values of such a record needs no explaining.
	seen map[string]bool
}

// NewStored returns the history of the client's instance. The caller must close it.
func NewStored(client aimx.Client, notes fault.Noter) *Stored {
	return &Stored{client: client, notes: notes, names: storedNames{client: client}, seen: map[string]bool{}}
}

// Close drops what was fetched and not read.
func (s *Stored) Close() {
	if s.ahead != nil {
		s.ahead.spool.close()
		s.ahead = nil
	}
}

// Keys implements [Source]. AimDB cannot say which records have a history in a span, other than by
// giving it. So Keys fetches the histories, and keeps them for the Read that follows, be that
// of the same query or of some of the keys that it has returned.
func (s *Stored) Keys(ctx context.Context, q sample.Query) ([]string, error) {
	d, err := s.download(ctx, q, 0)
	if err != nil {
		return nil, err
	}
	s.Close()
	s.ahead = d
	var keys []string
	for _, h := range d.histories {
		if h.pages != nil || !h.whole || insistsOn(q, h.key) {
			keys = append(keys, h.key)
		}
	}
	return keys, nil
}

// Read implements [Source].
func (s *Stored) Read(ctx context.Context, q sample.Query) iter.Seq2[sample.Event, error] {
	return s.read(ctx, q, 0)
}

// Last implements [Source].
func (s *Stored) Last(ctx context.Context, q sample.Query, n int) ([]sample.Event, error) {
	return newest(s.read(ctx, q, n), n)
}

func (s *Stored) read(ctx context.Context, q sample.Query, limit int) events {
	return stream(func(emit func(sample.Event) error) error {
		d, err := s.download(ctx, q, limit)
		if err != nil {
			return err
		}
		defer d.spool.close()
		for _, h := range d.histories {
			s.seen[h.key] = s.seen[h.key] || h.pages != nil
		}
		if !q.Optional {
			s.noteEmpty(d)
		}
		return each(d.events(), emit)
	})
}

// download fetches what a query asks for, and notes if it was cut short. The caller must close its spool.
func (s *Stored) download(ctx context.Context, q sample.Query, limit int) (*download, error) {
	if d := s.ahead; d != nil && limit == 0 && (reflect.DeepEqual(d.query, q) || d.narrowTo(q)) {
		s.ahead = nil
		return d, nil
	}
	ctx, cancel := context.WithDeadline(ctx, ReadDeadline(ctx))
	defer cancel()
	d := &download{query: q, limit: limit}
	if err := s.search(ctx, d); err != nil {
		d.spool.close()
		return nil, err
	}
	var keys []string
	for _, h := range d.histories {
		keys = append(keys, h.key)
	}
	s.names.noteRenamed(keys, s.notes)
	s.noteCut(d)
	return d, nil
}

// search fetches the histories of the query's records. Most are stored under their keys, and for
// those it sends no other query. It lists the stored names only if it has to.
func (s *Stored) search(ctx context.Context, d *download) error {
	q := d.query
	if err := s.names.listRecords(ctx); err != nil {
		return err
	}
	if !hasPattern(q) && !q.Optional {
		if err := s.fetchNew(ctx, d); err != nil || d.cut != nil || len(d.empty()) == 0 {
			return err
		}
	}
	if !s.names.hasNames {
		if err := s.names.listRecent(ctx); err != nil {
			return err
		}
		d.answered = d.answered || s.names.unlisted == nil
	}
	// Without a graph any record may be stored, and each that matches would cost a query.
	if keys, _ := expand(q, s.names.all()); s.names.graph == nil && hasPattern(q) {
		s.names.listBackTo(ctx, q.From, len(keys)/2)
	}
	if err := s.fetchNew(ctx, d); err != nil {
		return err
	}
	if d.cut == nil && s.mayHaveOlderName(d) && s.names.listOlder(ctx, q.From) {
		if err := s.fetchNew(ctx, d); err != nil {
			return err
		}
	}
	if _, unmatched := expand(q, s.names.all()); unmatched != nil {
		unmatched.Message += ", and no name that was stored lately"
		return unmatched
	}
	return nil
}

// fetchNew fetches the histories that the names known so far point to, and that the download does not have yet.
func (s *Stored) fetchNew(ctx context.Context, d *download) error {
	keys, _ := expand(d.query, s.names.all()) // more names may be listed yet
	old := map[string]*history{}
	for _, h := range d.histories {
		old[h.key] = h
	}
	hasRows := func(key string) bool { return old[key] != nil && old[key].pages != nil }
	s.names.findRenamed(ctx, slices.DeleteFunc(slices.Clone(keys), hasRows))
	d.histories = nil
	var fresh []*history
	for _, key := range keys {
		name, insisted := s.names.nameOf(key), insistsOn(d.query, key)
		if !insisted && s.names.belongsToOneOf(key, keys) {
			continue
		}
		if fetched := old[key]; fetched != nil && fetched.name == name {
			d.histories = append(d.histories, fetched)
			continue
		}
		h := &history{key: key, name: name}
		if !insisted && s.names.rulesOut(key, d.query.From) {
			h.whole = true
		} else {
			h.sparse = s.names.isSparse(key)
			fresh = append(fresh, h)
		}
		d.histories = append(d.histories, h)
	}
	return d.fetch(ctx, s.client, fresh)
}

// empty returns the histories that have been read to the end, and have no rows.
func (d *download) empty() []*history {
	return slices.DeleteFunc(slices.Clone(d.histories), func(h *history) bool { return h.pages != nil || !h.whole })
}

// mayHaveOlderName reports whether what is missing may be stored under a name that has had no value lately.
func (s *Stored) mayHaveOlderName(d *download) bool {
	empty := d.empty()
	if hasPattern(d.query) && len(empty) == len(d.histories) && d.query.Except == nil {
		return true
	}
	return slices.ContainsFunc(empty, func(h *history) bool { return insistsOn(d.query, h.key) && s.names.isUnaccountedFor(h.key) })
}

func (s *Stored) noteCut(d *download) {
	unreadTo, missing := d.unreadTo()
	if !missing {
		return
	}
	why := fault.Full(d.cut)
	if errors.Is(d.cut, context.DeadlineExceeded) || errors.Is(d.cut, errSearchedEnough) {
		why = "it is read slowly, so that the application goes on storing; ask again with to:" + fault.Quote(timeText(unreadTo)) + " for the rest"
	}
	s.notes.AddNote(fault.Partial("partial: only the history after %s was read: %s", timeText(unreadTo), why))
}

// noteEmpty tells a wrong name from a wrong span, for the records of which nothing was found.
func (s *Stored) noteEmpty(d *download) {
	var named, matched []string
	for _, h := range d.empty() {
		if s.seen[h.key] {
			continue
		}
		if last, listed := s.names.newest[h.name]; listed {
			s.notes.AddNote(fault.Caveat("no values in that span: the newest of %q is from %s", h.key, timeText(last.At)))
		} else if insistsOn(d.query, h.key) {
			named = append(named, fault.Quote(h.key))
		} else {
			matched = append(matched, h.key)
		}
	}
	nothingMatched := matched != nil && len(matched) == len(d.histories) && d.query.Except == nil
	if matched != nil && !nothingMatched {
		s.notes.AddNote(fault.Caveat("no history of %s", fault.Join(matched, namesShown/2)))
	}
	if named != nil {
		s.noteStoredNames("nothing is persisted as " + fault.Join(named, namesShown) + " in that span")
	} else if nothingMatched {
		s.noteStoredNames("nothing that matches is persisted in that span")
	}
}

// noteStoredNames says what is missing, and what could be asked for in its place.
func (s *Stored) noteStoredNames(missing string) {
	when := "since its start"
	if !s.names.since.IsZero() {
		when = "in the last " + time.Since(s.names.since).Round(recent).String()
	}
	names := slices.Sorted(maps.Keys(s.names.newest))
	switch {
	case s.names.unlisted != nil:
		s.notes.AddNote(fault.Caveat("%s, and the persisted names could not be listed: %v", missing, s.names.unlisted))
	case len(names) == 0:
		s.notes.AddNote(fault.Caveat("%s, and nothing under any name %s", missing, when))
	default:
		s.notes.AddNote(fault.Caveat("%s; going by what was stored %s, %s; seconds reads what comes next", missing, when, fault.Listing(names, "names")))
	}
}
