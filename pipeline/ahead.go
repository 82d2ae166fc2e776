package pipeline

import (
	"context"
	"sync"
)

// turn orders one of several reads whose round trips overlap.
type turn struct {
	once   sync.Once
	signal chan bool     // one value: whether the next step may start now
	come   chan struct{} // closed once the steps before have ended
	done   chan outcome
}

func (t *turn) let(next bool) { t.once.Do(func() { t.signal <- next }) }

// Sent tells that the op's request is on its way, so that the next step, if its op is marked
// Ahead, may send its own behind it instead of waiting for the reply.
func (c *Call) Sent() {
	if c.turn != nil {
		c.turn.let(true)
	}
}

// InTurn waits until the steps before have ended, and keeps the next from starting early. An op
// marked Ahead calls it before anything that takes long or leaves a trace. It fails if the step
// is not to run after all.
func (c *Call) InTurn() error {
	if c.turn == nil {
		return nil
	}
	c.turn.let(false)
	select {
	case <-c.turn.come:
		return nil
	case <-c.Done():
		return c.Err()
	}
}

// canRunAhead reports whether s is a plain read that needs nothing from first or the steps after it.
func (s *step) canRunAhead(first *step) bool {
	for _, earlier := range s.needs {
		if earlier.number >= first.number {
			return false
		}
	}
	return s.def.ahead && s.effect == Read && s.condition == nil && s.each == nil
}

// runAhead starts reads from the head of steps, each once the one before has sent its request,
// and settles them in order as if they had run one by one. It returns how many it took.
func (r *run) runAhead(steps []*step) int {
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	var turns []*turn
	for i, s := range steps {
		if !s.canRunAhead(steps[0]) || r.hindrance(s) != nil {
			break
		}
		t := &turn{signal: make(chan bool, 1), come: make(chan struct{}), done: make(chan outcome, 1)}
		turns = append(turns, t)
		if i == 0 {
			close(t.come)
		}
		go func() {
			o := r.perform(&Call{Context: ctx, run: r, step: s, turn: t})
			t.let(o.err == nil)
			t.done <- o
		}()
		if !<-t.signal {
			break
		}
	}
	for i, t := range turns {
		skip := r.hindrance(steps[i])
		if skip != nil {
			cancel()
		} else if i > 0 {
			close(t.come)
		}
		o := <-t.done
		if skip != nil {
			o = *skip
		}
		r.settle(steps[i], o)
	}
	return len(turns)
}
