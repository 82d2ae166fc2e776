package live

import (
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/sample"
	"aimpipe/internal/series"
	"aimpipe/internal/source"
	"aimpipe/pipeline"
)

// activity is what a record got while it was measured.
type activity struct {
	count  uint64
	latest time.Time // zero if only a counter tells of the values
}

// withRates measures each record's per_second by its counters, or on an instance that has none by the values themselves.
func withRates(c *pipeline.Call, client aimx.Client, before []aimx.Record, wait time.Duration) (records []aimx.Record, err error) {
	start := time.Now()
	seen := map[string]activity{}
	producedBefore := producedByKey(before)
	if len(producedBefore) > 0 {
		err = c.Sleep(wait)
	} else {
		err = countArrivals(c, client, wait, seen)
	}
	if err != nil {
		return nil, err
	}
	records, err = listing(c, client)
	if len(producedBefore) > 0 {
		wait = time.Since(start) // from one reply to the next
	}
	for i := range records {
		r := &records[i]
		if earlier, known := producedBefore[r.Key]; known && r.Counters != nil && r.Counters.Produced >= earlier {
			seen[r.Key] = activity{count: r.Counters.Produced - earlier}
		} else if r.Counters != nil {
			c.AddNote(fault.Partial("a counter went back, after a reset or a restart, so some records have no per_second"))
		}
		rate := "null"
		if got, known := seen[r.Key]; known {
			const digits = 3
			rate = string(*series.Round(float64(got.count)/max(wait, time.Microsecond).Seconds(), digits))
		}
		r.Metadata = rawjson.With(gjson.Parse(r.Metadata), "per_second", rate)
		if latest := seen[r.Key].latest; !latest.IsZero() {
			r.LastUpdate = latest
		}
	}
	return records, err
}

// producedByKey leaves out the records that have no counters.
func producedByKey(records []aimx.Record) map[string]uint64 {
	counts := map[string]uint64{}
	for _, r := range records {
		if r.Counters != nil {
			counts[r.Key] = r.Counters.Produced
		}
	}
	return counts
}

// countArrivals starts to count once the values that records begin with have come.
func countArrivals(c *pipeline.Call, client aimx.Client, wait time.Duration, seen map[string]activity) error {
	live, err := source.Follow(c, client, []string{"#"}, c)
	if err != nil {
		return err
	}
	defer live.Close()
	live.Progress = c.Progress
	const settling = 50 * time.Millisecond
	if err := c.Sleep(settling); err != nil {
		return err
	}
	start := time.Now()
	query := sample.Query{To: start.Add(wait)}
	keys, err := live.Keys(c, query)
	if err != nil {
		return err
	}
	for _, key := range keys {
		seen[key] = activity{}
	}
	for event, err := range live.Read(c, query) {
		if err != nil {
			return err
		}
		if event.Gap == nil && event.At.After(start) {
			seen[event.Key] = activity{seen[event.Key].count + 1, event.At}
		}
	}
	c.Note("the instance has no counters, so per_second counts the values that reached aimpipe, which may be fewer")
	return live.Outcome().Cut
}
