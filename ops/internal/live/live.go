// Package live has the ops that read and change a running instance, and its resources.
package live

import (
	"cmp"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/fleet"
	"aimpipe/internal/health/check"
	"aimpipe/ops/internal/audit"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

// Ops holds what the live ops share.
type Ops struct {
	instances *instance.Set
	// checker has the expectations, which a write must meet.
	checker *check.Checker
	audit   audit.Log
	drains  drains
	locks   keyedLocks
}

// New returns the live ops on those instances.
func New(instances *instance.Set, checker *check.Checker, log audit.Log) *Ops {
	return &Ops{instances: instances, checker: checker, audit: log, drains: drains{open: map[drainKey]*drain{}}}
}

// Add registers the ops.
func (o *Ops) Add(r *pipeline.Registry) {
	r.Add(o.discoverInstances(), o.getInstanceInfo())
	r.Add(o.listRecords())
	r.Add(o.getRecord(), o.querySchema(), o.drainRecord())
	r.Add(o.getBufferMetrics(), o.getStageProfiling(), o.graphNodes(), o.graphEdges(), o.graphTopoOrder())
	r.Add(o.snapshot(), o.lineage())
	r.Add(o.setRecord(), o.resetBufferMetrics(), o.resetStageProfiling())
}

// define adds to the op's own Check that its endpoint can be used.
func define[P instance.Targeted, R any](o *Ops, op pipeline.Op[P, R]) *pipeline.Definition {
	own, usable := op.Check, instance.Check[P](o.instances)
	op.Check = usable
	if own != nil {
		op.Check = func(p P) error { return cmp.Or(own(p), usable(p)) }
	}
	return pipeline.Define(op)
}

// defineRead completes an op that reads an instance. read does the work. Before that, the pipeline may
// call send, which sends read's first request without waiting, so that several steps share one round
// trip. The client that send returns holds the reply, and read finds it there.
func defineRead[P instance.Targeted, R any](o *Ops, op pipeline.Op[P, R], send func(aimx.Client, P) (aimx.Client, bool),
	read func(*pipeline.Call, *fleet.Instance, P) (R, error)) *pipeline.Definition {
	op.Send, op.Run = instance.Sending(o.instances, send, read), instance.Opening(o.instances, read)
	return define(o, op)
}

func sendRecords[P any](client aimx.Client, _ P) (aimx.Client, bool) { return client.SendRecords() }

func sendInfo(client aimx.Client, _ instance.Target) (aimx.Client, bool) { return client.SendInfo() }

// isPartialForLackOfRoom reports whether err says that a listing does not fit the instance's heap
// or its transport. If so it marks the result as partial, and says what is missing from it.
func isPartialForLackOfRoom(c *pipeline.Call, err error, missing string) bool {
	if !fault.Is(err, fault.CodeLimit) {
		return false
	}
	c.AddNote(fault.Partial("%s: %s", missing, fault.Full(err)))
	return true
}

// Close ends every drain.
func (o *Ops) Close() { o.drains.closeAll() }
