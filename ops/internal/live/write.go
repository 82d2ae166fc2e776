package live

import (
	"context"
	"errors"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/ops/internal/audit"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

// change makes one audited change to an instance. Its error says whether it was applied.
func (o *Ops) change(c *pipeline.Call, client aimx.Client, entry audit.Entry, send func() error) error {
	if err := c.MayWrite(); err != nil {
		return err
	}
	entry.Target = client.Endpoint().String()
	return o.audit.Apply(c, entry, func() error {
		err := send()
		cause, ok := errors.AsType[*fault.Error](err)
		if !ok || !cause.InDoubt {
			return asNotSent(err)
		}
		doubt := *cause // the client may share it between calls
		doubt.Applied = pipeline.AppliedUnknown
		return doubt.WithHint("the request left and no answer came, so check the instance before sending it again; %s", cause.Hint)
	})
}

// writing makes the Run of a write that reads first, and so may meet the call's end before it sends.
func writing[P instance.Targeted, R any](o *Ops, do func(*pipeline.Call, aimx.Client, P) (R, error)) func(*pipeline.Call, P) (R, error) {
	return instance.Writing(o.instances, func(c *pipeline.Call, client aimx.Client, p P) (R, error) {
		result, err := do(c, client, p)
		return result, asNotSent(err)
	})
}

// asNotSent words the end of a call's context. Package aimx reports that only before a write has left, so nothing was changed.
func asNotSent(err error) error {
	_, worded := errors.AsType[*fault.Error](err)
	switch {
	case !worded && errors.Is(err, context.Canceled):
		return fault.New(fault.CodeCancelled, "the call was cancelled before the write was sent")
	case !worded && errors.Is(err, context.DeadlineExceeded):
		return fault.New(fault.CodeTimeout, "the call ended before the write was sent")
	}
	return err
}

type resetResult struct {
	Reset   bool   `json:"reset" doc:"False if the instance was built without them."`
	Message string `json:"message"`
}

func (o *Ops) resetBufferMetrics() *pipeline.Definition {
	return o.resetOp("reset_buffer_metrics", "buffer counters", instance.Counters, aimx.Client.ResetCounters)
}

func (o *Ops) resetStageProfiling() *pipeline.Definition {
	return o.resetOp("reset_stage_profiling", "stage timings", instance.Timings, aimx.Client.ResetTimings)
}

func (o *Ops) resetOp(name, what, feature string, reset func(aimx.Client, context.Context) error) *pipeline.Definition {
	return define(o, pipeline.Op[instance.Target, resetResult]{
		Name:     name,
		Summary:  "Zeroes the " + what + " of every record, for all clients.",
		Keywords: "clear zero restart measurement",
		Example:  `[{"op":"` + name + `"}]`,
		Effect:   pipeline.Write,
		Verify:   verifying(o, func(c *pipeline.Call, client aimx.Client, _ instance.Target) error { return client.Ping(c) }),
		Run: instance.Writing(o.instances, func(c *pipeline.Call, client aimx.Client, p instance.Target) (resetResult, error) {
			absent := false
			err := o.change(c, client, audit.Entry{Op: name, Change: "zero the " + what}, func() error {
				err := reset(client, c)
				if fault.Is(err, fault.CodeUnsupported) {
					traits, unreached := client.Traits(c)
					absent = unreached == nil && !traits.Topics
				}
				return err
			})
			if absent {
				return resetResult{false, "the instance has no " + what + ": " + instance.BuildWith(c, client, feature)}, nil
			}
			return resetResult{true, "the " + what + " of all records are zero"}, err
		}),
	})
}

// verifying makes a write's Verify from a function that needs the instance.
func verifying[P instance.Targeted](o *Ops, verify func(*pipeline.Call, aimx.Client, P) error) func(*pipeline.Call, P) error {
	run := instance.Writing(o.instances, func(c *pipeline.Call, client aimx.Client, p P) (any, error) { return nil, verify(c, client, p) })
	return func(c *pipeline.Call, p P) error {
		_, err := run(c, p)
		return err
	}
}
