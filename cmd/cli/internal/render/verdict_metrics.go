package render

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"aimpipe/aimx"
	"aimpipe/internal/health"
	"aimpipe/internal/health/check"
)

// Metric is a family of Prometheus's metrics. One whose name ends in _total is a counter, and any other a gauge.
type Metric struct{ Name, Help string }

const statusCodes = ": 0 ok, 1 warning, 2 critical, 3 unknown."

var (
	checkStatusMetric = Metric{"aimdb_check_status", "The verdict of the whole check" + statusCodes}
	upMetric          = Metric{"aimdb_up", "Whether the instance answered."}
	statusMetric      = Metric{"aimdb_status", "The verdict on the instance" + statusCodes}
	findingsMetric    = Metric{"aimdb_findings", "The findings of a kind on a record."}
	uncheckedMetric   = Metric{"aimdb_unchecked", "How many things could not be judged on the instance."}
	stepStatusMetric  = Metric{"aimdb_step_status", "The verdict on a step of the list" + statusCodes}
	producedMetric    = Metric{"aimdb_record_produced_total", "Values written to the record."}
	consumedMetric    = Metric{"aimdb_record_consumed_total", "Values read from the record, by all its readers."}
	droppedMetric     = Metric{"aimdb_record_dropped_total", "Values that the record's readers missed."}
	backlogMetric     = Metric{"aimdb_record_backlog", "Values that wait for the record's slowest reader."}
	capacityMetric    = Metric{"aimdb_record_capacity", "Values that the record's buffer holds."}
	stageCallsMetric  = Metric{"aimdb_stage_calls_total", "Calls of a source, tap, link or transform."}
	stageTimeMetric   = Metric{"aimdb_stage_seconds_total", "Time in those calls. A source's is its period, not a cost."}
	signalMetric      = Metric{"aimdb_signal", "The last value of a gauge that the application keeps."}
)

// Labels are name, value, name, value.
type Labels []string

// and returns the labels with more.
func (l Labels) and(more ...string) Labels { return slices.Concat(l, more) }

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func (l Labels) String() string {
	var pairs []string
	for pair := range slices.Chunk(l, 2) {
		pairs = append(pairs, pair[0]+`="`+labelEscaper.Replace(strings.ToValidUTF8(pair[1], "\uFFFD"))+`"`)
	}
	if pairs == nil {
		return ""
	}
	return "{" + strings.Join(pairs, ",") + "}"
}

// Metrics is an answer to a scrape in the making. Each family's values go by their labels, since Prometheus takes no two alike.
type Metrics struct {
	order  []Metric
	values map[Metric]map[string]string
}

// Set gives a metric its value, which is a number.
func (m *Metrics) Set(metric Metric, labels Labels, value any) {
	if m.values == nil {
		m.values = map[Metric]map[string]string{}
	}
	if m.values[metric] == nil {
		m.values[metric] = map[string]string{}
		m.order = append(m.order, metric)
	}
	m.values[metric][labels.String()] = fmt.Sprint(value)
}

// String returns the metrics in Prometheus's text format.
func (m *Metrics) String() string {
	var text strings.Builder
	for _, metric := range m.order {
		kind := "gauge"
		if strings.HasSuffix(metric.Name, "_total") {
			kind = "counter"
		}
		fmt.Fprintf(&text, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", metric.Name, metric.Help, kind)
		for _, labels := range slices.Sorted(maps.Keys(m.values[metric])) {
			fmt.Fprintf(&text, "%s%s %s\n", metric.Name, labels, m.values[metric][labels])
		}
	}
	return text.String()
}

// MetricsOf returns the metrics of a verdict, to which more can be added.
func MetricsOf(verdict check.Verdict) *Metrics {
	m := &Metrics{}
	m.Set(checkStatusMetric, nil, verdict.Status.ExitCode())
	for _, instance := range verdict.Instances {
		m.addInstance(instance)
	}
	for _, step := range verdict.Steps {
		m.Set(stepStatusMetric, Labels{"step", step.Name}, step.Status.ExitCode())
	}
	return m
}

func (m *Metrics) addInstance(instance check.Subject) {
	name := Labels{"instance_name", instance.Name}
	if instance.Up != nil {
		up := 0
		if *instance.Up {
			up = 1
		}
		m.Set(upMetric, name, up)
	}
	m.Set(statusMetric, name, instance.Status.ExitCode())
	alike := map[health.Finding]int{}
	for _, f := range instance.Findings {
		f.Message = ""
		alike[f]++
		m.Set(findingsMetric, name.and("severity", f.Severity.String(), "kind", f.Kind, "record_key", f.RecordKey), alike[f])
	}
	m.Set(uncheckedMetric, name, len(instance.Unchecked))
	for _, r := range instance.Records {
		m.addRecord(name.and("record_key", r.Key), r)
	}
}

func (m *Metrics) addRecord(key Labels, r aimx.Record) {
	if counters := r.Counters; counters != nil {
		m.Set(producedMetric, key, counters.Produced)
		m.Set(consumedMetric, key, counters.Consumed)
		m.Set(droppedMetric, key, counters.Dropped)
		if r.Buffer != aimx.SingleLatest {
			m.Set(backlogMetric, key, counters.Used)
			m.Set(capacityMetric, key, max(r.Capacity, 1)) // a mailbox states none, and holds one message
		}
	}
	for _, stage := range r.Stages() {
		named := key.and("stage_type", stage.Type, "index", strconv.Itoa(stage.Index), "stage", stage.Name)
		m.Set(stageCallsMetric, named, stage.Calls)
		m.Set(stageTimeMetric, named, float64(stage.TotalNs)/1e9)
	}
	for _, gauge := range r.Gauges() {
		if gauge.Count > 0 {
			m.Set(signalMetric, key.and("signal", gauge.Signal, "unit", gauge.Unit), gauge.Last)
		}
	}
}
