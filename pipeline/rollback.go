package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"aimpipe/internal/rawjson"
)

// Undo puts one write back. It returns the write's entry in the answer's rolled_back, or nil if
// nothing was written, and whether all is now as it was. Its Call belongs to no step, and has a
// deadline of its own.
type Undo func(*Call) (entry any, restored bool)

// Rollback reports whether the call's writes are to be put back if it fails.
func (c *Call) Rollback() bool { return c.run.plan.rollback }

// OnRollback keeps undo, which holds about size bytes, until the call ends. An op that is
// [Op.Undoable] calls it before it sends its write, and sends nothing if it fails.
func (c *Call) OnRollback(size int, undo Undo) error {
	if err := c.run.undoAccount.Reserve(size + elementCost); err != nil {
		return err
	}
	c.run.mu.Lock()
	defer c.run.mu.Unlock()
	c.run.undos = append(c.run.undos, undo)
	return nil
}

// keepTimeForRollback moves the steps' deadline forward, so that a slow read and a slow write of the
// rollback still fit before the host gives up on the call.
func (r *run) keepTimeForRollback() {
	if deadline, ok := r.ctx.Deadline(); ok {
		kept := min(2*r.registry.options.WriteMargin, time.Until(deadline)/3)
		r.ctx, r.cancel = context.WithDeadline(r.ctx, deadline.Add(-kept))
	}
}

// rollBack undoes the writes of a call that has failed or was cancelled. It goes on past the
// call's end: a late answer is better than equipment left half changed.
func (r *run) rollBack(report *Report) {
	if report.OK() {
		if !errors.Is(r.ctx.Err(), context.Canceled) {
			return
		}
		report.Err = asError(r.ctx.Err())
	}
	var entries []string
	left := 0
	for _, undo := range slices.Backward(readLocked(r, &r.undos)) {
		var restored atomic.Bool // an undo that hangs is left running
		entry, err := r.afterSteps(func(c *Call) (any, error) {
			entry, ok := undo(c)
			restored.Store(ok)
			return entry, nil
		})
		if err != nil {
			entry = `{"outcome":"failed","error":` + errorJSON(err) + "}"
		}
		if entry == "null" {
			continue
		}
		entries = append(entries, entry)
		if !restored.Load() {
			left++
		}
	}
	report.RolledBack = rawjson.List(entries)
	if left > 0 {
		report.Notes = append(report.Notes, fmt.Sprintf("%d of %d writes were not put back", left, len(entries)))
	}
}
