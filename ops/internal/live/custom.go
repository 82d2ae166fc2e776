package live

import (
	"encoding/json"
	"errors"
	"sync/atomic"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/ops/internal/audit"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

// Custom makes the Run of an op that another program defines, whose writes obey the rules of set_record's.
func Custom[P instance.Targeted, R any](o *Ops, writes bool, do func(*pipeline.Call, aimx.Client, P) (R, error)) func(*pipeline.Call, P) (R, error) {
	guarded := func(c *pipeline.Call, client aimx.Client, p P) (R, error) {
		w := &customWrites{ops: o, call: c, client: client}
		result, err := do(c, client.Intercept(w.make), p)
		return result, w.outcome(err)
	}
	reading, writing := instance.Reading(o.instances, guarded), writing(o, guarded)
	return func(c *pipeline.Call, p P) (R, error) {
		if _, effect := c.Op(); writes || effect == pipeline.Write {
			return writing(c, p)
		}
		return reading(c, p)
	}
}

// customWrites are those of one run of a custom op.
type customWrites struct {
	ops    *Ops
	call   *pipeline.Call
	client aimx.Client

	applied, inDoubt atomic.Bool
}

type customAudit struct {
	Method string          `json:"method"`
	To     json.RawMessage `json:"to,omitempty"`
}

func (w *customWrites) make(write aimx.Write, send func() error) error {
	name, effect := w.call.Op()
	if effect != pipeline.Write {
		return fault.New(fault.CodeNotAllowed, "%s tried to change the instance, and is not declared to", name).
			WithHint("define the op with Effect: pipeline.Write")
	}
	if w.call.DryRun() {
		return fault.New(fault.CodeNotAllowed, "%s tried to change the instance in a dry run", name).
			WithHint("its Preview and Verify must only read")
	}
	if write.Value != nil {
		if err := w.ops.checkValue(w.call, w.client, write.Key, write.Value); err != nil {
			return err
		}
		if err := w.ops.checkBesideSettings(w.call, w.client, write.Key, write.Value); err != nil {
			return err
		}
	}
	err := w.ops.change(w.call, w.client, audit.Entry{Op: name, Record: write.Key, Change: customAudit{write.Method, write.Value}}, send)
	if err == nil {
		w.applied.Store(true)
	} else if cause, ok := errors.AsType[*fault.Error](err); ok && cause.InDoubt {
		w.inDoubt.Store(true)
	}
	return err
}

// outcome makes the op's error true of all its writes, whatever the op has made of theirs.
func (w *customWrites) outcome(err error) error {
	if err == nil && w.inDoubt.Load() {
		w.call.Note("a write left and no answer came, so it may not have been applied")
	}
	if err == nil || !w.inDoubt.Load() && !w.applied.Load() {
		return err
	}
	worded := fault.From(err)
	worded.Applied = pipeline.AppliedYes
	if w.inDoubt.Load() {
		worded.Applied = pipeline.AppliedUnknown
	}
	return worded
}
