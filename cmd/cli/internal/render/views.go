package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/rawjson"
)

// views lay out the results that are too wide as they stand. One reports false for a result that select has changed.
var views = map[string]func(p *page, indent string, result gjson.Result) bool{
	"list_records":        (*page).records,
	"get_stage_profiling": (*page).stages,
}

// recordColumns fit a narrow screen. One that no record fills is left out.
var recordColumns = []struct {
	heading string
	cell    func(record gjson.Result) string
}{
	{"record_key", member("record_key")},
	{"buffer", func(r gjson.Result) string {
		return strings.TrimSpace(member("buffer_type")(r) + " " + member("buffer_capacity")(r))
	}},
	{"origin", func(r gjson.Result) string {
		return cmp.Or(Text(r.Get("origin").Str), Text(strings.Join(rawjson.Names(r.Get("origin")), "")))
	}},
	{"writable", member("writable")},
	{"produced", member("produced_count")},
	{"dropped", member("dropped_count")},
	{"backlog", func(r gjson.Result) string {
		if r.Get("buffer_type").Str == aimx.SingleLatest {
			return "" // its one value waits for nobody
		}
		return member("occupancy.0")(r)
	}},
	{"per_second", member("per_second")},
	{"last_at", member("last_at")},
}

func member(path string) func(gjson.Result) string {
	return func(row gjson.Result) string { return Text(row.Get(path).String()) }
}

func (p *page) records(indent string, list gjson.Result) bool {
	records := list.Array()
	isWhole := allHave(records, "record_key", "buffer_type", "writable", "origin", "consumer_count") && !list.Get("0.type_id").Exists()
	if len(records) == 0 || !isWhole {
		return false
	}
	lines := make([][]string, len(records)+1)
	for _, column := range recordColumns {
		if !slices.ContainsFunc(records, func(r gjson.Result) bool { return column.cell(r) != "" }) {
			continue
		}
		lines[0] = append(lines[0], column.heading)
		for i, record := range records {
			lines[i+1] = append(lines[i+1], cmp.Or(column.cell(record), "-"))
		}
	}
	p.columns(indent, lines, true)
	p.line(indent, p.style(faint, "select='*' or --json shows every field"))
	return true
}

func (p *page) stages(indent string, result gjson.Result) bool {
	records := result.Get("records").Array()
	if len(result.Get("records.#.stages|@flatten").Array()) == 0 || !allHave(records, "key", "stages", "bottleneck") {
		return false
	}
	lines := [][]string{{"record_key", "stage", "name", "calls", "avg_time", "max_time"}}
	var advice []string
	for _, record := range records {
		key := cell(record.Get("key"))
		for stage := range record.Get("stages").Values() {
			lines = append(lines, []string{key, fmt.Sprintf("%s %d", cell(stage.Get("stage_type")), stage.Get("index").Int()),
				cmp.Or(member("name")(stage), "-"), cell(stage.Get("call_count")), duration(stage.Get("avg_time_ns")), duration(stage.Get("max_time_ns"))})
		}
		if slowest := record.Get("bottleneck"); slowest.IsObject() {
			advice = append(advice, fmt.Sprintf("%s: %s is slowest; %s", key, cell(slowest.Get("name")), cell(slowest.Get("recommendation"))))
		}
	}
	p.columns(indent, lines, true)
	p.line(indent, p.style(faint, "a source's time is its period; --json shows every field"))
	for _, line := range advice {
		p.line(indent, line)
	}
	return true
}

// stageTime ends the names of AimDB's stage timings, which count nanoseconds.
const stageTime = "_time_ns"

func isStageTime(name string) bool {
	kind, ok := strings.CutSuffix(name[strings.LastIndex(name, ".")+1:], stageTime)
	return ok && slices.Contains([]string{"avg", "min", "max", "total"}, kind)
}

func heading(name string) string {
	if isStageTime(name) {
		return strings.TrimSuffix(name, "_ns")
	}
	return name
}

// field is the cell of a value under that name.
func field(name string, value gjson.Result) string {
	if isStageTime(name) {
		return duration(value)
	}
	return cell(value)
}

// duration keeps three digits of a number of nanoseconds.
func duration(nanoseconds gjson.Result) string {
	if nanoseconds.Type != gjson.Number {
		return cell(nanoseconds)
	}
	d, unit := time.Duration(nanoseconds.Int()), time.Nanosecond
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}
