package live

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/fleet"
	"aimpipe/internal/jsondiff"
	"aimpipe/internal/rawjson"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

// The outcomes of putting a record back.
const (
	restored     = "restored"
	changedSince = "changed_since"
	failed       = "failed"
)

// rolledBack is an entry of an answer's rolled_back.
type rolledBack struct {
	Endpoint  string       `json:"endpoint"`
	RecordKey string       `json:"record_key"`
	Outcome   string       `json:"outcome"`
	Error     *fault.Error `json:"error,omitempty"`
	// Before is the value that was not put back, which nothing else holds any more.
	Before json.RawMessage `json:"before,omitempty"`
	// Finish is the call that would put it back, if the rollback has failed.
	Finish json.RawMessage `json:"finish,omitempty"`
}

// undo is what it takes to put one set back.
type undo struct {
	ops      *Ops
	member   fleet.Member
	target   instance.Target
	key      string
	old      json.RawMessage
	wrote    json.RawMessage // nil unless the write was, or may have been, applied
	readBack bool            // wrote is in the instance's own digits
}

// cannotBePutBack is the refusal, under rollback, of a set whose old value is not known.
func cannotBePutBack(record aimx.Record, cause error) error {
	why := "it is a " + record.Buffer
	switch {
	case record.Buffer == aimx.UnknownBuffer:
		why = "its kind of buffer is not known"
	case fault.Is(cause, fault.CodeNoValue):
		why = "it has no value yet"
	case cause != nil:
		why = "its value cannot be read (" + cause.Error() + ")"
	}
	return fault.New(fault.CodeNotAllowed, "a write to %q could not be put back, since %s", record.Key, why).
		WithHint("send it in a call without rollback")
}

// noteOutcome records how the write has ended. echo is nil if the instance did not read the value back.
func (u *undo) noteOutcome(value, echo json.RawMessage, err error) {
	failure, worded := errors.AsType[*fault.Error](err)
	switch {
	case echo != nil:
		u.wrote, u.readBack = echo, true
	case !worded || failure.Applied == pipeline.AppliedUnknown || failure.Applied == pipeline.AppliedYes:
		u.wrote = value
	}
}

// isOurs reports whether a part of the record is what we wrote there. A float that was read back
// may differ only in its spelling; any other may have been narrowed to 32 bits.
func (u *undo) isOurs(wrote, now gjson.Result) bool {
	if u.readBack {
		return jsondiff.SameAsF32(wrote, now) && jsondiff.SameAsF32(now, wrote)
	}
	areFloats := wrote.Type == gjson.Number && now.Type == gjson.Number && !rawjson.IsInteger(now.Raw)
	return areFloats && float32(wrote.Num) == float32(now.Num) || rawjson.Equal(wrote, now)
}

func (u *undo) run(c *pipeline.Call) (entry any, ok bool) {
	if u.wrote == nil {
		return nil, true
	}
	result := rolledBack{Endpoint: u.ops.instances.Name(u.member.Endpoint.Place()), RecordKey: u.key}
	var err error
	result.Outcome, err = writing(u.ops, u.restore)(c, u.target)
	if err != nil {
		result.Outcome = failed
		result.Finish = u.finishingCall()
		result.Error = fault.From(err)
	}
	if result.Outcome != restored {
		result.Before = u.old
	}
	return result, result.Outcome == restored
}

// finishingCall returns the arguments of mutate that write the old value. That goes in as an input,
// where no text of it can be taken for a reference.
func (u *undo) finishingCall() json.RawMessage {
	endpoint := cmp.Or(u.member.Name, u.member.Endpoint.String())
	const call = `{"steps":[{"op":"set_record","params":{"endpoint":%s,"record_name":%s,"value":"$input.before","merge":false}}],"input":{"before":%s}}`
	return fmt.Appendf(nil, call, rawjson.Quote(endpoint), rawjson.Quote(u.key), u.old)
}

func (u *undo) restore(c *pipeline.Call, client aimx.Client, _ instance.Target) (outcome string, err error) {
	key := u.key
	unlock, err := u.ops.locks.lock(c, idOf(client, key))
	if err != nil {
		return "", err
	}
	defer unlock()
	text, err := client.Get(c, key, 0)
	if err != nil {
		return "", err
	}
	current, old := gjson.ParseBytes(text), gjson.ParseBytes(u.old)
	if len(jsondiff.Between(old, current)) == 0 {
		return restored, nil
	}
	if len(jsondiff.Where(gjson.ParseBytes(u.wrote), current, u.isOurs)) > 0 {
		return changedSince, nil
	}
	_, err = u.ops.sendSet(c, client, plannedSet{key: key, old: text, value: u.old, isRollback: true})
	return restored, err
}
