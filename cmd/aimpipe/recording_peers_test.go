//go:build aimdb && unix

package main

import (
	"fmt"
	"os"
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

// nodePeer reads a closed file with the indexed reader of @mcap/core, which .ci/run installs.
func nodePeer(t *testing.T, path string) string {
	c := exec.CommandContext(t.Context(), "node", "testdata/recording/peer.cjs", path)
	packages, _ := filepath.Abs(root + "/.ci/node/node_modules")
	c.Env = append(os.Environ(), "NODE_PATH="+packages)
	got := finish(t, c, "")
	if got.code != 0 {
		t.Fatalf("@mcap/core cannot read %s: %s", path, got.stderr)
	}
	return got.stdout
}

var comparedKeys = []string{"sensor.temp", "data.wide", "bench.fast"}

// ourLines gives a record's values in the form in which the peers print them.
func ourLines(t *testing.T, dir, key string) string {
	var lines strings.Builder
	for row := range ask(t, dir, "history", key, "since=1h", "timed=true", "limit=1000000").Get("result.values").Values() {
		fmt.Fprintln(&lines, key, row.Get("at").Time().UnixMilli(), row.Get("value").Raw)
	}
	return lines.String()
}

func wantLines(t *testing.T, reader, dir, theirs string) {
	t.Helper()
	for _, key := range comparedKeys {
		var got strings.Builder
		for line := range strings.Lines(theirs) {
			if strings.HasPrefix(line, key+" ") {
				got.WriteString(line)
			}
		}
		if want := ourLines(t, dir, key); got.String() != want || want == "" {
			t.Errorf("%s has %.300s, and we have %.300s", reader, &got, want)
		}
	}
}

func TestOtherToolsReadAndRewriteOurFiles(t *testing.T) {
	t.Parallel()
	instance := aimxtest.Peer{Name: "real", Wire: "3.0", Transport: "unix", Real: true}.Start(t, aimxtest.Options{FastRate: 5000})
	recordUntil := func(signal syscall.Signal) (dir, file string) {
		dir = t.TempDir()
		recorder := background(t, command(t, "record", "--connect", instance.Endpoint, "--to", dir))
		awaitRecorded(t, dir, "sensor.temp", 20)
		recorder.stop(signal)
		return dir, recordedFiles(t, dir)[0]
	}
	dir, open := recordUntil(syscall.SIGKILL)
	wantLines(t, "Python, in an open file,", dir, mcapPeer(t, "read-open", open))

	dir, closed := recordUntil(syscall.SIGTERM)
	original := mcapPeer(t, "read", closed)
	wantLines(t, "Python", dir, original)
	wantLines(t, "@mcap/core", dir, nodePeer(t, closed))
	mcapPeer(t, "rewrite", closed)
	wantLines(t, "the file before Python rewrote it", dir, original)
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
