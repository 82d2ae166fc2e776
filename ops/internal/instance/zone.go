package instance

import (
	"errors"

	"aimpipe/internal/fault"
	"aimpipe/internal/timespec"
	"aimpipe/pipeline"
)

// Zone is the param by which an op names its time zone. Params embed it.
type Zone struct {
	Tz string `json:"tz,omitempty" alias:"timezone,time_zone" doc:"The IANA zone of local times and days, such as Europe/Berlin; by default the one that is set, else this machine's."`
}

// PutInZone is deferred by an op before it opens its source. Sources know no zone and write times in UTC, so it puts those
// of the notes and the error into the zone of the result. It also names the machine's zone if the answer has come to depend on it.
func PutInZone(c *pipeline.Call, calendar *timespec.Calendar, err *error) {
	c.RewordNotes(calendar.Reword)
	if failure, ok := errors.AsType[*fault.Error](*err); ok {
		reworded := *failure // A client may share the error between calls.
		reworded.Message, reworded.Hint = calendar.Reword(failure.Message), calendar.Reword(failure.Hint)
		*err = &reworded
	}
	if note := calendar.FallbackNote(); note != "" {
		c.AddNote(fault.Routine("%s", note))
	}
}
