package source

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/timespec"
)

// storedNames is what is known of the names in an instance's persistence. AimDB does not list them,
// and an application may store a record under any name. So they are learnt from a query for the
// newest rows of every name, which must cover a short span, since it costs as much as the span has rows.
type storedNames struct {
	client aimx.Client
	// readFile, if set, answers a query from the history file, in place of the instance.
	readFile func(context.Context, aimx.Query) ([]aimx.HistoryRow, error)
	// hasRecords and hasNames are set once those have been asked for.
	hasRecords, hasNames bool
	// isDown is set once isUp has found the instance down, so that it is not waited for twice.
	isDown bool
	// newest has the latest value of each name that was stored after since.
	newest map[string]aimx.Value
	since  time.Time
	// rowsPerSecond is how fast the instance has been storing lately.
	rowsPerSecond float64
	// unlisted is why the instance would not give its names.
	unlisted error

	// keys are those of the instance's records, and graph has their taps. Both are nil if the instance cannot list them.
	keys  []string
	graph *aimx.Graph
	// renamed has the stored name of each key for which another name was found, and compared the names that were tried.
	renamed  map[string]string
	compared int
}

const (
	// recent is how far back the names are looked for at first, which is harmless in any table.
	recent = 10 * time.Second
	// harmlessRows is how many rows a query may cover. AimDB ranks them in about a tenth of a second.
	harmlessRows = 20_000
)

// listRecords asks for the keys and the taps, which does not involve the storage. A history can be
// read without them, so it fails only if the instance is down.
func (n *storedNames) listRecords(ctx context.Context) error {
	if n.hasRecords {
		return nil
	}
	index, err := n.client.Index(ctx)
	if fault.IsDown(err) {
		return err
	}
	n.hasRecords = true
	for _, record := range index {
		n.keys = append(n.keys, record.Key)
	}
	if graph, err := n.client.Nodes(ctx); err == nil {
		n.graph = graph
	}
	return nil
}

// isUp lists the records, and reports whether the instance has answered.
func (n *storedNames) isUp(ctx context.Context) bool {
	if !n.isDown {
		n.isDown = n.listRecords(ctx) != nil
	}
	return !n.isDown
}

// listRecent lists the names that were stored lately.
func (n *storedNames) listRecent(ctx context.Context) error {
	err := n.list(ctx, time.Now().Add(-recent))
	// The reply may be too large for the transport, or beyond the token's rights. One name can still be read.
	if fault.Is(err, fault.CodeLimit) || fault.Is(err, fault.CodeDenied) {
		n.unlisted = err
	} else if err != nil {
		return err
	}
	n.hasNames = true
	return nil
}

// listOlder lists the names of the whole span that starts at from, if the instance stores slowly
// enough for that to be harmless. An open span is listed as far back as is harmless. It reports whether it has found more names.
func (n *storedNames) listOlder(ctx context.Context, from time.Time) bool {
	if n.rowsPerSecond > 0 {
		furthest := time.Now().Add(-time.Duration(harmlessRows/n.rowsPerSecond) * time.Second)
		from = cmp.Or(from, furthest)
		if from.Before(furthest) {
			return false
		}
	}
	known := len(n.newest)
	return n.unlisted == nil && from.Before(n.since) && n.list(ctx, from) == nil && len(n.newest) > known
}

// listBackTo lists the names that were stored from a time on, in windows that are each harmless.
// It does nothing if that would take more than so many queries.
func (n *storedNames) listBackTo(ctx context.Context, from time.Time, mostQueries int) {
	window := time.Duration(harmlessRows / max(n.rowsPerSecond, 1) * float64(time.Second))
	if n.unlisted != nil || int(n.since.Sub(from)/window) >= mostQueries {
		return
	}
	for n.since.After(from) {
		start := timespec.Later(from, n.since.Add(-window))
		rows, err := n.readRows(ctx, aimx.Query{From: start, To: n.since, Limit: 1})
		if err != nil {
			return // The records are then asked for one by one, which reports any lasting cause.
		}
		for _, row := range rows {
			if _, hasNewer := n.newest[row.Name]; !hasNewer {
				n.newest[row.Name] = row.Value
			}
		}
		n.since = start
	}
}

// list asks for the two newest rows of every name. The time between them tells how fast the name is stored.
func (n *storedNames) list(ctx context.Context, from time.Time) error {
	rows, err := n.readRows(ctx, aimx.Query{From: from, Limit: 2})
	if err != nil {
		return err
	}
	n.newest = map[string]aimx.Value{}
	n.since = from
	n.rowsPerSecond = 0
	for _, row := range rows {
		interval := recent
		if previous, seen := n.newest[row.Name]; seen {
			interval = max(row.At.Sub(previous.At), time.Millisecond)
		}
		n.rowsPerSecond += 1 / interval.Seconds()
		n.newest[row.Name] = row.Value
	}
	return nil
}

// readRows returns the rows of a query that is known to be small, oldest first.
func (n *storedNames) readRows(ctx context.Context, q aimx.Query) (rows []aimx.HistoryRow, err error) {
	if n.readFile != nil {
		return n.readFile(ctx, q)
	}
	for page, err := range n.client.WalkStored(ctx, q) {
		if err != nil {
			return nil, err
		}
		rows = append(page.Rows, rows...)
	}
	return rows, nil
}

// all returns what a pattern may match: the instance's keys, and then the stored names.
func (n *storedNames) all() []string {
	return slices.Concat(n.keys, slices.Sorted(maps.Keys(n.newest)))
}

func (n *storedNames) nameOf(key string) string { return cmp.Or(n.renamed[key], key) }

func (n *storedNames) wasSeen(key string) bool { return n.newest[n.nameOf(key)].Data != nil }

// hasTap reports whether the record has a tap, which is how AimDB stores. Without a graph, any record may have one.
func (n *storedNames) hasTap(key string) bool {
	if n.graph == nil {
		return true
	}
	node, _ := n.graph.Node(key)
	return node.Taps > 0
}

// isSparse reports whether a query for the key can cover any span at little cost. That holds for a
// record without a tap, unless another key begins with its own: AimDB ranks the rows of those too.
func (n *storedNames) isSparse(key string) bool {
	beginsWithIt := func(other string) bool { return other != key && strings.HasPrefix(other, key) }
	return slices.Contains(n.keys, key) && !n.hasTap(key) && !n.wasSeen(key) && !slices.ContainsFunc(n.all(), beginsWithIt)
}

// isUnaccountedFor reports whether the record may be stored under a name that has not been found.
func (n *storedNames) isUnaccountedFor(key string) bool {
	return n.graph != nil && n.hasTap(key) && !n.wasSeen(key)
}

// rulesOut reports whether the record is known to have no rows from that time on, so that asking would be a waste.
func (n *storedNames) rulesOut(key string, from time.Time) bool {
	listedInFull := n.newest != nil && !from.Before(n.since)
	return !n.wasSeen(key) && (listedInFull || !n.hasTap(key))
}

// belongsToOneOf reports whether a stored name is that of one of the keys, so that its rows would be read twice.
func (n *storedNames) belongsToOneOf(name string, keys []string) bool {
	for key, stored := range n.renamed {
		if stored == name && slices.Contains(keys, key) {
			return true
		}
	}
	return false
}
