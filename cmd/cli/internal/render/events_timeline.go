package render

import (
	"aimpipe/internal/health"
	"aimpipe/internal/notify"
	"aimpipe/internal/rawjson"
)

// TimelineEvent returns the line that a monitor prints for an event: words on a terminal, and JSON
// anywhere else or if that is the format.
func TimelineEvent(event health.TimelineEvent, format string, onTerminal, colour bool) string {
	if !onTerminal || format == "json" {
		line, _ := rawjson.Marshal(event) // Its raw parts came as JSON.
		if onTerminal {
			return JSON(line)
		}
		return line
	}
	words := Text(notify.Headline(event))
	if event.Severity > health.OK && event.Kind != health.KindResolved {
		words = styled(colour, yellow, words)
	}
	return styled(colour, faint, event.At.String()) + "  " + words
}
