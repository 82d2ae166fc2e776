package source

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/jsondiff"
)

// AimDB does not say under which name a record is persisted. So a stored name that is no key is
// taken for a record's only if it holds the value that the record has now, and no other record could be meant.

// A candidate is a record that may be persisted under another name.
type candidate struct {
	key string
	// value is the record's present value, and nil if that cannot be read.
	value []byte
	// storesNothing is set if the record cannot be behind any name.
	storesNothing bool
	// names are the stored names that hold its value.
	names []string
}

func (c *candidate) holds(stored aimx.Value) bool {
	return c.value != nil && sameValue(c.value, stored.Data)
}

// sameValue allows for the order of members, and for the two ways in which AimDB prints a 32-bit float.
func sameValue(a, b []byte) bool {
	return len(jsondiff.Where(gjson.ParseBytes(a), gjson.ParseBytes(b), jsondiff.SameAsF32)) == 0
}

// findRenamed looks for other names if one of the wanted keys may have one.
func (n *storedNames) findRenamed(ctx context.Context, wanted []string) {
	// Past these numbers, the guess would cost the instance too many queries and gets.
	const mostNames, mostCandidates = 24, 96
	if !slices.ContainsFunc(wanted, n.isUnaccountedFor) {
		return
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(n.newest)), func(name string) bool { return slices.Contains(n.keys, name) })
	var candidates []*candidate
	for _, key := range n.keys {
		if n.hasTap(key) && n.newest[key].Data == nil {
			candidates = append(candidates, &candidate{key: key})
		}
	}
	if len(names) == n.compared || len(names) > mostNames || len(candidates) > mostCandidates {
		return
	}
	n.readPresentValues(ctx, candidates)
	// A name whose listed value is that of a record which is not wanted can go to no wanted one, and needs no query.
	mayBeWanted := func(name string) bool {
		return !slices.ContainsFunc(candidates, func(c *candidate) bool { return !slices.Contains(wanted, c.key) && c.holds(n.newest[name]) })
	}
	if !slices.ContainsFunc(names, mayBeWanted) {
		return
	}
	n.compared = len(names)
	if !n.compare(ctx, candidates, names) {
		return
	}
	n.renamed = map[string]string{}
	for _, c := range candidates {
		isRival := func(other *candidate) bool { return other != c && n.couldBeBehind(ctx, other, c) }
		if len(c.names) == 1 && !slices.ContainsFunc(candidates, isRival) {
			n.renamed[c.key] = c.names[0]
		}
	}
}

// noteRenamed says which of the keys were read under other names.
func (n *storedNames) noteRenamed(keys []string, notes fault.Noter) {
	var remarks []string
	for _, key := range keys {
		if name := n.nameOf(key); name != key {
			remarks = append(remarks, key+" is persisted as "+name)
		}
	}
	if remarks != nil {
		notes.AddNote(fault.Caveat("%s", fault.Join(remarks, namesShown)))
	}
}

func (n *storedNames) readPresentValues(ctx context.Context, candidates []*candidate) {
	const readsAtOnce = 16
	var reads errgroup.Group
	reads.SetLimit(readsAtOnce)
	for _, c := range candidates {
		reads.Go(func() error {
			c.readPresentValue(ctx, n.client)
			return nil
		})
	}
	_ = reads.Wait() // a value that cannot be read is no failure
}

func (c *candidate) readPresentValue(ctx context.Context, client aimx.Client) {
	const ringWait = time.Second
	record, _ := client.Lookup(ctx, c.key) // if this fails, so does the get
	if record.Buffer == aimx.Mailbox {
		c.storesNothing = true // its one tap is there to act on its messages
		return
	}
	value, err := client.Get(ctx, c.key, ringWait)
	c.value = value
	c.storesNothing = fault.Is(err, fault.CodeNoValue) && record.Buffer != aimx.Ring
}

// compare looks for the candidates' values among what each name has stored since it was listed.
// It reports false if some of those rows could not be read.
func (n *storedNames) compare(ctx context.Context, candidates []*candidate, names []string) bool {
	const timeToStore, mostRows = 50 * time.Millisecond, 2000
	select {
	case <-time.After(timeToStore):
	case <-ctx.Done():
		return false
	}
	for _, name := range names {
		rows, err := n.readRows(ctx, aimx.Query{Name: name, From: n.newest[name].At, Limit: mostRows})
		if err != nil || len(rows) == mostRows {
			return false
		}
		for _, c := range candidates {
			if slices.ContainsFunc(rows, func(row aimx.HistoryRow) bool { return c.holds(row.Value) }) {
				c.names = append(c.names, name)
			}
		}
	}
	return true
}

// couldBeBehind reports whether the other record could be the one behind the name that holds c's value.
// A record whose value cannot be read could be, if it is of c's type.
func (n *storedNames) couldBeBehind(ctx context.Context, other, c *candidate) bool {
	if other.value != nil || other.storesNothing {
		return slices.Contains(other.names, c.names[0])
	}
	own, err := n.client.Record(ctx, c.key)
	theirs, otherErr := n.client.Record(ctx, other.key)
	return err != nil || otherErr != nil || own.Type == theirs.Type
}
