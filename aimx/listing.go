package aimx

import (
	"context"
	"encoding/json"
	"errors"

	"aimpipe/internal/fault"
)

// listing is a method whose reply grows with the number of records. It can pass TCP's limit on a
// frame, and a board builds it whole on its heap.
type listing string

const (
	keyList    listing = "graph.topo_order"
	edgeList   listing = "graph.edges"
	nodeList   listing = "graph.nodes"
	recordList listing = "record.list"
)

var listingsBySize = []listing{keyList, nodeList, edgeList, recordList}

const (
	raiseHeap = "if the board has more heap free, set heap=SIZE in the endpoint (the default is 10KiB, and too high a figure can halt the board); " +
		"heap=unlimited is for an instance that is no microcontroller"
	giveHeap = "set heap=SIZE in the endpoint to what the board really has free"
)

// ask sends a listing, unless it is known not to fit, which is a [Limit].
func (c Client) ask(ctx context.Context, s *session, what listing) (json.RawMessage, error) {
	if s.standIn != nil {
		return s.standIn.Reply(ctx, string(what))
	}
	if s.recorded != nil {
		return s.recorded.listing(what)
	}
	if err := c.mayAsk(ctx, s, what); err != nil {
		return nil, err
	}
	raw, err := s.send(func() *request { return s.queueListing(what) }).wait(ctx)
	if refused(err, "not_found", "method_not_found") {
		return nil, errorf(Unsupported, "the instance does not serve %s", what).WithHint("it needs aimdb-core 1.0 or later")
	}
	return raw, err
}

func askList[T any](ctx context.Context, c Client, s *session, what listing) ([]T, error) {
	raw, err := c.ask(ctx, s, what)
	if err != nil {
		return nil, err
	}
	return parseList[T](what, raw)
}

func parseList[T any](what listing, raw json.RawMessage) (list []T, err error) {
	if json.Unmarshal(raw, &list) != nil {
		return nil, malformed(string(what))
	}
	return list, nil
}

func (c Client) mayAsk(ctx context.Context, s *session, what listing) error {
	p := s.link.peer
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case s.topics && what != recordList:
		return notOnWebSocket(string(what))
	case s.hangsUp && p.tooLarge(what):
		return errorf(Limit, "the reply to %s is too large for the instance's TCP server, which hangs up over 64 KiB", what).
			WithHint("raise max_frame on the application's TcpServer, or use another transport")
	case !s.board:
		return nil
	}
	if earlier, ok := p.silencedBy(what); ok {
		return errorf(Limit, "%s is not sent, since the board fell silent after %s, probably out of memory", what, earlier).
			WithHint("reset the board, and %s", giveHeap)
	}
	return c.checkListing(ctx, s, what)
}

// queueListing also learns from a listing that ends the session.
func (s *session) queueListing(what listing) *request {
	l := s.link
	if !s.board {
		return s.queue(string(what), nil, func(r *request) {
			switch {
			case s.hangsUp && r.err == nil:
				l.peer.answered(what)
			case s.hangsUp && lostInFlight(r.err):
				if r.hungUp {
					l.peer.hungUpOn(what)
				}
				r.err = inDoubt(r.err, false) // the next try knows more, so this one does not count
			}
		})
	}
	// An answer before it shows that the board was up, and one after it that only a frame was lost.
	// A frame that loses its end takes the next one with it, so two follow.
	before := s.barrier(nil)
	r := s.queue(string(what), nil, func(r *request) {
		e, failed := errors.AsType[*Error](r.err)
		if !failed || !e.InDoubt || before.err != nil || l.session == s || l.replyBegan() || errors.Is(e, errShutDown) {
			return
		}
		l.peer.fellSilentAfter(what)
		l.overdue, l.overdueID = what, r.id
		r.err = errorf(e.Code, "the board fell silent after %s, so it has probably run out of memory", what).
			WithHint("reset the board, and %s", giveHeap).Because(fault.ErrSilent)
	})
	s.barrier(nil)
	s.barrier(nil)
	return r
}
