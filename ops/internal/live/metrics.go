package live

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/fleet"
	"aimpipe/internal/rawjson"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

type matchParams struct {
	instance.Matching
	instance.Target
}

type matched[T any] struct {
	Found     bool   `json:"found"`
	RecordKey string `json:"record_key"`
	Message   string `json:"message,omitempty" doc:"Why there are no records, or no counters."`
	Records   T      `json:"records"`
}

// match returns the records that p selects, and a result that lacks only their rows.
func match[T any](c *pipeline.Call, client aimx.Client, p matchParams) (records, all []aimx.Record, result matched[T], err error) {
	all, err = client.Records(c)
	if err != nil {
		return nil, nil, result, err
	}
	records = p.Filter(all)
	result = matched[T]{Found: len(records) > 0, RecordKey: p.RecordKey}
	if !result.Found {
		result.Message = p.NoMatch(all).Full()
	}
	return records, all, result, nil
}

// withRows replaces each of a result's records, for a view.
func withRows(result string, change func(gjson.Result) string) string {
	whole := gjson.Parse(result)
	return rawjson.With(whole, "records", rawjson.Map(whole.Get("records"), change))
}

func (o *Ops) getBufferMetrics() *pipeline.Definition {
	return defineRead(o, pipeline.Op[matchParams, matched[metadataList]]{
		Name:     "get_buffer_metrics",
		Summary:  "Gives the counters of records' buffers: produced, consumed, dropped and occupancy. They count from the start or the last reset.",
		Keywords: "counters totals overflow backlog",
		Example:  `[{"op":"get_buffer_metrics","params":{"record_key":"work.jobs"}}]`,
		Rows:     "records",
		View: func(_ matchParams, result string) string {
			return withRows(result, func(row gjson.Result) string {
				return row.Get("{record_key,buffer_type,produced_count,consumed_count,dropped_count,occupancy}").Raw
			})
		},
	}, sendRecords[matchParams], func(c *pipeline.Call, in *fleet.Instance, p matchParams) (matched[metadataList], error) {
		records, all, result, err := match[metadataList](c, in.Client, p)
		if err != nil {
			return result, err
		}
		if result.Found && !slices.ContainsFunc(all, func(r aimx.Record) bool { return r.Counters != nil }) {
			result.Message = "the instance has no counters: " + instance.BuildWith(c, in.Client, instance.Counters)
		}
		result.Records, err = metadataRows(c, in.Client, records)
		return result, err
	})
}

type profile struct {
	Record           string       `json:"record" doc:"The Rust type."`
	Key              string       `json:"key"`
	ProfilingEnabled bool         `json:"profiling_enabled"`
	Stages           []aimx.Stage `json:"stages" doc:"A source's or a join's time is its period, not a cost."`
	Bottleneck       *bottleneck  `json:"bottleneck" doc:"The slowest stage that is not a source or a join."`
}

type bottleneck struct {
	StageType      string `json:"stage_type"`
	Index          int    `json:"index"`
	Name           string `json:"name"`
	AvgTimeNs      uint64 `json:"avg_time_ns"`
	CallCount      uint64 `json:"call_count"`
	Recommendation string `json:"recommendation"`
}

func (o *Ops) getStageProfiling() *pipeline.Definition {
	return defineRead(o, pipeline.Op[matchParams, matched[[]profile]]{
		Name: "get_stage_profiling",
		Summary: "Gives the timings of records' sources, taps, links and transforms, and each record's slowest stage. " +
			"Of many records a model sees only the slowest stages; record_key or select gives the rest.",
		Keywords: "timing latency duration cost profile",
		Example:  `[{"op":"get_stage_profiling","sort":"-bottleneck.avg_time_ns","top":1}]`,
		Rows:     "records",
		View:     func(_ matchParams, result string) string { return withRows(result, withShortStages) },
		ModelView: func(result string) string {
			const mostShownWhole = 3
			if rawjson.Len(gjson.Get(result, "records")) <= mostShownWhole {
				return withRows(result, withShortStages)
			}
			return withRows(result, onlyBottleneck)
		},
	}, sendRecords[matchParams], func(c *pipeline.Call, in *fleet.Instance, p matchParams) (matched[[]profile], error) {
		records, all, result, err := match[[]profile](c, in.Client, p)
		if err != nil {
			return result, err
		}
		graph, err := in.Client.Nodes(c)
		if fault.Is(err, fault.CodeUnsupported) {
			c.Note("the instance has no graph, so a join's period may pass for a cost")
			graph, err = &aimx.Graph{}, nil
		}
		if err != nil {
			return result, err
		}
		if result.Found && !slices.ContainsFunc(all, func(r aimx.Record) bool { return r.Stages() != nil }) {
			result.Message = "the instance has no stage timings: " + instance.BuildWith(c, in.Client, instance.Timings)
		}
		result.Records = make([]profile, len(records))
		for i, r := range records {
			stages := r.Stages()
			node, _ := graph.Node(r.Key)
			result.Records[i] = profile{r.Type, r.Key, stages != nil, append([]aimx.Stage{}, stages...), slowest(stages, node)}
		}
		return result, nil
	})
}

func withShortStages(profile gjson.Result) string {
	return rawjson.With(profile, "stages", rawjson.Map(profile.Get("stages"), func(stage gjson.Result) string {
		return rawjson.Without(stage, "total_time_ns", "min_time_ns")
	}))
}

// onlyBottleneck cuts a record's profile down to its key and its slowest stage, with the advice if there is any.
func onlyBottleneck(profile gjson.Result) string {
	switch profile.Get("bottleneck.recommendation").Str {
	case "":
		return profile.Get("{key}").Raw
	case noAdvice:
		return profile.Get(`{key,"bottleneck":bottleneck.{name,avg_time_ns}}`).Raw
	}
	return profile.Get(`{key,"bottleneck":bottleneck.{name,avg_time_ns,recommendation}}`).Raw
}

// noAdvice is for a stage that has kept up on average. One that hangs adds nothing to its average, so that shows nothing of how it does now.
const noAdvice = "diagnose tells how it does now"

// slowest passes over sources and joins, whose time is mostly waiting.
func slowest(stages []aimx.Stage, node aimx.Node) *bottleneck {
	var worst *aimx.Stage
	var period time.Duration
	for i, stage := range stages {
		if stage.Type == "source" || stage.Type == "transform" && node.Origin.Kind() == "transform_join" {
			period = time.Duration(stage.AvgNs)
		} else if stage.Calls > 0 && (worst == nil || stage.AvgNs > worst.AvgNs) {
			worst = &stages[i]
		}
	}
	if worst == nil {
		return nil
	}
	cost := time.Duration(worst.AvgNs)
	advice := noAdvice
	if period > 0 && cost > period {
		advice = fmt.Sprintf("on average it has needed %s a value and got one every %s: speed it up or slow the source, unless an outage made the average",
			cost.Round(time.Microsecond), period.Round(time.Microsecond))
	}
	name := cmp.Or(worst.Name, fmt.Sprintf("%s[%d]", worst.Type, worst.Index))
	return &bottleneck{worst.Type, worst.Index, name, worst.AvgNs, worst.Calls, advice}
}
