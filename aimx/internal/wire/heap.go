package wire

import (
	"math"

	"github.com/dustin/go-humanize"

	"aimpipe/internal/fault"
)

// A board builds each reply as a JSON tree, prints it and copies the text, and halts if its heap
// runs out. The costs here and in the client are the bytes that it must have free, measured on
// examples/board built with counters. They allow for fragments, and for the send buffer that an
// earlier reply has left behind.

const (
	// Unbounded is the free heap of an instance that is no microcontroller.
	Unbounded = math.MaxInt
	// DefaultHeap is what AimDB's serial demo has free.
	DefaultHeap = 10 << 10
	// RequestCost is that of a get, and subscriptionCost is held for as long as a subscription is open.
	RequestCost      = 2200
	subscriptionCost = 500
)

// defaultHeap returns what a board with so many records is taken to have free, unless its endpoint says
// otherwise. As in AimDB's serial demo, the records take their share of a heap of 32 KiB.
func defaultHeap(records int) int {
	// A record takes 690 bytes. The rest of its share allows for what subscriptions leave behind, which tells on a full board.
	const withoutRecords, perRecord = 19 << 10, 780
	const least = 4 << 10 // this still allows a get, a small set and a few subscriptions
	return max(least, min(DefaultHeap, withoutRecords-records*perRecord))
}

// Cost is the heap that a board needs for a reply with an entry for each record.
type Cost struct{ Base, PerRecord, PerKeyByte int }

// MetadataCost is that of a hello or a wildcard, for which the board gathers every record's metadata.
var MetadataCost = Cost{Base: 1000, PerRecord: 720, PerKeyByte: 3}

// Of returns the bytes needed on a board with those keys.
func (c Cost) Of(keys []string) int {
	total := c.Base + len(keys)*c.PerRecord
	for _, key := range keys {
		total += len(key) * c.PerKeyByte
	}
	return total
}

// FreeHeap returns the bytes that the instance has free when idle, or [Unbounded].
func (s *Session) FreeHeap() int { return s.connection.peer.freeHeap() }

// CheckHeap refuses what needs more than the board has free beside its subscriptions.
func (s *Session) CheckHeap(what string, need int) error {
	if e := s.checkHeap(what, need); e != nil {
		return e
	}
	return nil
}

func (s *Session) checkHeap(what string, need int) *fault.Error {
	free := max(s.FreeHeap()-len(s.slots)*subscriptionCost, 0)
	if need <= free {
		return nil
	}
	return fault.New(fault.CodeLimit, "%s may need %s of the board's heap, which has %s free", what, humanize.IBytes(uint64(need)), humanize.IBytes(uint64(free))).
		WithHint("if the board has more free, set heap=SIZE in the endpoint (the default is at most 10KiB, and too high a figure can halt the board); " +
			"heap=unlimited is for an instance that is no microcontroller")
}
