package fleet_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/fault"
	"aimpipe/internal/fleet"
	"aimpipe/internal/historyfile/historytest"
	"aimpipe/internal/sample"
	"aimpipe/ops"
	"aimpipe/pipeline"
)

// The simulator runs in the tests' own process, so a file that a test writes is one that the
// socket's owner writes. For that reason these tests do not run side by side.

// storingPump has stored 9 in its own persistence, which tells an answer of it from that of a file.
func storingPump(t *testing.T, endpoint string) *sim.Instance {
	return aimxtest.Sim(t, sim.Config{Endpoint: endpoint, Records: []sim.Record{{Key: "pump", Persist: "pump", Initial: json.RawMessage("9")}}})
}

// writeHistory stores a value that is a year old and one that is an hour old, and leaves the file open.
func writeHistory(t *testing.T, name, old, recent string) (string, *historytest.Writer) {
	path := filepath.Join(t.TempDir(), "history.db")
	return path, historytest.Open(t, path,
		sample.Event{At: time.Now().AddDate(-1, 0, 0), Key: name, Data: []byte(old)},
		sample.Event{At: time.Now().Add(-time.Hour), Key: name, Data: []byte(recent)})
}

// ask returns the entry of one step, or the error that kept the catalogue from opening.
func ask(t *testing.T, config ops.Config, step string) gjson.Result {
	t.Helper()
	config.Timeout = 30 * time.Second
	catalog, err := ops.Open(config)
	if err != nil {
		return gjson.Parse(fmt.Sprintf(`{"error":%q}`, fault.Full(err)))
	}
	defer catalog.Close()
	answer := catalog.Run(t.Context(), pipeline.Request{Arguments: []byte(step), Caller: pipeline.Caller{Remote: true}})
	return gjson.Get(answer.Text, "steps.0")
}

func wantIn(t *testing.T, entry gjson.Result, path, part string) {
	t.Helper()
	if !strings.Contains(entry.Get(path).String(), part) {
		t.Errorf("%s lacks %q in %s", path, part, entry.Raw)
	}
}

const (
	newestOfPump = `{"op":"get_record","params":{"record_name":"pump","at":"0s"}}`
	twoHours     = `{"op":"stats","params":{"record_name":"pump","since":"2h"}}`
)

func TestTheHistoryFileIsFoundOnlyIfItIsCertain(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux shows a process's files")
	}
	config := ops.Config{Connect: storingPump(t, "").Endpoint()}
	writeHistory(t, "fan", "1", "2")
	another, writer := writeHistory(t, "pump", "1", "2")
	writer.Close()
	wantIn(t, ask(t, config, newestOfPump), "result", "9")

	own, _ := writeHistory(t, "pump", "3", "5")
	stats := ask(t, config, twoHours)
	wantIn(t, stats, "result.time_mean", "4")
	wantIn(t, stats, "note", "from the history file "+own)
	wantIn(t, ask(t, ops.Config{Connect: config.Connect, Public: true}, newestOfPump), "result", "9")
	wantIn(t, ask(t, ops.Config{Connect: config.Connect, History: another}, newestOfPump), "error", "which writes "+own)

	twin, _ := writeHistory(t, "pump", "6", "7")
	undecided := ask(t, config, newestOfPump)
	wantIn(t, undecided, "result", "9")
	wantIn(t, undecided, "note", "--history names the right one")
	wantIn(t, ask(t, ops.Config{Connect: config.Connect, History: twin}, newestOfPump), "result", "7")
}

func TestAValueHoldsOnlyWhileItsInstanceWritesTheFile(t *testing.T) {
	instance := storingPump(t, "tcp://127.0.0.1:0")
	path, writer := writeHistory(t, "pump", "3", "5")
	config := ops.Config{Connect: instance.Endpoint(), History: path}
	if stats := ask(t, config, twoHours); stats.Get("result.known").Exists() || stats.Get("result.min").Int() != 3 {
		t.Errorf("got %s", stats.Raw)
	}
	wantHalfKnown := func(config ops.Config, why string) {
		stats := ask(t, config, twoHours)
		wantIn(t, stats, "note", why)
		if known := stats.Get("result.known").Num; known < 0.45 || known > 0.5 {
			t.Errorf("got %s", stats.Raw)
		}
	}
	wantHalfKnown(ops.Config{Connect: socket(t).String(), History: path}, "the instance does not answer")
	writer.Close()
	wantHalfKnown(config, "the history file ends there")
}

func TestTheHistorySettingIsOnlyThePinnedInstances(t *testing.T) {
	path, writer := writeHistory(t, "pump", "3", "5")
	writer.Close()
	config := ops.Config{Connect: storingPump(t, "tcp://127.0.0.1:0").Endpoint(), History: path}
	ofAnother := fmt.Sprintf(`{"op":"get_record","params":{"record_name":"pump","at":"0s","endpoint":%q}}`, storingPump(t, "").Endpoint())
	wantIn(t, ask(t, config, ofAnother), "result", "9")
	wantIn(t, ask(t, ops.Config{History: path}, newestOfPump), "error", "add --connect")
	config.Public = true
	wantIn(t, ask(t, config, newestOfPump), "error", "a public server")
}

func TestAHistoryFileIsAnInstanceOfItsOwn(t *testing.T) {
	path, _ := writeHistory(t, "pump", "3", "5")
	config := ops.Config{Connect: "file://" + path, AllowWrites: true, Workspace: t.TempDir()}
	wantIn(t, ask(t, config, `{"op":"get_record","params":{"record_name":"pump"}}`), "result", "5")
	wantIn(t, ask(t, config, `{"op":"get_record","params":{"record_name":"pump","at":"1s"}}`), "result", "3")
	wantIn(t, ask(t, config, `{"op":"list_records"}`), "result", "pump")
	wantIn(t, ask(t, config, `{"op":"events","params":{"since":"1h"}}`), "result", "changed")
	wantIn(t, ask(t, config, `{"op":"history","params":{"record_name":"pupm","since":"1h"}}`), "error.hint", "pump")
	wantIn(t, ask(t, config, `{"op":"diagnose"}`), "error.hint", "events")
	wantIn(t, ask(t, config, `{"op":"set_record","params":{"record_name":"pump","value":1}}`), "error.code", "denied")

	named := fmt.Sprintf(`{"op":"get_record","params":{"record_name":"pump","endpoint":"file://%s"}}`, path)
	wantIn(t, ask(t, ops.Config{Workspace: filepath.Dir(path)}, named), "result", "5")
	wantIn(t, ask(t, ops.Config{Workspace: t.TempDir()}, named), "error.code", "not_allowed")
}

func readFleet(t *testing.T, dir, text string) (fleet.File, error) {
	path := filepath.Join(dir, "fleet.toml")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return fleet.ReadFile(path, func(name string) string { return map[string]string{"GW1_TOKEN": "first", "GW2_TOKEN": "second"}[name] })
}

func TestAMemberHasItsOwnHistoryAndToken(t *testing.T) {
	path, _ := writeHistory(t, "pump", "3", "5")
	guarded := func(token string) string {
		return aimxtest.Sim(t, sim.Config{Endpoint: "ws://127.0.0.1:0/ws", Token: token}).Endpoint()
	}
	file, err := readFleet(t, filepath.Dir(path), fmt.Sprintf(`instances = [
		{name = "gw1", endpoint = %q, token_env = "GW1_TOKEN", history = "history.db"},
		{name = "gw2", endpoint = %q, token_env = "GW2_TOKEN"},
		{name = "gw3", endpoint = %q}]`, guarded("first"), guarded("second"), guarded("first")))
	check(t, err)
	config := ops.Config{Fleet: file, Connect: "gw2", Token: "that of the environment"}
	wantIn(t, ask(t, config, `{"op":"discover_instances"}`), "result.#.reachable", "[true,true,false]")
	wantIn(t, ask(t, config, `{"op":"history","params":{"record_name":"pump","since":"2h","endpoint":"gw1"}}`), "note", path)
}

func TestAWrongHistoryOrTokenIsRefusedWithItsLine(t *testing.T) {
	const first = "[[instances]]\nname = 'a'\nendpoint = 'a.sock'\nhistory = 'a.db'\n[[instances]]\nname = 'b'\n"
	for keys, want := range map[string]string{
		"endpoint = 'b.sock'\nhistory = './a.db'":     "is the history file of a",
		"endpoint = 'file://b'\nhistory = 'b.db'":     "only a running instance",
		"endpoint = 'b.sock'\ntoken_env = 'B_TOKEN'":  "B_TOKEN is not set",
		"endpoint = 'b.sock'\ntoken_env = 'hush-123'": "not the token",
	} {
		_, err := readFleet(t, t.TempDir(), first+keys)
		if err == nil {
			t.Fatalf("%q is taken", keys)
		}
		if got := fault.Full(err); !strings.Contains(got, want) || !strings.Contains(got, "line 8") || strings.Contains(got, "hush") {
			t.Errorf("%q gives %s", keys, got)
		}
	}
}
