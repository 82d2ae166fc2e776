//go:build unix

package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// sampleV1 was recorded of a real instance, through its restart. A second run was then killed.
const sampleV1 = "../aimpipe/testdata/recording/v1"

func copyOfSample(t *testing.T, to string) string {
	if err := os.CopyFS(to, os.DirFS(sampleV1)); err != nil {
		t.Fatal(err)
	}
	// An open file that has just changed passes for one that is still being recorded.
	files, _ := filepath.Glob(to + "/*.mcap")
	for _, file := range files {
		if err := os.Chtimes(file, time.Time{}, time.Now().Add(-time.Hour)); err != nil {
			t.Fatal(err)
		}
	}
	return to
}

func TestEveryOpAnswersFromARecordingOfVersion1(t *testing.T) {
	dir := copyOfSample(t, t.TempDir())
	const future, write = "use history, or since in place of seconds", "a recording cannot be changed"
	// Each case is a path into the step, and a part of what stands there.
	for call, c := range map[string][2]string{
		"list_records":                                        {`result.#(record_key=="sensor.temp").last_at`, "2026-12-25T21:00:17.569Z"},
		"list_records seconds=1":                              {"error.hint", "leave seconds out"},
		"get_instance_info":                                   {"result.record_count", "13"},
		"graph_nodes":                                         {`result.#(key=="sensor.temp_f").origin`, "transform"},
		"graph_edges":                                         {`result.#(to=="sensor.temp_f").from`, "sensor.temp"},
		"graph_topo_order":                                    {"result.#", "13"},
		"lineage sensor.temp_f":                               {"result.upstream", "temp_source"},
		"query_schema sensor.temp":                            {"result.schema.properties.celsius", "number"},
		"get_buffer_metrics":                                  {`result.records.#(record_key=="work.jobs").occupancy`, "8]"},
		"get_stage_profiling":                                 {`result.records.#(key=="work.jobs").bottleneck`, "slow_worker"},
		"get_record data.wide":                                {"result", `"big":18446744073709551615,"neg":-9007199254740993,"ratio":0.1,"whole":3.0`},
		"get_record sensor.temp":                              {"note", "_open.mcap is cut or was never closed"},
		"get_record sensor.temp at=7.569s":                    {"result.n", "90"},
		"get_record sensor.temp at=1h":                        {"error.code", "no_value"},
		"get_record sensor.tmp":                               {"error.hint", "did you mean"},
		"get_record cmd.inbox":                                {"error.message", "is a mailbox"},
		"get_record app.settings":                             {"error.hint", "the recorder's patterns"},
		"snapshot at=2026-12-25T21:00:07Z":                    {`result.sensor\.temp_f.n`, "65"},
		"history sensor.temp since=1h":                        {"result.count", "93"},
		"history sensor.temp since=10s":                       {"note", "2 gaps in the recording: from 2026-12-25T21:00:09.530Z to 2026-12-25T21:00:11.095Z (the connection was lost"},
		"history sensor.* since=1h limit=2":                   {"result.values.#.value.n", "[71,71]"},
		"stats record_name=sensor.temp since=1h field=n":      {"result.mean", "52.7742"},
		"episodes record_name=sensor.temp since=1h when=n>85": {"result.count", "1"},
		"correlate record_name=sensor.* since=1h":             {"result.0.n", "93"},
		"anomalies record_name=sensor.temp since=9s":          {"result.findings", "no recorder was running"},
		"plot record_name=sensor.temp since=1h":               {"result.series.0.max", "21.29"},
		"diagnose":                                            {"result.findings.0.message", "slow_worker needs 61ms"},
		"diagnose at=2026-12-25T21:00:09Z":                    {"note", "judged from 2026-12-25T21:00:05.601Z to 2026-12-25T21:00:07.606Z"},
		"diagnose at=2026-12-25T21:00:10Z":                    {"error.message", "had no instance from 2026-12-25T21:00:09.530Z"},
		"diagnose at=2026-12-25T21:00:14Z":                    {"result.unchecked", "no recorder was running"},
		"diagnose at=2026-12-26T00:00:00Z":                    {"result.unchecked", "it ends at"},
		"propose_import":                                      {"result.keys", "sensor.temp_f"},
		"watch sensor.temp seconds=1":                         {"error.hint", future},
		"drain_record sensor.temp":                            {"error.hint", future},
		"stats record_name=sensor.temp seconds=1":             {"error.hint", future},
		"set_record app.settings value:=1":                    {"error.message", write},
		"drain_record cmd.inbox take=true":                    {"error.message", write},
		"reset_buffer_metrics":                                {"error.message", write},
	} {
		t.Run(call, func(t *testing.T) {
			if got := askRecording(t, dir, append(strings.Fields(call), "--allow-writes")...); !strings.Contains(got.Get(c[0]).Raw, c[1]) {
				t.Errorf("%s is %s, want %s, in %.1000s", c[0], got.Get(c[0]).Raw, c[1], got.Raw)
			}
		})
	}
}

func TestExpectationsAreLearntFromARecordingAndHeldToIt(t *testing.T) {
	endpoint, file := "file://"+copyOfSample(t, t.TempDir()), filepath.Join(t.TempDir(), "expect.toml")
	learnt := runProgram(t, "", "check", "--connect", endpoint, "--learn", "2").stdout
	if strings.Contains(learnt, "stopped_source") || !strings.Contains(learnt, "celsius") {
		t.Errorf("the draft is %s", learnt)
	}
	if err := os.WriteFile(file, []byte("[[expect]]\nrecord = 'sensor.temp'\nholds = 'celsius < 20'\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := runProgram(t, "", "check", "--connect", endpoint, "--expect", file); !strings.Contains(got.stdout, "bad_value sensor.temp") {
		t.Errorf("the check gives %v", got)
	}
}

func TestACallerMayNameOnlyTheRecordingsOfTheWorkspaceAndTheFlag(t *testing.T) {
	top := t.TempDir()
	for _, dir := range []string{"workspace/night", "recordings/gw1", "recordings-other", "workspace/links/real"} {
		copyOfSample(t, filepath.Join(top, dir))
	}
	outside := recordedFiles(top + "/recordings-other")[0]
	for link, target := range map[string]string{"workspace/out": top + "/recordings-other", "workspace/links/" + filepath.Base(outside): outside} {
		if err := os.Symlink(target, filepath.Join(top, link)); err != nil {
			t.Fatal(err)
		}
	}
	for path, code := range map[string]string{
		"workspace/night":               "",
		"recordings/gw1":                "",
		"workspace/none":                "not_found",
		"workspace/links":               "not_found",
		"recordings-other":              "not_allowed",
		"workspace/../recordings-other": "not_allowed",
		"workspace/out":                 "not_allowed",
		"workspace/out/none":            "not_allowed",
	} {
		request := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"inspect","arguments":{"endpoint":"file://%s/%s","steps":[{"op":"get_record","params":{"record_name":"sensor.temp"}}]}}}`, top, path)
		got := runProgram(t, request+"\n", "--workspace", top+"/workspace", "--recordings", top+"/recordings").stdout
		step := gjson.Get(gjson.Get(got, "result.content.0.text").Str, "steps.0")
		if step.Get("error.code").Str != code || step.Get("result").Exists() != (code == "") {
			t.Errorf("%s gives %s, want the code %q", path, got, code)
		}
	}
	if got := runProgram(t, "", "call", "get_record", "sensor.temp", "endpoint=file://"+outside); got.code != 0 {
		t.Errorf("the command line gets %v", got)
	}
}
