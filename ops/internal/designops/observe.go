package designops

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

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
		if !instance.IsListingTooLarge(c, err, missing) {
			c.Note("%s: %v", missing, err)
		}
	}
	info, _, err := client.Info(c)
	if err != nil {
		c.Note("no key is taken to be writable, since the instance's greeting could not be read: %v", err)
	}
	observed := make([]design.ObservedKey, len(records))
	for i, r := range records {
		observed[i] = design.ObservedKey{Key: r.Key, Type: r.Type, Buffer: r.Buffer, Capacity: r.Capacity}
		observed[i].Writable = slices.Contains(info.WritableRecords, r.Key)
		if node, shown := graph.Node(r.Key); shown {
			observed[i].Node = &design.ObservedNode{
				Origin: node.Origin.Kind(), Inputs: node.Inputs(), Taps: node.Taps,
				Protocol: node.Origin.Field("protocol"), Address: node.Origin.Field("address"), Outbound: node.OutboundLink,
			}
		}
	}
	return observed
}

// addTaskNames fills in the names of the tasks at each key. Only the full listing has them, and only with counters.
// Where it cannot be read, the comparison says that the names are unchecked.
func addTaskNames(ctx context.Context, client aimx.Client, observed []design.ObservedKey) {
	listing, _ := client.Records(ctx)
	names := map[string][]string{}
	for _, record := range listing {
		for _, stage := range record.Stages() {
			if stage.Name != "" && stage.Type != "link" {
				names[record.Key] = append(names[record.Key], stage.Name)
			}
		}
	}
	if len(names) == 0 {
		return
	}
	for i, k := range observed {
		observed[i].Tasks = append([]string{}, names[k.Key]...)
	}
}

// readsAtOnce is how many keys, or members of the fleet, are read side by side.
const readsAtOnce = 16

// sideBySide calls read for each item, and returns when all are done. A failure is for read to keep: it stops no other.
func sideBySide[T any](items []T, read func(index int, item T)) {
	var running errgroup.Group
	running.SetLimit(readsAtOnce)
	for i, item := range items {
		running.Go(func() error {
			read(i, item)
			return nil
		})
	}
	_ = running.Wait() // none of them returns an error
}

// readValues reads that many values of each group of keys. The caller reports a group that yields none.
func readValues(c *pipeline.Call, client aimx.Client, groups [][]*design.ObservedKey, wanted int, ringWait time.Duration) {
	const timeout = 10 * time.Second
	ctx, cancel := context.WithTimeout(c, timeout+2*ringWait)
	defer cancel()
	if traits, err := client.Traits(ctx); err != nil || traits.Board {
		ringWait = 0 // waiting would take one of the application's few reader slots
	}
	sideBySide(groups, func(_ int, group []*design.ObservedKey) { readGroup(ctx, client, group, wanted, ringWait) })
}

// readGroup tries the first few keys of a group. It leaves mailboxes alone, since reading takes the message.
func readGroup(ctx context.Context, client aimx.Client, group []*design.ObservedKey, wanted int, ringWait time.Duration) {
	const tries = 3
	group = slices.DeleteFunc(group, func(k *design.ObservedKey) bool { return k.Buffer != aimx.Ring && k.Buffer != aimx.SingleLatest })
	// Only rings have a capacity. They go last, since they make us wait.
	slices.SortStableFunc(group, func(a, b *design.ObservedKey) int { return cmp.Compare(a.Capacity, b.Capacity) })
	wait, read := ringWait, 0
	for _, k := range group[:min(len(group), tries)] {
		value, err := client.Get(ctx, k.Key, wait)
		if err == nil {
			k.Value = value
			read++
		} else if k.Buffer == aimx.Ring {
			wait = ringWait / tries // one silent ring makes more of them likely
		}
		if read == wanted {
			return
		}
	}
}
