package mcpserve

import (
	"context"
	"net/http"
	"time"
)

// acquire takes a slot, and waits for one unless ctx ends.
func acquire(ctx context.Context, slots chan<- struct{}) bool {
	if tryAcquire(slots) {
		return true
	}
	select {
	case slots <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func tryAcquire(slots chan<- struct{}) bool {
	select {
	case slots <- struct{}{}:
		return true
	default:
		return false
	}
}

// awaitFree waits until no slot is held, by taking them all for a moment.
func awaitFree(ctx context.Context, slots chan struct{}, most time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, most)
	defer cancel()
	for range cap(slots) {
		if !acquire(ctx, slots) {
			return
		}
		defer func() { <-slots }()
	}
}

// slots bound the requests that are held at once, in all and for each client.
type slots struct {
	all    chan struct{}
	shares *shares
}

func newSlots(most int, open bool) slots {
	return slots{make(chan struct{}, most), newShares(most, open)}
}

// take returns the refusal and its status if there is no slot for the client.
func (s slots) take(from sender) (status int, err *rpcError) {
	if taken, _ := s.shares.tryTake(from); !taken {
		return http.StatusTooManyRequests, errOverShare
	}
	if !tryAcquire(s.all) {
		s.shares.release(from)
		return http.StatusServiceUnavailable, errCrowded
	}
	return http.StatusOK, nil
}

func (s slots) release(from sender) {
	<-s.all
	s.shares.release(from)
}
