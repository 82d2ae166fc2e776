package live

import (
	"aimpipe/aimx"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

type getParams struct {
	instance.Named
	instance.Target
}

func (o *Ops) getRecord() *pipeline.Definition {
	return quickRead(o, pipeline.Op[getParams, pipeline.Raw[any]]{
		Name: "get_record",
		Summary: "Gives a record's current value. It takes nothing from a drain or a mailbox. " +
			"On a ring that cannot be peeked it waits up to 3 s for the next value.",
		Brief:    "get_record(record_name)→value",
		Keywords: "read latest now reading fetch show",
		Example:  `[{"op":"get_record","params":{"record_name":"app.settings"}}]`,
	}, sendGet, func(c *pipeline.Call, client aimx.Client, p getParams) (pipeline.Raw[any], error) {
		value, err := client.Get(c, p.RecordName, instance.RingWait)
		return pipeline.Raw[any](value), err
	})
}

func sendGet(client aimx.Client, p getParams) (aimx.Client, bool) {
	return client.SendGet(p.RecordName)
}
