package instance

import (
	"aimpipe/internal/fault"
	"aimpipe/internal/timespec"
	"aimpipe/pipeline"
)

// Zone is the param by which an op names its time zone. Params embed it.
type Zone struct {
	Tz string `json:"tz,omitempty" alias:"timezone,time_zone" doc:"The IANA zone of local times and days, such as Europe/Berlin; by default the one that is set, else this machine's."`
}

// NoteZone names the machine's zone if the step's answer has come to depend on it.
func NoteZone(c *pipeline.Call, calendar *timespec.Calendar) {
	if note := calendar.FallbackNote(); note != "" {
		c.AddNote(fault.Routine("%s", note))
	}
}
