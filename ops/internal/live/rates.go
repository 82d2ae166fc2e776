package live

import (
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/fleet"
	"aimpipe/internal/rawjson"
	samples "aimpipe/internal/sample"
	"aimpipe/internal/series"
	"aimpipe/internal/source"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

// activity is what a record got while it was measured.
type activity struct {
	count  uint64
	latest time.Time
}

// listRates goes by the counters, or by the values themselves on an instance that has none.
func listRates(c *pipeline.Call, client aimx.Client, wait time.Duration) (metadataList, error) {
	list, err := listRecords(c, client, instance.Target{})
	if err != nil {
		return "", err
	}
	start, seen := time.Now(), map[string]activity{}
	before := produced(list)
	if len(before) > 0 {
		err = c.Sleep(wait)
	} else {
		start, err = countArrivals(c, client, wait, seen)
	}
	if err != nil {
		return "", err
	}
	took := time.Since(start)
	list, err = listRecords(c, client, instance.Target{})
	if err != nil {
		return "", err
	}
	if len(before) > 0 {
		took = time.Since(start) // from one reply to the next
	}
	for key, count := range produced(list) {
		if earlier, known := before[key]; known && count >= earlier {
			seen[key] = activity{count: count - earlier}
		} else {
			c.Note("a counter went back, after a reset or a restart, so some records have no per_second")
		}
	}
	return metadataList(rawjson.Map(gjson.Parse(string(list)), func(row gjson.Result) string {
		const digits = 3
		a, known := seen[row.Get("record_key").Str]
		if !known {
			return rawjson.With(row, "per_second", "null")
		}
		if !a.latest.IsZero() {
			row = gjson.Parse(rawjson.With(row, "last_at", rawjson.Quote(series.At(a.latest).String())))
		}
		return rawjson.With(row, "per_second", string(*series.Round(float64(a.count)/max(took, time.Microsecond).Seconds(), digits)))
	})), nil
}

// listRecorded adds the time of each record's last value, which a recording knows.
func listRecorded(c *pipeline.Call, in *fleet.Instance, wait time.Duration) (metadataList, error) {
	if wait > 0 {
		return "", pipeline.Errorf(pipeline.Unsupported, "a recording has no next seconds to measure").
			WithHint(`leave seconds out, or count values with stats(record_name:"#",since:"1m")`)
	}
	list, err := listRecords(c, in.Client, instance.Target{})
	if err != nil {
		return "", err
	}
	past, err := in.Past(c)
	if err != nil {
		return "", err
	}
	newest, err := past.Last(c, samples.Query{Keys: []string{"#"}, Optional: true}, 1)
	if err != nil {
		return "", err
	}
	last := map[string]time.Time{}
	for _, e := range newest {
		if e.Gap == nil {
			last[e.Key] = e.At
		}
	}
	return metadataList(rawjson.Map(gjson.Parse(string(list)), func(row gjson.Result) string {
		if at, known := last[row.Get("record_key").Str]; known {
			return rawjson.With(row, "last_at", rawjson.Quote(series.At(at).String()))
		}
		return row.Raw
	})), nil
}

func produced(list metadataList) map[string]uint64 {
	counts := map[string]uint64{}
	for row := range gjson.Parse(string(list)).Values() {
		if count := row.Get("produced_count"); count.Exists() {
			counts[row.Get("record_key").Str] = count.Uint()
		}
	}
	return counts
}

// countArrivals starts to count once the values that records begin with have come.
func countArrivals(c *pipeline.Call, client aimx.Client, wait time.Duration, seen map[string]activity) (start time.Time, err error) {
	live, err := source.Follow(c, client, []string{"#"}, c)
	if err != nil {
		return start, err
	}
	defer live.Close()
	live.Progress = c.Progress
	const settling = 50 * time.Millisecond
	if err := c.Sleep(settling); err != nil {
		return start, err
	}
	start = time.Now()
	query := samples.Query{To: start.Add(wait)}
	keys, err := live.Keys(c, query)
	if err != nil {
		return start, err
	}
	for _, key := range keys {
		seen[key] = activity{}
	}
	for e, err := range live.Read(c, query) {
		if err != nil {
			return start, err
		}
		if e.Gap == nil && e.At.After(start) {
			seen[e.Key] = activity{seen[e.Key].count + 1, e.At}
		}
	}
	c.Note("the instance has no counters, so per_second counts the values that reached aimpipe, which may be fewer")
	return start, live.Outcome().Cut
}
