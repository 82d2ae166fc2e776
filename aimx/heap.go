package aimx

import (
	"bytes"
	"context"

	"github.com/dustin/go-humanize"
)

// A board builds each reply as a JSON tree, prints it and copies the text, and halts if its heap
// runs out. These are the bytes that it must have free, measured on examples/board built with
// counters. They allow for fragments, and for the send buffer that an earlier reply has left behind.

// cost is that of a reply with an entry for each record.
type cost struct{ base, perRecord, perKeyByte int }

var (
	// metadataCost is that of a hello or a wildcard, for which the board gathers every record's metadata.
	metadataCost = cost{base: 1000, perRecord: 720, perKeyByte: 3}
	nodesCost    = cost{base: 800, perRecord: 960, perKeyByte: 6}
	recordsCost  = cost{base: 1000, perRecord: 4600, perKeyByte: 8}
)

const (
	edgeCost  = 1300
	stageCost = 1500
	// subscriptionCost is held for as long as one is open, and requestCost is left beside them for a get.
	subscriptionCost = 500
	requestCost      = 2200
	// defaultHeap is what a board is taken to have free unless its endpoint says otherwise. AimDB's serial demo has that much.
	defaultHeap = 10 << 10
)

func (c cost) of(keys []string) int {
	total := c.base + len(keys)*c.perRecord
	for _, key := range keys {
		total += len(key) * c.perKeyByte
	}
	return total
}

// valueCost is that of a write: the value is parsed, cloned, read back and printed.
func valueCost(value []byte) int {
	const perByte, perObject, perList, perMember = 16, 1300, 150, 150
	count := func(mark string) int { return bytes.Count(value, []byte(mark)) }
	return requestCost + perByte*len(value) + perObject*count("{") + perList*count("[") + perMember*count(",")
}

// queryCost is that of reading a query, whose name is the caller's own text.
func queryCost(params []byte) int {
	const perByte = 8
	return requestCost + perByte*len(params)
}

// heap returns the free heap that this client keeps to, or 0 for no bound.
func (c Client) heap(s *session) int { return s.link.peer.freeHeap() }

// checkHeap refuses what needs more than the board has free.
func (c Client) checkHeap(s *session, what string, need int) error {
	if e := s.checkHeap(c.heap(s), what, need); e != nil {
		return e
	}
	return nil
}

func (s *session) checkHeap(heap int, what string, need int) *Error {
	free := heap - len(s.slots)*subscriptionCost
	if heap == 0 || need <= free {
		return nil
	}
	e := errorf(Limit, "%s may need %s of the board's heap, which has %s free", what, humanize.IBytes(uint64(need)), humanize.IBytes(uint64(max(free, 0))))
	return e.WithHint(raiseHeap)
}

// checkListing works up from the smaller listings, each of which shows the size of the next.
func (c Client) checkListing(ctx context.Context, s *session, what listing) error {
	if what == keyList || c.heap(s) == 0 {
		return nil
	}
	keys, err := c.keys(ctx, s)
	if err != nil {
		return err
	}
	need, perFlow := nodesCost.of(keys), 0
	if what == recordList {
		need, perFlow = recordsCost.of(keys), stageCost
	}
	if err := c.checkHeap(s, string(what), need); err != nil || what == nodeList {
		return err
	}
	graph, err := c.nodes(ctx, s)
	if err != nil {
		return err
	}
	if what == edgeList {
		need, perFlow = nodesCost.base, edgeCost
	}
	for _, n := range graph.Nodes {
		need += n.flows() * perFlow
	}
	return c.checkHeap(s, string(what), need)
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
