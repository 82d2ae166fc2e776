package live

import (
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/fleet"
	"aimpipe/internal/sample"
	"aimpipe/internal/timespec"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

type getParams struct {
	instance.Named
	instance.AtParams
	instance.Target
}

func (o *Ops) getRecord() *pipeline.Definition {
	return defineRead(o, pipeline.Op[getParams, pipeline.Raw[any]]{
		Name: "get_record",
		Summary: "Gives a record's current value, or the one that it had at a time. It takes nothing from a drain or a mailbox. " +
			"On a ring that cannot be peeked it waits up to 3 s for the next value.",
		Brief:    "get_record(record_name,at?)",
		Keywords: "read latest now reading fetch show was ago",
		Example:  `[{"op":"get_record","params":{"record_name":"app.settings"}}]`,
		Check:    func(p getParams) error { return p.Check(o.instances) },
		Waits:    func(p getParams) time.Duration { return p.Wait.Duration() },
	}, sendGet, get)
}

func get(c *pipeline.Call, in *fleet.Instance, p getParams) (pipeline.Raw[any], error) {
	if p.At == "" {
		value, err := in.Client.Get(c, p.RecordName, p.RingWait())
		return pipeline.Raw[any](value), err
	}
	if p.RecordName == "" || aimx.IsPattern(p.RecordName) {
		return "", fault.Invalid("%s is not one record's key", fault.Quote(p.RecordName)).WithHint("snapshot with at gives the values of several")
	}
	values, err := p.ValuesAt(c, in, sample.Query{Keys: []string{p.RecordName}})
	if err != nil {
		return "", err
	}
	c.Note("the value is from %s", timespec.Format(values[0].At, values[0].At.Location()))
	return pipeline.Raw[any](values[0].Data), nil
}

func sendGet(client aimx.Client, p getParams) (aimx.Client, bool) {
	if p.At != "" {
		return client, false
	}
	return client.SendGet(p.RecordName)
}
