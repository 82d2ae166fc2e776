package wire

import (
	"context"
	"encoding/json"
	"errors"

	"aimpipe/internal/fault"
)

// Listing is a method whose reply grows with the number of records. It can pass TCP's limit on a
// frame, and a board builds it whole on its heap.
type Listing string

// The listings.
const (
	KeyList    Listing = "graph.topo_order"
	NodeList   Listing = "graph.nodes"
	EdgeList   Listing = "graph.edges"
	RecordList Listing = "record.list"
)

var listingsBySize = []Listing{KeyList, NodeList, EdgeList, RecordList}

const resetAndLowerHeap = "reset the board, and set heap=SIZE in the endpoint to what it really has free"

// List asks for a listing. One that has proved too large for the instance is not sent again, and fails with the code limit.
func (s *Session) List(ctx context.Context, what Listing) (json.RawMessage, error) {
	if s.IsWebSocket && what != RecordList {
		return nil, notOnWebSocket(string(what))
	}
	if s.ClosesOnLargeFrame && s.connection.peer.isTooLarge(what) {
		return nil, fault.New(fault.CodeLimit, "the reply to %s is too large for the instance's TCP server, which hangs up over 64 KiB", what).
			WithHint("raise max_frame on the application's TcpServer, or use another transport")
	}
	if earlier := s.connection.peer.fatalUpTo(what); earlier != "" {
		return nil, fault.New(fault.CodeLimit, "%s is not sent, since the board fell silent after %s, probably out of memory", what, earlier).
			WithHint(resetAndLowerHeap)
	}
	reply, err := s.send(ctx, func() *request {
		if s.IsBoard {
			return s.queueBoardListing(what)
		}
		return s.queue(string(what), nil, func(r *request) { s.learnListingSize(what, r) })
	})
	if Refused(err, "not_found", "method_not_found") {
		return nil, fault.New(fault.CodeUnsupported, "the instance does not serve %s", what).WithHint("it needs aimdb-core 1.0 or later")
	}
	return reply, err
}

// learnListingSize remembers whether a TCP server sent a listing or closed the connection on it.
func (s *Session) learnListingSize(what Listing, r *request) {
	if r.err == nil {
		s.connection.peer.noteAnswered(what)
	}
	if r.closedOn {
		s.connection.peer.noteClosedOn(what)
	}
	if s.ClosesOnLargeFrame && LostInFlight(r.err) {
		r.err = SetInDoubt(r.err, false) // the next try knows more, so this one does not count against the caller's tries
	}
}

// queueBoardListing sends a listing between barriers, to learn whether it halts the board. An answer
// before it shows that the board was up, and one after it that only a frame was lost. A frame that
// loses its end takes the next one with it, so two barriers follow.
func (s *Session) queueBoardListing(what Listing) *request {
	c := s.connection
	before := s.queueBarrier(nil)
	r := s.queue(string(what), nil, func(r *request) {
		e, failed := errors.AsType[*fault.Error](r.err)
		fellSilent := failed && e.InDoubt && before.err == nil && c.session != s && !c.replyBegan()
		if r.err == nil {
			c.peer.noteAnswered(what)
		}
		if !fellSilent || errors.Is(e, errShuttingDown) {
			return
		}
		// A board that halts can take its USB port with it, but so does a pulled cable.
		if errors.Is(e, ErrConnectionLost) {
			c.peer.noteClosedOn(what)
			if !c.peer.isTooLarge(what) {
				return
			}
		}
		c.peer.noteSilentAfter(what)
		c.overdue, c.overdueID = what, r.id
		r.err = fault.New(e.Code, "the board fell silent after %s, so it has probably run out of memory", what).
			WithHint(resetAndLowerHeap).Because(fault.ErrSilent)
	})
	s.queueBarrier(nil)
	s.queueBarrier(nil)
	return r
}
