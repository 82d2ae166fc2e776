package timeops

import (
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/timespec"
)

// The rows of an earlier step are still narrowed on the machine's calendar.

func parseSpan(since, to string, now time.Time) (time.Time, time.Time, error) {
	return spanParams{Since: since, To: to}.parse(&timespec.Calendar{}, now)
}

func parseBaseline(text string, byDefault, since, now time.Time) (time.Time, error) {
	return (&timeline{Calendar: &timespec.Calendar{}}).parseBaseline(text, byDefault, since, now)
}

// In is valueIn for a row that is not at hand as a pointer.
func (f *field) In(r row) (gjson.Result, error) { return f.valueIn(&r) }
