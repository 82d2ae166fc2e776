package timeops

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/fleet"
	"aimpipe/internal/health"
	"aimpipe/internal/health/check"
	"aimpipe/internal/rawjson"
	"aimpipe/ops/internal/audit"
	"aimpipe/pipeline"
)

// findWrites gives the audit file's lines about an instance as events.
func (e *Events) findWrites(c *pipeline.Call, in *fleet.Instance, p eventsParams, span check.Span) (events []health.TimelineEvent) {
	writes, err := e.Audit.Writes(c, span.From, span.To)
	if errors.Is(err, fs.ErrNotExist) { // The first write makes the file, so its name may be right.
		c.AddNote(fault.Caveat("no write is listed, since the file of --audit does not exist"))
	} else if err != nil {
		c.AddNote(fault.Partial("the writes are missing, since the audit file cannot be read: %v", err))
	}
	places := []string{in.Endpoint.Place().String()}
	if recording, _ := in.Recording(c); recording != nil && in.IsRecording() { // a failure has been reported
		places = append(places, recording.Files().Endpoints()...)
	}
	for _, write := range writes {
		target, err := aimx.ParseEndpoint(write.Target)
		if err == nil && p.asksFor(write.Record) && slices.Contains(places, target.Place().String()) {
			events = append(events, eventOfWrite(write, in.Name))
		}
	}
	return events
}

func eventOfWrite(write audit.Write, member string) health.TimelineEvent {
	event := health.TimelineEvent{At: health.TimeOf(write.Time), Kind: health.KindWrite, Instance: member, RecordKey: write.Record,
		User: write.User, Client: write.Client, Reason: write.Reason}
	change := gjson.ParseBytes(write.Change)
	what := write.Op
	if from, to := change.Get("from"), change.Get("to"); to.Exists() {
		event.From, event.To = json.RawMessage(from.Raw), json.RawMessage(to.Raw)
		what += " of " + cmp.Or(changedFields(from, to), "the value")
	} else if change.Type == gjson.String {
		what += ": " + change.Str
	}
	if change.Get("rollback").Bool() {
		what += ", as a rollback"
	}
	if write.InDoubt() {
		what += ", which may not have been applied"
	}
	event.Message = what
	return event
}

func changedFields(from, to gjson.Result) string {
	const fieldsShown = 6
	if !from.IsObject() || !to.IsObject() {
		return ""
	}
	var fields []string
	for name, value := range to.All() {
		if !rawjson.Equal(from.Get(gjson.Escape(name.Str)), value) {
			fields = append(fields, name.Str)
		}
	}
	return fault.Join(fields, fieldsShown)
}
