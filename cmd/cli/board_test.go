package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rig"
	"aimpipe/ops"
)

// boardUser runs commands on a board whose endpoint has no settings, each as a new program.
type boardUser struct {
	*testing.T
	board     *rig.Board
	workspace string
}

// run checks that the command leaves the firmware running, and that each refusal says what to set.
func (u boardUser) run(settings string, args ...string) outcome {
	u.Helper()
	args = append(args, "--connect", u.board.Endpoint+settings, "--workspace", u.workspace)
	if rig.Dialer(u) == nil {
		// The emulated line moves bytes only while the host runs it, so a slow reply says nothing of the firmware.
		args = append(args, "--timeout", "1m")
	}
	got := testProcess{dial: rig.Dialer(u)}.run(u.T, args...)
	if u.board.View().Panicked {
		u.Fatalf("%q halted the firmware: %+v", args, got)
	}
	if got.code == 2 && args[0] != "check" && !strings.Contains(got.stderr, "heap=") {
		u.Errorf("%q did not run, and does not say what to set: %+v", args, got)
	}
	for failure := range gjson.Get(got.stdout, "@dig:error").Values() {
		code, hint := failure.Get("code").Str, failure.Get("hint").Str
		if code == "timeout" {
			// Each of the many later commands would wait as long, and the test's own timeout would hide the cause.
			u.Fatalf("the board fell silent at %q: %s\nIt says of itself: %+v", args, failure.Raw, u.board.View())
		}
		if code == "internal" || code == "limit" && !strings.Contains(hint, "heap=") {
			u.Errorf("%q failed with %s", args, failure.Raw)
		}
	}
	return got
}

// callEveryOp calls each op that reaches an instance, and those that take a record on one of each kind.
func (u boardUser) callEveryOp() {
	catalog, err := ops.Open(ops.Config{AllowWrites: true, Workspace: u.workspace})
	if err != nil {
		u.Fatal(err)
	}
	defer catalog.Close()
	usualParams := map[string]string{"seconds": "seconds=0.2", "when": "when=n > 0", "wait": "wait=0.2", "value": `value:={"n":7}`}
	called := 0
	for _, op := range catalog.Ops() {
		params := gjson.Get(op.Params, "properties")
		if !params.Get("endpoint").Exists() {
			continue
		}
		args := []string{"call", "--allow-writes", op.Name}
		for name, param := range usualParams {
			if params.Get(name).Exists() {
				args = append(args, param)
			}
		}
		if params.Get("since").Exists() && !params.Get("seconds").Exists() {
			args = append(args, "since=10s")
		}
		called++
		if !params.Get("record_name").Exists() {
			u.run("", args...)
			continue
		}
		for _, key := range []string{"setting", "ring.quick", "jobs"} {
			u.run("", append(args, "record_name="+key)...)
		}
	}
	if called < 20 {
		u.Errorf("only %d ops were called", called)
	}
}

func TestNoCommandHaltsABoardWhoseHeapIsNotGiven(t *testing.T) {
	for _, records := range []int{8, 12, 20} {
		t.Run(fmt.Sprint(records, " records"), func(t *testing.T) {
			t.Parallel()
			rig.EachInMemory(t, func(t *testing.T, kind rig.Kind) {
				u := boardUser{t, kind.Board(t, rig.BoardOptions{Records: records}), t.TempDir()}
				u.callEveryOp()
				expectations := filepath.Join(u.workspace, "expect.toml")
				if err := os.WriteFile(expectations, []byte("[[expect]]\nrecord = '#'\nevery = '5s'\n"), 0o600); err != nil {
					t.Fatal(err)
				}
				u.run("", "run", "health")
				u.run("", "check", "--seconds", "1")
				u.run("", "check", "--seconds", "1", "--expect", expectations)
				if got := u.run("", "check", "--learn", "1"); got.code != 0 && !strings.Contains(got.stderr, "heap=") {
					t.Errorf("learning is refused, and does not say what to set: %+v", got)
				}
				u.run("", "tail", "--seconds", "1", "#")
				u.run("", "record", "--seconds", "1", "--to", t.TempDir())

				// The demo of 8 needs no setting. A larger board has no room to tell its kinds of buffer.
				settings := ""
				if records > 8 {
					settings = "&latest=counter,setting,unset,latest.full,note,sensor.*&rings=ring.*"
					if got := u.run("", "call", "get_record", "counter"); !strings.Contains(got.stdout, "&latest=") {
						t.Errorf("the refusal does not say what to set: %+v", got)
					}
				}
				u.run(settings, "call", "snapshot")
				u.run(settings, "check", "--seconds", "1", "--expect", expectations)
				u.run(settings, "tail", "--seconds", "1", "#")
				for _, plain := range []struct{ settings, command, want string }{
					{"", `set_record setting value:={"n":5} --allow-writes`, `"value":{"n":5}`},
					{settings, "get_record setting", `{"n":5}`},
					{settings, "get_record ring.quick", `{"n":`},
					{settings, "watch ring.quick seconds=20 count=3", `"count":3`},
				} {
					got := u.run(plain.settings, strings.Fields("call "+plain.command)...)
					if got.code != 0 || !strings.Contains(got.stdout, plain.want) {
						t.Errorf("%s gave %+v", plain.command, got)
					}
				}
				view := u.board.View()
				t.Logf("needed %d of 32768 bytes; %d were free at the start", view.HeapNeeded, u.board.FreeHeap)
			})
		})
	}
}
