package source

import (
	"context"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/historyfile"
	"aimpipe/internal/memory"
	"aimpipe/internal/sample"
	"aimpipe/internal/timespec"
)

// HistoryFile is the history that an instance's persistence has, read from its SQLite file. Unlike
// [Stored], it costs the application nothing, so it reads forwards and as fast as it can.
type HistoryFile struct {
	file  *historyfile.File
	notes fault.Noter
	// newest has the time of each name's last row when the file was opened, and end the latest of those.
	newest map[string]time.Time
	end    time.Time
	// names ties the stored names to the instance's records. It is nil if the file is read on its own.
	names *storedNames
	// seen has the keys of which Last has given a value. That value holds, so a span without others needs no explaining.
	seen sync.Map
}

const (
	// The records of one read share pagesBytes. A page is one transaction, so it is small even if there is room.
	pagesBytes                = 4 << 20
	smallestPage, largestPage = 4 << 10, 256 << 10
)

// OpenHistoryFile returns the source of the file at a path. client is that of the instance which
// writes it, or nil if the file is read on its own. The caller must close the source.
func OpenHistoryFile(ctx context.Context, path string, client *aimx.Client, notes fault.Noter) (*HistoryFile, error) {
	file, err := historyfile.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	h := &HistoryFile{file: file, notes: notes}
	h.newest, err = file.Names(ctx)
	if err != nil {
		file.Close()
		return nil, err
	}
	for _, at := range h.newest {
		h.end = timespec.Later(h.end, at)
	}
	if client != nil {
		h.names = &storedNames{client: *client, readFile: h.newestRows}
	}
	return h, nil
}

// Close closes the file.
func (h *HistoryFile) Close() { h.file.Close() }

// End returns the time of the newest row, which is zero if there is none.
func (h *HistoryFile) End() time.Time { return h.end }

// Keys implements [Source]. A record counts even if it has no row in the span, since an older value may still hold.
func (h *HistoryFile) Keys(ctx context.Context, q sample.Query) ([]string, error) {
	available := h.storedNames()
	if h.names != nil && slices.ContainsFunc(q.Keys, func(name string) bool { return !h.has(name) }) {
		if err := h.findRenamed(ctx, q); err != nil {
			return nil, err
		}
		available = slices.Concat(h.names.keys, available)
	}
	matching, unmatched := expand(q, available)
	if unmatched != nil {
		return nil, unmatched
	}
	var keys []string
	for _, key := range matching {
		isStored := h.has(h.nameOf(key))
		if insistsOn(q, key) && !isStored && h.names == nil {
			return nil, h.notStored(key)
		}
		isSecondName := h.names != nil && h.names.belongsToOneOf(key, matching)
		if insistsOn(q, key) || isStored && !isSecondName {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// Read implements [Source].
func (h *HistoryFile) Read(ctx context.Context, q sample.Query) iter.Seq2[sample.Event, error] {
	return stream(func(emit func(sample.Event) error) error {
		keys, err := h.prepare(ctx, q)
		if err != nil || len(keys) == 0 {
			return err
		}
		after := h.gapAfterEnd(ctx, q)
		var account memory.Account
		defer account.ReleaseAll()
		pageBytes := min(max(pagesBytes/len(keys), smallestPage), largestPage)
		if err := account.Reserve(pageBytes * len(keys)); err != nil {
			return err
		}
		read := fileRead{name: "the history file", end: h.endOf(q), notes: h.notes, quiet: newQuietKeys(sample.Query{Keys: keys})}
		whole, err := read.inTime(ctx, emit, func(ctx context.Context) events {
			var streams []events
			for _, key := range keys {
				streams = append(streams, h.readRecord(ctx, q, key, pageBytes))
			}
			if gaps, err := h.outages(ctx, q, keys, q.From); gaps != nil || err != nil {
				streams = append(streams, listed(gaps, err))
			}
			return inTimeOrder(streams...)
		})
		if !whole {
			return err
		}
		for _, key := range slices.Sorted(maps.Keys(read.quiet)) {
			h.noteEmpty(q, key)
		}
		return each(listed(after, nil), emit)
	})
}

func (h *HistoryFile) readRecord(ctx context.Context, q sample.Query, key string, pageBytes int) events {
	return func(yield func(sample.Event, error) bool) {
		for row, err := range h.file.Rows(ctx, historyfile.Query{Name: h.nameOf(key), From: q.From, To: q.To, PageBytes: pageBytes}) {
			if err != nil {
				yield(sample.Event{}, err)
				return
			}
			if !yield(h.sampleOf(key, row), nil) {
				return
			}
		}
	}
}

// Last implements [Source].
func (h *HistoryFile) Last(ctx context.Context, q sample.Query, n int) ([]sample.Event, error) {
	keys, err := h.prepare(ctx, q)
	if err != nil || len(keys) == 0 {
		return nil, err
	}
	var account memory.Account
	defer account.ReleaseAll()
	var all []sample.Event
	for _, key := range keys {
		rows, err := h.lastRows(ctx, aimx.Query{Name: h.nameOf(key), From: q.From, To: q.To, Limit: n}, &account)
		if err != nil {
			return nil, err
		}
		if len(rows) == 0 {
			h.noteEmpty(q, key)
		} else {
			h.seen.Store(key, true)
		}
		for _, row := range rows {
			all = append(all, h.sampleOf(key, row))
		}
	}
	if n == 1 && !q.To.IsZero() { // The value in force is in doubt only if that time lies in an outage.
		gaps, err := h.outages(ctx, q, keys, q.To)
		if err != nil {
			return nil, err
		}
		all = append(all, gaps...)
	}
	slices.SortStableFunc(all, func(a, b sample.Event) int { return a.At.Compare(b.At) })
	return append(all, h.gapAfterEnd(ctx, q)...), nil
}

// lastRows returns the newest rows of one name, oldest first.
func (h *HistoryFile) lastRows(ctx context.Context, q aimx.Query, account *memory.Account) (rows []historyfile.Row, err error) {
	for row, err := range h.file.Rows(ctx, historyfile.Query{Name: q.Name, From: q.From, To: q.To, Last: q.Limit, PageBytes: largestPage}) {
		if err == nil {
			err = account.Reserve(len(row.Data) + eventBytes)
		}
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	slices.Reverse(rows)
	return rows, nil
}

// sampleOf gives null in place of a value that is damaged, as AimDB does.
func (h *HistoryFile) sampleOf(key string, row historyfile.Row) sample.Event {
	if row.Data == nil {
		h.notes.AddNote(fault.Caveat("some stored values of %s are not JSON, and count as null", fault.Quote(key)))
		row.Data = []byte("null")
	}
	return sample.Event{At: row.At, Key: key, Data: row.Data}
}

// prepare returns the query's keys in the order in which samples of one millisecond are given, and notes where they are read.
func (h *HistoryFile) prepare(ctx context.Context, q sample.Query) ([]string, error) {
	keys, err := h.Keys(ctx, q)
	if err != nil {
		return nil, err
	}
	h.notes.AddNote(fault.Routine("from the history file %s", h.file.Path))
	if h.names != nil {
		h.names.noteRenamed(keys, h.notes)
	}
	if keys == nil && !q.Optional && q.Except == nil {
		h.notes.AddNote(fault.Caveat("nothing that matches is persisted; %s", fault.Listing(h.storedNames(), "names")))
	}
	slices.Sort(keys)
	if h.names != nil {
		return keys, nil // Beside its instance, ages count back from now.
	}
	return keys, noteStrayEnd(ctx, q, h.end, h.newestUpTo, h.notes)
}

// newestUpTo returns the time of the last row of any name at or before a time, which is zero if there is none.
func (h *HistoryFile) newestUpTo(ctx context.Context, at time.Time) (newest time.Time, err error) {
	for name := range h.newest {
		last, err := h.timeOfRow(ctx, historyfile.Query{Name: name, To: at, Last: 1})
		if err != nil {
			return newest, err
		}
		newest = timespec.Later(newest, last)
	}
	return newest, nil
}

// timeOfRow returns the time of the first row that a query gives, which is zero if there is none.
func (h *HistoryFile) timeOfRow(ctx context.Context, q historyfile.Query) (time.Time, error) {
	for row, err := range h.file.Rows(ctx, q) {
		return row.At, err
	}
	return time.Time{}, nil
}

// noteEmpty tells a wrong name from a wrong span, for a record of which nothing was found.
func (h *HistoryFile) noteEmpty(q sample.Query, key string) {
	if _, seen := h.seen.Load(key); seen || !insistsOn(q, key) {
		return
	}
	if newest, isStored := h.newest[h.nameOf(key)]; isStored {
		h.notes.AddNote(fault.Caveat("no values in that span: the newest of %q is from %s", key, timeText(newest)))
		return
	}
	h.notes.AddNote(fault.Caveat("nothing is persisted as %s; %s; seconds reads what comes next", fault.Quote(key), fault.Listing(h.storedNames(), "names")))
}

func (h *HistoryFile) endOf(q sample.Query) time.Time {
	switch {
	case !q.To.IsZero():
		return q.To
	case h.names == nil:
		return h.end
	}
	return time.Now()
}

// gapAfterEnd returns the part of the span that is newer than the file, or no event. The last values
// hold on only if the instance runs and writes this file, since it would have stored a change.
func (h *HistoryFile) gapAfterEnd(ctx context.Context, q sample.Query) []sample.Event {
	// An instance that has stored something so lately is not asked, since one that hangs would hold up the read.
	const storedLately = 10 * time.Second
	end := h.endOf(q)
	if h.end.IsZero() || !end.After(h.end) {
		return nil
	}
	gap := sample.Gap{From: timespec.Later(q.From, h.end), To: end, Cause: sample.Unrecorded, Reason: "the history file ends there"}
	if h.names != nil && h.file.InUse {
		if time.Since(h.end) <= storedLately || h.names.isUp(ctx) {
			return nil
		}
		gap.Cause, gap.Reason = sample.Down, "the instance does not answer, and has stored nothing since"
	}
	return []sample.Event{gap.Event("")}
}

func (h *HistoryFile) storedNames() []string { return slices.Sorted(maps.Keys(h.newest)) }

func (h *HistoryFile) has(name string) bool {
	_, isStored := h.newest[name]
	return isStored
}

func (h *HistoryFile) nameOf(key string) string {
	if h.names == nil {
		return key
	}
	return h.names.nameOf(key)
}
