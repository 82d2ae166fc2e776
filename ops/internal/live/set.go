package live

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"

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
	Merge bool            `json:"merge,omitempty" doc:"Keep the fields that value leaves out. Needs a single_latest with a value; recurses into objects, replaces lists, sets null as null, and is not atomic."`
	instance.Target
}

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
	check := instance.Check[setParams](o.instances)
	return pipeline.Define(pipeline.Op[setParams, setResult]{
		Name:     "set_record",
		Summary:  "Writes a record's value, or with merge only some of its fields. The value is read back, and one that differs is a conflict.",
		Brief:    "set_record(record_name,value,merge?)",
		Keywords: "change one field update write modify config setting send command patch",
		Example:  `[{"op":"set_record","params":{"record_name":"app.settings","value":{"log_level":"debug"},"merge":true}}]`,
		Effect:   pipeline.Write,
		Undoable: true,
		Check: func(p setParams) error {
			if p.Merge && p.Value != nil {
				_, err := asPatch(p.Value)
				return cmp.Or(err, check(p))
			}
			return check(p)
		},
		Verify:  verifying(o, verifySet),
		Preview: writing(o, previewSet),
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
	replaced bool            // one that was verified gives it a whole new value
	value    json.RawMessage // what a dry run would have left in it
}

func earlierSetsOf(c *pipeline.Call, client aimx.Client, key string) *earlierSets {
	return pipeline.Scoped(c, idOf(client, key), func() *earlierSets { return new(earlierSets) })
}

// verifySet finds a wrong key, a record that is not writable or could not be put back, and an unknown field in a merge.
func verifySet(c *pipeline.Call, client aimx.Client, p setParams) error {
	record, err := client.CheckWrite(c, p.RecordName)
	if err != nil {
		return err
	}
	earlier := earlierSetsOf(c, client, record.Key)
	earlier.replaced = earlier.replaced || !p.Merge
	if record.Buffer == aimx.SingleLatest && (earlier.replaced || p.Value == nil) {
		p.Merge = false // what there is to merge into, or with, is not known yet
	}
	if p.Merge || c.Rollback() {
		_, _, err = plan(c, client, record, p)
	}
	return err
}

// plan returns the present value, if it can be read without waiting, and the one to send.
func plan(c *pipeline.Call, client aimx.Client, record aimx.Record, p setParams) (old, value json.RawMessage, err error) {
	const sendWhole = "send the whole value, without merge"
	// Where the kind is unknown, a value that can be peeked at is as good.
	peekable := record.Buffer == aimx.SingleLatest || p.Merge && record.Buffer == aimx.UnknownBuffer
	if p.Merge && !peekable {
		return nil, nil, fault.Invalid("merge needs a single_latest record, and %q is a %s", record.Key, record.Buffer).WithHint(sendWhole)
	}
	if peekable {
		old, err = present(c, client, record.Key)
	}
	unreadable := fault.Is(err, fault.CodeNoValue) || fault.Is(err, fault.CodeLimit) || fault.Is(err, fault.CodeUnsupported)
	switch {
	case p.Merge && fault.Is(err, fault.CodeNoValue):
		return nil, nil, fault.New(fault.CodeNoValue, "%q has no value to merge into", record.Key).WithHint(sendWhole)
	case err != nil && (p.Merge || !unreadable):
		return nil, nil, err
	case c.Rollback() && (unreadable || record.Buffer != aimx.SingleLatest):
		return nil, nil, cannotBePutBack(record, err)
	case !p.Merge:
		return old, p.Value, nil // what cannot be read can still be overwritten
	}
	patch, err := asPatch(p.Value)
	if err != nil {
		return nil, nil, err
	}
	merged, err := merge(gjson.ParseBytes(old), patch, record.Key)
	return old, json.RawMessage(merged), err
}

func present(c *pipeline.Call, client aimx.Client, key string) (json.RawMessage, error) {
	if pretended := earlierSetsOf(c, client, key).value; pretended != nil {
		return pretended, nil
	}
	return client.Get(c, key, 0)
}

func previewSet(c *pipeline.Call, client aimx.Client, p setParams) (setResult, error) {
	record, err := client.CheckWrite(c, p.RecordName)
	if err != nil {
		return setResult{}, err
	}
	oldText, value, err := plan(c, client, record, p)
	if err != nil {
		return setResult{}, err
	}
	earlierSetsOf(c, client, record.Key).value = value
	result := setResult{Status: "not_sent", Value: value}
	if oldText == nil {
		c.Note("%q has no present value to compare with", record.Key)
		return result, nil
	}
	old, next := gjson.ParseBytes(oldText), gjson.ParseBytes(value)
	result.Changed = jsondiff.Between(old, next)
	if wrong, _ := misfits(old, next); len(wrong) > 0 {
		c.Note("the instance may refuse the value, or read it back differently: %s", fault.Join(wrong, mostNamed))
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
	oldText, value, err := plan(c, client, record, p)
	if err != nil {
		return result, err
	}
	back := &undo{ops: o, endpoint: o.instances.Name(client.Endpoint().Place()), target: p.Target, key: record.Key, old: oldText}
	if c.Rollback() {
		if err := c.OnRollback(len(oldText)+len(value), back.run); err != nil {
			return result, err
		}
	}
	old, sent := gjson.ParseBytes(oldText), gjson.ParseBytes(value)
	err = o.change(c, client, audit.Entry{Op: "set_record", Record: record.Key, Change: setAudit{From: oldText, To: value}}, func() (err error) {
		result.Value, err = client.Set(c, record.Key, value)
		if fault.Is(err, fault.CodeInvalid) {
			return refusedShape(record.Key, old, sent)
		}
		return err
	})
	back.sent(value, result.Value, err)
	if err != nil {
		return result, err
	}
	now := gjson.ParseBytes(back.wrote)
	result.Status = "success"
	if old.Exists() {
		result.Changed = jsondiff.Written(old, sent, now)
	}
	return result, checkEcho(record.Key, old, sent, now)
}

// recordLocks lets one set at a time work on a record, so that two merges of ours keep both changes.
type recordLocks struct{ held sync.Map }

func (l *recordLocks) lock(ctx context.Context, id recordID) (unlock func(), err error) {
	for mine := make(chan struct{}); ; {
		other, taken := l.held.LoadOrStore(id, mine)
		if !taken {
			return func() {
				l.held.Delete(id)
				close(mine)
			}, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
