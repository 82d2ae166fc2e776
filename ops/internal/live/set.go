package live

import (
	"encoding/json"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/jsondiff"
	"aimpipe/ops/internal/audit"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

type setParams struct {
	instance.Named
	Value json.RawMessage `json:"value" doc:"The whole new value, or with merge the fields to change."`
	Merge *bool           `json:"merge,omitempty" doc:"True keeps the fields that value leaves out: it needs a single_latest with a value, recurses into objects, replaces lists, sets null as null, and is not atomic. False lets them be lost. Without it, a value that only leaves out fields is refused."`
	instance.Target
}

func (p setParams) merges() bool { return p.Merge != nil && *p.Merge }

// mayDropFields reports whether the caller has said that the fields which the value leaves out may be lost.
func (p setParams) mayDropFields() bool { return p.Merge != nil && !*p.Merge }

type setResult struct {
	Status  string            `json:"status" doc:"success, or not_sent in a dry run."`
	Value   json.RawMessage   `json:"value,omitempty" doc:"As the instance read it back."`
	Changed []jsondiff.Change `json:"changed,omitzero" doc:"Where the old value could be read."`
}

// setAudit is what the audit file keeps of a set.
type setAudit struct {
	From     json.RawMessage `json:"from,omitempty"`
	To       json.RawMessage `json:"to"`
	Rollback bool            `json:"rollback,omitempty"`
}

func (o *Ops) setRecord() *pipeline.Definition {
	return define(o, pipeline.Op[setParams, setResult]{
		Name:     "set_record",
		Summary:  "Writes a record's value, or with merge only some of its fields. The value is read back, and one that differs is a conflict. A value that breaks a critical holds of the expectations is refused.",
		Brief:    "set_record(record_name,value,merge?)",
		Keywords: "change one field update write modify config setting send command patch",
		Example:  `[{"op":"set_record","params":{"record_name":"app.settings","value":{"log_level":"debug"},"merge":true}}]`,
		Effect:   pipeline.Write,
		Undoable: true,
		Check: func(p setParams) (err error) {
			if p.merges() && p.Value != nil {
				_, err = asPatch(p.Value)
			}
			return err
		},
		Verify:  verifying(o, o.verifySet),
		Preview: writing(o, o.previewSet),
		Run:     writing(o, o.set),
	})
}

type recordID struct {
	endpoint aimx.Endpoint
	key      string
}

func idOf(client aimx.Client, key string) recordID { return recordID{client.Endpoint().Place(), key} }

// earlierSets is what the sets that a call has checked, and not sent, would have done to a record.
type earlierSets struct {
	verified bool            // there is one, so the present value may be out of date by a later one's turn
	replaced bool            // one that was verified gives it a whole new value
	value    json.RawMessage // what a dry run would have left in it
}

func earlierSetsOf(c *pipeline.Call, client aimx.Client, key string) *earlierSets {
	return pipeline.Scoped(c, idOf(client, key), func() *earlierSets { return new(earlierSets) })
}

// verifySet finds what is wrong with a set before the call's first write: a wrong key, a record
// that is not writable or could not be put back, fields that are unknown or left out, and a broken expectation.
func (o *Ops) verifySet(c *pipeline.Call, client aimx.Client, p setParams) error {
	record, err := client.CheckWrite(c, p.RecordName)
	if err != nil {
		return err
	}
	earlier := earlierSetsOf(c, client, record.Key)
	before := *earlier
	earlier.verified = true
	earlier.replaced = before.replaced || !p.merges()
	if p.Value != nil && !before.verified {
		_, err := o.planAllowedSet(c, client, record, p)
		return err
	}
	// An earlier step may change the other fields, but the given ones may break an expectation by themselves.
	if p.Value != nil {
		if err := o.checkValue(c, client, record.Key, p.Value); err != nil {
			return err
		}
	}
	// The fields cannot be judged yet if the value is a reference, or an earlier step replaces the present one.
	if record.Buffer == aimx.SingleLatest && (before.replaced || p.Value == nil) {
		p.Merge = new(false)
	}
	if p.mayDropFields() && !c.Rollback() {
		return nil
	}
	_, err = planSet(c, client, record, p)
	return err
}

// planAllowedSet is like planSet, and refuses a value that breaks an expectation. A rollback does not come this way.
func (o *Ops) planAllowedSet(c *pipeline.Call, client aimx.Client, record aimx.Record, p setParams) (plannedSet, error) {
	plan, err := planSet(c, client, record, p)
	if err != nil {
		return plan, err
	}
	return plan, o.checkValue(c, client, record.Key, json.RawMessage(withLostAsNull(gjson.ParseBytes(plan.old), gjson.ParseBytes(plan.value))))
}

// planSetInItsTurn is like planAllowedSet, for a set whose earlier steps have run.
func (o *Ops) planSetInItsTurn(c *pipeline.Call, client aimx.Client, record aimx.Record, p setParams) (plannedSet, error) {
	plan, err := o.planAllowedSet(c, client, record, p)
	if err != nil {
		return plan, err
	}
	return plan, o.checkBesideSettings(c, client, record.Key, plan.value)
}

// plannedSet is a write that is ready to be sent.
type plannedSet struct {
	key string
	// old is the present value, if it could be read without waiting, and value the one to send.
	old, value json.RawMessage
	// oldIsUnknown is set if the record may well hold a value, but the instance cannot give it.
	oldIsUnknown  bool
	mayDropFields bool
	isRollback    bool
}

func planSet(c *pipeline.Call, client aimx.Client, record aimx.Record, p setParams) (plan plannedSet, err error) {
	const sendWhole = "send the whole value, without merge"
	plan = plannedSet{key: record.Key, value: p.Value, mayDropFields: p.mayDropFields()}
	// Where the kind of buffer is unknown, a value that can be peeked at is as good as a single_latest's.
	peekable := record.Buffer == aimx.SingleLatest || record.Buffer == aimx.UnknownBuffer && !plan.mayDropFields
	if p.merges() && !peekable {
		return plan, fault.Invalid("merge needs a single_latest record, and %q is a %s", record.Key, record.Buffer).WithHint(sendWhole)
	}
	if peekable {
		plan.old, err = presentValue(c, client, record.Key)
	}
	isEmpty := fault.Is(err, fault.CodeNoValue)
	plan.oldIsUnknown = fault.Is(err, fault.CodeLimit) || fault.Is(err, fault.CodeUnsupported)
	switch {
	case p.merges() && isEmpty:
		return plan, fault.New(fault.CodeNoValue, "%q has no value to merge into", record.Key).WithHint(sendWhole)
	case err != nil && (p.merges() || !isEmpty && !plan.oldIsUnknown): // what cannot be read can still be overwritten
		return plan, err
	case c.Rollback() && (err != nil || record.Buffer != aimx.SingleLatest):
		return plan, cannotBePutBack(record, err)
	case p.merges():
		plan.value, err = mergeInto(plan.old, p.Value, record.Key)
		return plan, err
	}
	return plan, plan.checkLeftOut()
}

func presentValue(c *pipeline.Call, client aimx.Client, key string) (json.RawMessage, error) {
	if pretended := earlierSetsOf(c, client, key).value; pretended != nil {
		return pretended, nil
	}
	return client.Get(c, key, 0)
}

func (o *Ops) previewSet(c *pipeline.Call, client aimx.Client, p setParams) (setResult, error) {
	record, err := client.CheckWrite(c, p.RecordName)
	if err != nil {
		return setResult{}, err
	}
	plan, err := o.planSetInItsTurn(c, client, record, p)
	if err != nil {
		return setResult{}, err
	}
	earlierSetsOf(c, client, record.Key).value = plan.value
	result := setResult{Status: "not_sent", Value: plan.value}
	if plan.old == nil {
		c.Note("%q has no present value to compare with", record.Key)
		return result, nil
	}
	old, next := gjson.ParseBytes(plan.old), gjson.ParseBytes(plan.value)
	result.Changed = jsondiff.Between(old, next)
	if wrong, _ := misfits(old, next); len(wrong) > 0 {
		c.Note("the instance may refuse the value, or read it back differently: %s", fault.Join(wrong, fieldsNamed))
	}
	return result, nil
}

func (o *Ops) set(c *pipeline.Call, client aimx.Client, p setParams) (result setResult, err error) {
	record, err := client.CheckWrite(c, p.RecordName)
	if err != nil {
		return result, err
	}
	unlock, err := o.locks.lock(c, idOf(client, record.Key))
	if err != nil {
		return result, err
	}
	defer unlock()
	plan, err := o.planSetInItsTurn(c, client, record, p)
	if err != nil {
		return result, err
	}
	back := &undo{ops: o, member: o.instances.MemberAt(client.Endpoint()), target: p.Target, key: record.Key, old: plan.old}
	if c.Rollback() {
		if err := c.OnRollback(len(plan.old)+len(plan.value), back.run); err != nil {
			return result, err
		}
	}
	result.Value, err = o.sendSet(c, client, plan)
	back.noteOutcome(plan.value, result.Value, err)
	result.Status = "success"
	if plan.old != nil {
		result.Changed = jsondiff.Written(gjson.ParseBytes(plan.old), gjson.ParseBytes(plan.value), gjson.ParseBytes(back.wrote))
	}
	return result, err
}

// sendSet makes the write, and checks the value that the instance has read back, if it gave one.
func (o *Ops) sendSet(c *pipeline.Call, client aimx.Client, plan plannedSet) (echo json.RawMessage, err error) {
	entry := audit.Entry{Op: "set_record", Record: plan.key, Change: setAudit{plan.old, plan.value, plan.isRollback}}
	err = o.change(c, client, entry, func() (err error) {
		echo, err = client.Set(c, plan.key, plan.value)
		if fault.Is(err, fault.CodeInvalid) {
			return plan.explainRefusal()
		}
		return err
	})
	if err != nil || echo == nil {
		return nil, err
	}
	return echo, plan.checkEcho(gjson.ParseBytes(echo))
}
