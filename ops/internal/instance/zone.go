package instance

import (
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/timespec"
	"aimpipe/pipeline"
)

// Zone is the param by which an op names its time zone. Params embed it.
type Zone struct {
	Tz string `json:"tz,omitempty" alias:"timezone,time_zone" doc:"The IANA zone of local times and days, such as Europe/Berlin; by default the one that is set, else this machine's."`
}

// NoteZone is called when an op ends. Sources know no zone and word their notes in UTC, so it puts those times
// into the zone of the result. It also names the machine's zone if the step's answer has come to depend on it.
func NoteZone(c *pipeline.Call, calendar *timespec.Calendar) {
	if zone := calendar.ResultZone(); zone != time.UTC {
		c.RewordNotes(func(text string) string { return timespec.InZone(text, zone) })
	}
	if note := calendar.FallbackNote(); note != "" {
		c.AddNote(fault.Routine("%s", note))
	}
}
