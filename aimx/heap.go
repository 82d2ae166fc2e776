package aimx

import (
	"bytes"
	"context"

	"aimpipe/aimx/internal/wire"
)

// These are the bytes of heap that a board must have free for a request. The file heap.go of the
// package wire says how they were measured.
var (
	nodesCost   = wire.Cost{Base: 800, PerRecord: 960, PerKeyByte: 6}
	recordsCost = wire.Cost{Base: 1000, PerRecord: 4600, PerKeyByte: 8}
)

const (
	edgeCost  = 1300
	stageCost = 1500
)

// valueCost is that of a write: the value is parsed, cloned, read back and printed.
func valueCost(value []byte) int {
	const perByte, perObject, perList, perMember = 16, 1300, 150, 150
	count := func(mark string) int { return bytes.Count(value, []byte(mark)) }
	return wire.RequestCost + perByte*len(value) + perObject*count("{") + perList*count("[") + perMember*count(",")
}

// queryCost is that of reading a query, whose name is the caller's own text.
func queryCost(params []byte) int {
	const perByte = 8
	return wire.RequestCost + perByte*len(params)
}

// checkHeapFor refuses a listing that may not fit a board. It works up from the smaller listings:
// the keys show the size of the nodes, and the nodes show how many edges and stages there are.
func (l *listings) checkHeapFor(ctx context.Context, s *wire.Session, what wire.Listing) error {
	if what == wire.KeyList || s.FreeHeap() == wire.Unbounded {
		return nil
	}
	keys, err := l.keys(ctx)
	if err != nil {
		return err
	}
	need := nodesCost.Of(keys)
	if what == wire.RecordList {
		need = recordsCost.Of(keys)
	}
	if err := s.CheckHeap(string(what), need); err != nil || what == wire.NodeList {
		return err
	}
	graph, err := l.nodes(ctx)
	if err != nil {
		return err
	}
	flows := 0
	for _, n := range graph.Nodes {
		flows += n.flows()
	}
	if what == wire.EdgeList {
		return s.CheckHeap(string(what), nodesCost.Base+flows*edgeCost)
	}
	return s.CheckHeap(string(what), need+flows*stageCost)
}

// flows counts a record's edges, each of which may also have a stage with timings.
func (n Node) flows() int {
	flows := n.Taps + len(n.Inputs())
	if kind := n.Origin.Kind(); kind == "source" || kind == "link" {
		flows++
	}
	if n.OutboundLink {
		flows += 2 // the node does not say how many
	}
	return flows
}
