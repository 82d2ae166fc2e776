package ops

import (
	"aimpipe/aimx"
	"aimpipe/ops/internal/instance"
	"aimpipe/ops/internal/live"
	"aimpipe/pipeline"
)

// Target is the endpoint param of a live op. The params of an op made with [Reading] or [Writing] embed it.
type Target = instance.Target

// Reading makes the Run of your own op from a function that reads an instance. The instance is
// chosen, and its errors are worded, as for the built-in ops. In an op with the Effect
// [pipeline.Write] it is the same as [Writing]; in any other, a write is refused.
func Reading[P instance.Targeted, R any](c *Catalog, read func(*pipeline.Call, aimx.Client, P) (R, error)) func(*pipeline.Call, P) (R, error) {
	return live.Custom(c.live, false, read)
}

// Writing makes the Run of your own op with the Effect [pipeline.Write]. As with set_record, the
// instance is never one that discovery found, a value must not break a critical expectation, each write
// has a line in the audit file before it is sent, and an error says whether a write was applied, or that this is unknown.
func Writing[P instance.Targeted, R any](c *Catalog, write func(*pipeline.Call, aimx.Client, P) (R, error)) func(*pipeline.Call, P) (R, error) {
	return live.Custom(c.live, true, write)
}
