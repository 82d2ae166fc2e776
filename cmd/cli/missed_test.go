package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
)

// guardedWrite reads with an op, asserts what is true of any result, and then writes.
func guardedWrite(op, params string) string {
	return fmt.Sprintf(`{"steps":[{"op":%q,"params":{%s}},{"op":"assert","params":{"expr":"$prev != null"}},
		{"op":"set_record","params":{"record_name":"app.settings","value":{"alpha":true},"merge":true}}]}`, op, params)
}

const writeWasHeldBack = `is partial, so nothing can be asserted.*"op":"set_record","skipped"`

func TestNoWriteFollowsAReadThatAnOutageInterrupted(t *testing.T) {
	for op, params := range map[string]string{"watch": "", "stats": "", "episodes": `,"when":"celsius > 150"`} {
		t.Run(op, func(t *testing.T) {
			rig.InMemory(t, func(t *testing.T) {
				server := aimxtest.Peer{Wire: "3.0", Transport: "unix"}.Start(t, aimxtest.Options{})
				list := guardedWrite(op, `"record_name":"sensor.temp","seconds":5`+params)
				runInMemory(t, list, "run", "-", "--allow-writes", "--connect", server.Endpoint).mustBe(t, exitOK, `"status":"success"`)
				endpoint := server.Endpoint
				var restart sync.WaitGroup
				defer restart.Wait()
				restart.Go(func() {
					time.Sleep(2 * time.Second)
					server.Restart()
				})
				runInMemory(t, list, "run", "-", "--allow-writes", "--connect", endpoint).mustBe(t, exitFailed, writeWasHeldBack)
			})
		})
	}
}

func TestNoWriteFollowsAReadThatLostValues(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		instance := aimxtest.Sim(t, sim.Config{Records: []sim.Record{
			{Key: "bursts", Buffer: sim.Ring, Capacity: 4, Source: &sim.Source{Period: 50 * time.Millisecond, Burst: 10}},
			{Key: "app.settings", Writable: true, Initial: json.RawMessage(`{"alpha":false}`)},
		}})
		list := guardedWrite("stats", `"record_name":"bursts","seconds":1`)
		runInMemory(t, list, "run", "-", "--allow-writes", "--connect", instance.Endpoint()).mustBe(t, exitFailed, `values were lost.*`+writeWasHeldBack)
	})
}

func TestWhatARecordingCannotGiveMakesTheResultPartial(t *testing.T) {
	start := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	recordingWith := func(middle string) string {
		return strings.TrimPrefix(writeForeignRecording(t, []string{"level"}, func(add func(channel int, at time.Time, value string)) {
			for i, value := range []string{`{"n":1}`, middle, `{"n":3}`} {
				add(0, start.Add(time.Duration(i)*time.Minute), value)
			}
		}), "file://")
	}
	whole, besideDamage := recordingWith(`{"n":2}`), recordingWith(`{"n":2}`)
	if err := os.WriteFile(filepath.Join(filepath.Dir(besideDamage), "damaged.mcap"), bytes.Repeat([]byte("x"), 100), 0o600); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]int{whole: exitOK, recordingWith(`{"n":NaN}`): exitFailed, filepath.Dir(besideDamage): exitFailed} {
		for _, call := range []string{"stats level since=1h", "history level since=1h", "history level since=1h limit=10"} {
			got := runProgram(t, "", append([]string{"call", "--connect", "file://" + path}, strings.Fields(call)...)...)
			got.mustBe(t, want, `^\{"ok":true`)
		}
	}
}

func TestAListOfEpisodesThatIsCutIsPartial(t *testing.T) {
	const episodesListed = 20_000
	for episodes, want := range map[int]int{episodesListed: exitOK, episodesListed + 1: exitFailed} {
		values := "[" + strings.Repeat("1,0,", episodes) + "0]"
		runProgram(t, values, "call", "episodes", "of:=@-", "when=value > 0", "top=1").mustBe(t, want, fmt.Sprintf(`"count":%d`, episodes))
	}
}

func TestEveryReadOfARecordingTellsOfTheValuesThatWereLost(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		instance := aimxtest.Sim(t, sim.Config{Records: []sim.Record{
			{Key: "bursts", Buffer: sim.Ring, Capacity: 4, Source: &sim.Source{Period: 50 * time.Millisecond, Burst: 10}},
		}})
		dir := t.TempDir()
		runInMemory(t, "", "record", "--connect", instance.Endpoint(), "--to", dir, "--seconds", "0.5").mustBe(t, exitOK, "")
		for _, call := range []string{"stats bursts since=1h", "history bursts since=1h", "history bursts since=1h limit=1000", "history bursts since=1h limit=20"} {
			got := runInMemory(t, "", append([]string{"call", "--connect", "file://" + dir}, strings.Fields(call)...)...)
			got.mustBe(t, exitOK, `of \d+ values lost`)
		}
	})
}
