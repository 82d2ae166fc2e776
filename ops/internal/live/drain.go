package live

import (
	"encoding/json"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/sample"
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
	return define(o, pipeline.Op[drainParams, drainResult]{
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
	key := drainKeyOf(c, idOf(client, p.RecordName), p.Handle)
	unlock, err := o.drains.locks.lock(c, key)
	if err != nil {
		return result, err
	}
	defer unlock()
	// An open drain is asked first: it may hold values from an instance that has since gone.
	d := o.drains.find(key)
	switch {
	case d != nil:
		d.follower.Check(c)
	case p.Handle != "":
		return result, fault.New(fault.CodeNotFound, "no drain of %.200q has that handle", p.RecordName).
			WithHint("a drain closes after %.0f idle minutes; leave the handle out to start a new one", drainIdle.Minutes())
	default:
		record, err := client.Lookup(c, p.RecordName)
		if err != nil {
			return result, err
		}
		// A WebSocket gives copies of a mailbox's messages.
		if traits, _ := client.Traits(c); record.Buffer == aimx.Mailbox && !traits.Topics {
			return o.takeMessage(c, client, p, result)
		}
		d, err = o.startDrain(c, client, key)
		if err != nil {
			return result, err
		}
		result.Started = true
	}
	d.usedAt = time.Now()
	d.idle.Reset(drainIdle)
	if err := c.Err(); err != nil {
		return result, err // nobody would get the values
	}
	result.Handle = key.handle
	return d.take(c, p.Limit, result)
}

func (o *Ops) startDrain(c *pipeline.Call, client aimx.Client, key drainKey) (*drain, error) {
	d, err := o.drains.add(key)
	if err != nil {
		return nil, err
	}
	d.follower, err = client.Follow(c, key.key)
	if err != nil {
		o.drains.close(key, d)
		return nil, err
	}
	if traits, _ := client.Traits(c); traits.Board {
		c.Note("the drain keeps its reader slot until it has been idle for %.0f minutes", drainIdle.Minutes())
	}
	if key.handle != "" {
		c.Note("pass handle to the next drain")
	}
	return d, nil
}

func (o *Ops) takeMessage(c *pipeline.Call, client aimx.Client, p drainParams, result drainResult) (drainResult, error) {
	if !p.Take {
		return result, fault.New(fault.CodeNotAllowed, "%q is a mailbox, and draining it would take the application's message", p.RecordName).
			WithHint("get_record shows a waiting message and leaves it; to take it, pass take:true in the tool mutate")
	}
	err := o.change(c, client, audit.Entry{Op: "drain_record", Record: p.RecordName, Change: "take the waiting message"}, func() error {
		message, err := client.TakeMessage(c, p.RecordName)
		if message != nil {
			result.Values, result.Count = append(result.Values, message), 1
		}
		return err
	})
	return result, err
}

// take moves held values into the result. It fails only if it has none and the instance is gone.
func (d *drain) take(c *pipeline.Call, limit int, result drainResult) (drainResult, error) {
	key := result.RecordName
	events, exact := d.follower.Drain(limit)
	var lost uint64
	var newestOutage *sample.Gap
	for _, event := range events {
		switch gap := event.Gap; {
		case gap == nil:
			result.Values = append(result.Values, event.Data)
		case gap.Lost > 0:
			lost += gap.Lost
		case gap.Cause == sample.Missed || gap.Cause == sample.Restarted:
			c.AddNote(fault.Partial("%q may have lost values %s", key, gap))
		case !gap.IsOpen(): // one that still lasts is told of below
			newestOutage = gap
		}
	}
	result.Count = len(result.Values)
	if newestOutage != nil {
		result.Started = true
		c.AddNote(fault.Partial("the drain of %q lost its connection, and values are missing %s", key, newestOutage))
	}
	if lost > 0 {
		c.AddNote(fault.Partial("%q lost at least %d values since the last drain", key, lost))
	}
	now := d.follower.Coverage()
	switch {
	case now.Broken != nil && result.Count == 0:
		return result, now.Broken
	case now.Broken != nil:
		c.AddNote(fault.Partial("the drain of %q lost its connection, and values since then are missing: %v", key, now.Broken))
	case now.Doubts[key] != "":
		c.Note("%q: %s", key, now.Doubts[key])
	}

	undelivered := d.undelivered.Swap(0)
	if undelivered > 0 {
		c.AddNote(fault.Partial("%d values of %q went to a call that was cancelled or over a limit, and are lost", undelivered, key))
	}
	lost += undelivered
	if hadGap := d.undeliveredGap.Swap(false); exact && !hadGap {
		result.Lost = &lost
	}
	c.OnResultDropped(func() {
		d.undelivered.Add(lost + uint64(result.Count))
		d.undeliveredGap.CompareAndSwap(false, result.Lost == nil)
	})
	return result, nil
}
