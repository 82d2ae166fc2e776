package designops

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"aimpipe/aimx"
	"aimpipe/design"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

// observedKeys describes listed records, with their links and tasks if the instance shows its graph.
func observedKeys(c *pipeline.Call, client aimx.Client, records []aimx.Record) []design.ObservedKey {
	const missing = "links and tasks are left out, since the instance's graph could not be read"
	graph, err := client.Nodes(c)
	if err != nil {
		graph = &aimx.Graph{}
		if !instance.NoRoom(c, err, missing) {
			c.Note("%s: %v", missing, err)
		}
	}
	live := make([]design.ObservedKey, len(records))
	for i, r := range records {
		live[i] = design.ObservedKey{Key: r.Key, Type: r.Type, Buffer: r.Buffer, Capacity: r.Capacity}
		if node, shown := graph.Node(r.Key); shown {
			live[i].Links = &design.ObservedLinks{Inbound: node.Origin.Kind() == "link", Outbound: node.OutboundLink, Protocol: node.Origin.Field("protocol"), Address: node.Origin.Field("address")}
			live[i].Flow = &design.ObservedFlow{Origin: node.Origin.Kind(), Inputs: node.Inputs(), Taps: node.Taps}
		}
	}
	return live
}

// readValues reads that many values of each group of records, from its first few keys. Mailboxes are left
// alone, since reading takes the message. The caller reports a group that yields none.
func readValues(c *pipeline.Call, client aimx.Client, groups [][]*design.ObservedKey, values int, ringWait time.Duration) {
	const tries, timeout = 3, 10 * time.Second
	ctx, cancel := context.WithTimeout(c, timeout+2*ringWait)
	defer cancel()
	if traits, err := client.Traits(ctx); err != nil || traits.Board {
		ringWait = 0 // waiting would take one of the application's few reader slots
	}
	sideBySide(groups, func(_ int, group []*design.ObservedKey) {
		group = slices.DeleteFunc(group, func(r *design.ObservedKey) bool { return r.Buffer != aimx.Ring && r.Buffer != aimx.SingleLatest })
		// Rings last, since they make us wait.
		slices.SortStableFunc(group, func(a, b *design.ObservedKey) int { return cmp.Compare(a.Capacity, b.Capacity) })
		wait, read := ringWait, 0
		for _, r := range group[:min(len(group), tries)] {
			value, err := client.Get(ctx, r.Key, wait)
			if err == nil {
				r.Value = value
				read++
			} else if r.Buffer == aimx.Ring {
				wait = ringWait / tries // one silent ring makes more of them likely
			}
			if read == values {
				return
			}
		}
	})
}

// sideBySide calls do for a few items at a time, and returns when all are done.
func sideBySide[T any](items []T, do func(int, T)) {
	const together = 16
	var running sync.WaitGroup
	turns := make(chan struct{}, together)
	for i, item := range items {
		turns <- struct{}{}
		running.Go(func() {
			defer func() { <-turns }()
			do(i, item)
		})
	}
	running.Wait()
}
