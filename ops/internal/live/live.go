// Package live has the ops that read and change a running instance, and its resources.
package live

import (
	"aimpipe/ops/internal/audit"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

// Ops holds what the live ops share.
type Ops struct {
	instances *instance.Set
	audit     audit.Log
	drains    *drains
	locks     recordLocks
}

// New returns the live ops on those instances.
func New(instances *instance.Set, log audit.Log) *Ops {
	return &Ops{instances: instances, audit: log, drains: newDrains()}
}

// Add registers the ops.
func (o *Ops) Add(r *pipeline.Registry) {
	r.Add(o.discoverInstances(), o.getInstanceInfo())
	r.Add(o.listRecords())
	r.Add(o.getRecord(), o.querySchema(), o.drainRecord())
	r.Add(o.getBufferMetrics(), o.getStageProfiling(), o.graphNodes(), o.graphEdges(), o.graphTopoOrder())
	r.Add(o.setRecord(), o.resetBufferMetrics(), o.resetStageProfiling())
}

// Close ends every drain.
func (o *Ops) Close() { o.drains.closeAll() }
