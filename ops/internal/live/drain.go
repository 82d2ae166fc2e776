package live

import (
	"encoding/json"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/ops/internal/audit"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

type drainParams struct {
	instance.Named
	Limit  int    `json:"limit,omitempty" min:"1" doc:"The most values to take; the rest stay for the next drain."`
	Take   bool   `json:"take,omitempty" doc:"Needed for a mailbox: takes the application's message, which makes the step a write."`
	Handle string `json:"handle,omitempty" doc:"Continues the drain that gave it. Only for HTTP without a session."`
	instance.Target
}

type drainResult struct {
	RecordName string            `json:"record_name"`
	Values     []json.RawMessage `json:"values" doc:"Oldest first."`
	Count      int               `json:"count"`
	Lost       *uint64           `json:"lost" doc:"Values missed since the last drain; null if that cannot be known."`
	Started    bool              `json:"started,omitempty" doc:"The drain has just opened or reopened."`
	Handle     string            `json:"handle,omitempty" doc:"Given over HTTP without a session; pass it to the next drain."`
}

func (o *Ops) drainRecord() *pipeline.Definition {
	read := instance.Reading(o.instances, o.drain)
	take := writing(o, o.drain)
	return pipeline.Define(pipeline.Op[drainParams, drainResult]{
		Name: "drain_record",
		Summary: "Gives the values that a record has produced since the last drain. " +
			"The first drain only starts collecting, and collecting ends after 10 idle minutes.",
		Brief:    "drain_record",
		Keywords: "collect new values since last time poll batch accumulate",
		Example: `[{"op":"drain_record","params":{"record_name":"sensor.temp"}},{"op":"wait","params":{"seconds":0.3}},` +
			`{"op":"drain_record","params":{"record_name":"sensor.temp"},"select":"n,celsius"}]`,
		Rows: "values",
		EffectOf: func(p drainParams) pipeline.Effect {
			if p.Take {
				return pipeline.Write
			}
			return pipeline.Read
		},
		Check: instance.Check[drainParams](o.instances),
		Verify: verifying(o, func(c *pipeline.Call, client aimx.Client, p drainParams) error {
			_, err := client.Lookup(c, p.RecordName)
			return err
		}),
		Run: func(c *pipeline.Call, p drainParams) (drainResult, error) {
			if p.Take {
				return take(c, p)
			}
			return read(c, p)
		},
	})
}

func (o *Ops) drain(c *pipeline.Call, client aimx.Client, p drainParams) (drainResult, error) {
	result := drainResult{RecordName: p.RecordName, Values: []json.RawMessage{}}
	id := recordID{client.Endpoint().Place(), p.RecordName}
	// An open drain is asked first: it may hold values from an instance that has since gone.
	d, err := o.drains.find(c, id, p.Handle)
	if err != nil {
		return result, err
	}
	if d == nil {
		record, err := client.Lookup(c, p.RecordName)
		if err != nil {
			return result, err
		}
		// A WebSocket gives copies of a mailbox's messages.
		if traits, _ := client.Traits(c); record.Buffer == aimx.Mailbox && !traits.Topics {
			return result, o.takeMessage(c, client, p, &result)
		}
		if d, err = o.drains.add(c, id); err != nil {
			return result, err
		}
	}
	result.Handle = d.handle
	if err := o.collect(c, client, d, p.Limit, &result); err != nil {
		return result, err
	}
	d.account(c, &result)
	return result, nil
}

// account counts as lost what earlier drains took for nobody, and arranges the same for this one.
func (d *drain) account(c *pipeline.Call, result *drainResult) {
	lost := d.unheard.Swap(0)
	if lost > 0 {
		c.Note("%d values of %q went to a call that was cancelled or over a limit, and are lost", lost, d.id.key)
	}
	if d.unheardGap.Swap(false) {
		result.Lost = nil
	} else if result.Lost != nil {
		lost += *result.Lost
		result.Lost = &lost
	}
	taken, gap := lost+uint64(len(result.Values)), result.Lost == nil
	c.IfUnheard(func() {
		d.unheard.Add(taken)
		d.unheardGap.CompareAndSwap(false, gap)
	})
}

func (o *Ops) takeMessage(c *pipeline.Call, client aimx.Client, p drainParams, result *drainResult) error {
	if !p.Take {
		return fault.New(fault.CodeNotAllowed, "%q is a mailbox, and draining it would take the application's message", p.RecordName).
			WithHint("get_record shows a waiting message and leaves it; to take it, pass take:true in the tool mutate")
	}
	return o.change(c, client, audit.Entry{Op: "drain_record", Record: p.RecordName, Change: "take the waiting message"}, func() error {
		message, err := client.TakeMessage(c, p.RecordName)
		if message != nil {
			result.Values, result.Count = append(result.Values, message), 1
		}
		return err
	})
}

// collect takes what the drain holds, and starts to follow its record if it has not yet.
func (o *Ops) collect(c *pipeline.Call, client aimx.Client, d *drain, limit int, result *drainResult) error {
	unlock, err := o.drains.use(c, d)
	if err != nil {
		return err
	}
	defer unlock()
	if d.follower == nil {
		result.Started = true
		err = d.start(c, client)
	} else {
		d.follower.Check(c)
		err = c.Err() // nobody would get the values
	}
	if err != nil {
		return err
	}
	return d.take(c, limit, result)
}

func (d *drain) start(c *pipeline.Call, client aimx.Client) (err error) {
	d.follower, err = client.Follow(c, d.id.key)
	if err != nil {
		return err
	}
	if traits, _ := client.Traits(c); traits.Board {
		c.Note("the drain keeps its reader slot until it has been idle for %.0f minutes", drainIdle.Minutes())
	}
	if d.handle != "" {
		c.Note("pass handle to the next drain")
	}
	return nil
}

// take moves held values into the result. It fails only if it has none and the instance is gone.
func (d *drain) take(c *pipeline.Call, limit int, result *drainResult) error {
	events, exact := d.follower.Take(limit)
	d.gaps = d.gaps.NextRead()
	for _, e := range events {
		if e.Kind == aimx.Arrived {
			result.Values = append(result.Values, e.Data)
		} else {
			d.gaps.Add(c, e)
		}
	}
	result.Count, result.Started = len(result.Values), result.Started || d.gaps.Resumed
	if exact {
		result.Lost = new(d.gaps.Lost)
	}
	if d.gaps.Lost > 0 {
		c.Note("%q lost at least %d values since the last drain", d.id.key, d.gaps.Lost)
	}
	now := d.follower.Coverage()
	switch {
	case now.Broken != nil && result.Count == 0:
		return now.Broken
	case now.Broken != nil:
		c.Note("the drain of %q lost its connection, and values since then are missing: %v", d.id.key, now.Broken)
	case now.Doubts[d.id.key] != "":
		c.Note("%q: %s", d.id.key, now.Doubts[d.id.key])
	}
	return nil
}
