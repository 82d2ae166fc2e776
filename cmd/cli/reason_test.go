package cli

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx/sim"
	"aimpipe/internal/historyfile/historytest"
	"aimpipe/internal/rig"
	"aimpipe/internal/sample"
)

func TestEventsTellWhoWroteAndWhyAlsoBesideOlderAuditLines(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		endpoint := startFridge(t, sim.Config{}).Endpoint()
		// This line is as the first releases wrote it.
		audit := rig.WriteFile(t, "audit.jsonl", `{"time":"2000-01-01T00:00:00Z","op":"set_record","target":"`+endpoint+
			`","record":"limit","change":{"from":{"max":9},"to":{"max":8}},"outcome":"applied"}`+"\n")
		call := func(args ...string) outcome {
			return runInMemory(t, "", append([]string{"call", "--connect", endpoint, "--allow-writes", "--audit", audit}, args...)...)
		}
		time.Sleep(time.Second)
		call("--reason", "ticket ${4711}", "set_record", "limit", `value:={"max":6}`).mustBe(t, 0, "")
		time.Sleep(time.Second)
		writes := gjson.Get(call("events", "since=1m").stdout, `steps.0.result.events.#(kind=="write")#`)
		if writes.Get("#.[to.max,reason]").Raw != `[[8],[6,"ticket ${4711}"]]` || writes.Get("1.user").Str == "" {
			t.Errorf("the writes are %s", writes.Raw)
		}
	})
}

func TestTheHistoryFlagNamesTheFileOfAnInstanceThatIsDown(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "history.db")
	historytest.Open(t, file, sample.Event{At: time.Now().Add(-time.Hour), Key: "temp", Data: []byte("4.5")}).Close()
	runProgram(t, "", "call", "--connect", filepath.Join(dir, "s"), "--history", file, "history", "temp", "since=1d").mustBe(t, 0, `"values":\[4.5\]`)
}
