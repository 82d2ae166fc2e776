package monitor

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"aimpipe/aimx"
)

// record is an entry of an instance's listing. What the instance does not count is nil.
type record struct {
	Key       string       `json:"record_key"`
	Buffer    string       `json:"buffer_type"`
	Produced  *uint64      `json:"produced_count"`
	Consumed  uint64       `json:"consumed_count"`
	Dropped   uint64       `json:"dropped_count"`
	Occupancy []uint64     `json:"occupancy"`
	Stages    []aimx.Stage `json:"stage_profiling"`
	Signals   []struct {
		Name  string   `json:"signal"`
		Unit  string   `json:"unit"`
		Count uint64   `json:"count"`
		Last  *float64 `json:"last"`
	} `json:"signal_stats"`
}

const statusCodes = ": 0 ok, 1 warning, 2 critical, 3 unknown."

// families are the metrics, in the order in which they are written. One that ends in _total is a counter.
var families = []struct{ name, help string }{
	{"aimdb_check_status", "The verdict of the whole check" + statusCodes},
	{"aimdb_up", "Whether the instance answered."},
	{"aimdb_status", "The verdict on the instance" + statusCodes},
	{"aimdb_findings", "The findings of a kind on a record."},
	{"aimdb_unchecked", "How many things could not be judged on the instance."},
	{"aimdb_step_status", "The verdict on a step of the list" + statusCodes},
	{"aimdb_record_produced_total", "Values written to the record."},
	{"aimdb_record_consumed_total", "Values read from the record, by all its readers."},
	{"aimdb_record_dropped_total", "Values that the record's readers missed."},
	{"aimdb_record_backlog", "Values that wait for the record's slowest reader."},
	{"aimdb_record_capacity", "Values that the record's buffer holds."},
	{"aimdb_stage_calls_total", "Calls of a source, tap, link or transform."},
	{"aimdb_stage_seconds_total", "Time in those calls. A source's is its period, not a cost."},
	{"aimdb_signal", "The last value of a gauge that the application keeps."},
}

// samples holds the lines of each family, by their labels, of which Prometheus takes no two alike.
type samples map[string]map[string]string

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// labels are name, value, name, value.
type labels []string

func (l labels) and(more ...string) labels { return slices.Concat(l, more) }

func (l labels) String() string {
	var pairs []string
	for pair := range slices.Chunk(l, 2) {
		pairs = append(pairs, pair[0]+`="`+labelEscaper.Replace(strings.ToValidUTF8(pair[1], "\uFFFD"))+`"`)
	}
	if pairs == nil {
		return ""
	}
	return "{" + strings.Join(pairs, ",") + "}"
}

func (s samples) set(family string, l labels, value any) {
	if s[family] == nil {
		s[family] = map[string]string{}
	}
	s[family][l.String()] = fmt.Sprint(value)
}

func asPrometheus(r Report) string {
	all := samples{}
	all.set("aimdb_check_status", nil, r.Status.ExitCode())
	for _, instance := range r.Instances {
		all.addInstance(instance)
	}
	for _, step := range r.Steps {
		all.set("aimdb_step_status", labels{"step", step.Name}, step.Status.ExitCode())
	}
	var text strings.Builder
	for _, family := range families {
		if all[family.name] == nil {
			continue
		}
		kind := "gauge"
		if strings.HasSuffix(family.name, "_total") {
			kind = "counter"
		}
		var lines []string
		for labels, value := range all[family.name] {
			lines = append(lines, family.name+labels+" "+value+"\n")
		}
		slices.Sort(lines)
		fmt.Fprintf(&text, "# HELP %s %s\n# TYPE %[1]s %[3]s\n%s", family.name, family.help, kind, strings.Join(lines, ""))
	}
	return text.String()
}

func (s samples) addInstance(instance Subject) {
	name := labels{"instance_name", instance.Name}
	if instance.up != nil {
		s.set("aimdb_up", name, map[bool]int{false: 0, true: 1}[*instance.up])
	}
	s.set("aimdb_status", name, instance.Status.ExitCode())
	s.set("aimdb_unchecked", name, len(instance.Unchecked))
	alike := map[Finding]int{}
	for _, f := range instance.Findings {
		f.Message = ""
		alike[f]++
		s.set("aimdb_findings", name.and("severity", string(f.Severity), "kind", f.Kind, "record_key", f.RecordKey), alike[f])
	}
	for _, r := range instance.records {
		s.addRecord(name.and("record_key", r.Key), r)
	}
}

func (s samples) addRecord(key labels, r record) {
	if r.Produced != nil {
		s.set("aimdb_record_produced_total", key, *r.Produced)
		s.set("aimdb_record_consumed_total", key, r.Consumed)
		s.set("aimdb_record_dropped_total", key, r.Dropped)
	}
	if len(r.Occupancy) == 2 && r.Buffer != aimx.SingleLatest {
		s.set("aimdb_record_backlog", key, r.Occupancy[0])
		s.set("aimdb_record_capacity", key, r.Occupancy[1])
	}
	for _, stage := range r.Stages {
		named := key.and("stage_type", stage.Type, "index", strconv.Itoa(stage.Index), "stage", stage.Name)
		s.set("aimdb_stage_calls_total", named, stage.Calls)
		s.set("aimdb_stage_seconds_total", named, float64(stage.TotalNs)/1e9)
	}
	for _, signal := range r.Signals {
		if signal.Count > 0 && signal.Last != nil {
			s.set("aimdb_signal", key.and("signal", signal.Name, "unit", signal.Unit), *signal.Last)
		}
	}
}

// shareFor is how long scrapers share one look, so that their number does not reach the instances.
const shareFor = 5 * time.Second

// Metrics serves the reports of look, which it calls with ctx and never twice at once.
func Metrics(ctx context.Context, look func(context.Context) Report) http.Handler {
	var mu sync.Mutex
	var text string
	var made time.Time
	current := func() string {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(made) >= shareFor {
			text = asPrometheus(look(ctx))
			made = time.Now()
		}
		return text
	}
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_, _ = io.WriteString(w, current()) // a scraper that has gone needs no answer
	})
}
