//go:build aimdb && unix

package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"aimpipe/aimx/aimxtest"
)

// recordingPython is installed by .ci/run.
const recordingPython = root + "/.cache/recording/bin/python"

func mcapPeer(t *testing.T, action, path string) string {
	got := finish(t, exec.CommandContext(t.Context(), recordingPython, "testdata/recording/peer.py", action, path), "")
	if got.code != 0 {
		t.Fatalf("Python's mcap cannot %s %s: %s", action, path, got.stderr)
	}
	return got.stdout
}

func TestPythonsMCAPReadsOurFiles(t *testing.T) {
	t.Parallel()
	instance := aimxtest.Peer{Name: "real", Wire: "3.0", Transport: "unix", Real: true}.Start(t, aimxtest.Options{FastRate: 5000})
	for action, signal := range map[string]syscall.Signal{"read": syscall.SIGTERM, "read-open": syscall.SIGKILL} {
		dir := t.TempDir()
		recorder := background(t, command(t, "record", "--connect", instance.Endpoint, "--to", dir))
		awaitRecorded(t, dir, "sensor.temp", 20)
		recorder.stop(signal)
		theirs := mcapPeer(t, action, recordedFiles(t, dir)[0])
		for _, key := range []string{"sensor.temp", "data.wide", "bench.fast"} {
			var want, got strings.Builder
			for row := range ask(t, dir, "history", key, "since=1h", "timed=true", "limit=1000000").Get("result.values").Values() {
				fmt.Fprintln(&want, key, row.Get("at").Time().UnixMilli(), row.Get("value").Raw)
			}
			for line := range strings.Lines(theirs) {
				if strings.HasPrefix(line, key+" ") {
					got.WriteString(line)
				}
			}
			if got.String() != want.String() || want.Len() == 0 {
				t.Errorf("%s: Python has %.300s, and we have %.300s", action, &got, &want)
			}
		}
	}
}

func TestWeReadAFileOfPythonsMCAP(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "robot.mcap")
	mcapPeer(t, "write", path)
	for _, c := range []struct{ call, path, want string }{
		{"list_records", "result.#.record_key", `["/camera","/imu"]`},
		{"get_record /imu", "result", `{"n":999,"id":18446744073709551615}`},
		{"get_record /imu at=2026-03-01T03:00:05Z", "result.n", "500"},
		{"get_record /camera", "error.message", `"\"/camera\" is not in the recording: its messages are not JSON"`},
		{"stats record_name=/imu since=1m field=n", "result.count", "1000"},
		{"snapshot", "result.@keys", `["/imu"]`},
	} {
		if got := ask(t, path, strings.Fields(c.call)...); got.Get(c.path).Raw != c.want {
			t.Errorf("%s gives %s, want %s", c.call, got.Raw, c.want)
		}
	}
}
