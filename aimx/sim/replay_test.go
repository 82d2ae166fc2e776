package sim_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"aimpipe/aimx/aimxtest"
)

var (
	prose    = regexp.MustCompile(`"(message|timestamp)":"(\\.|[^"\\])*"`)
	keyLists = regexp.MustCompile(`\["[a-z_.]+"(,"[a-z_.]+")+\]`)
)

// steady removes what differs from run to run: times, messages and the order of lists of keys.
func steady(frame string) string {
	return keyLists.ReplaceAllStringFunc(prose.ReplaceAllString(frame, `"$1":""`), func(list string) string {
		keys := strings.Split(strings.Trim(list, "[]"), ",")
		slices.Sort(keys)
		return strings.Join(keys, ",")
	})
}

// startAsRecorded starts the peer in the state that the recorded server was in.
func startAsRecorded(t *testing.T, peer aimxtest.Peer, name string) *aimxtest.Server {
	options := aimxtest.Options{NoPersistence: true}
	switch name {
	case "hello_readonly", "set_readonly", "reset_denied":
		options.ReadOnly = true
	case "auth_ok", "auth_missing", "auth_wrong":
		options.Token = "demo-token"
	}
	s := peer.Start(t, options)
	switch name {
	case "malformed", "pipelined", "drain_single_latest":
		w := greeted(t, s)
		w.set("app.settings", `{"log_level":"debug","max_connections":5,"alpha":true,"note":"changed"}`)
		w.conn.Close()
	}
	return s
}

func TestRecordedSessions(t *testing.T) {
	for _, peer := range peers() {
		paths, _ := filepath.Glob(filepath.Join("testdata", peer.Wire, "*.ndjson"))
		if len(paths) == 0 {
			t.Fatalf("no recordings of AimX %s", peer.Wire)
		}
		for _, path := range paths {
			name := strings.TrimSuffix(filepath.Base(path), ".ndjson")
			t.Run(peer.Name+"/"+name, func(t *testing.T) {
				t.Parallel()
				replay(dial(t, startAsRecorded(t, peer, name)), path)
			})
		}
	}
}

func replay(w *wire, path string) {
	recording, err := os.ReadFile(path)
	if err != nil {
		w.Fatal(err)
	}
	for line := range bytes.Lines(recording) {
		var step struct {
			Dir, Raw string
			Frame    json.RawMessage
			Closed   bool
		}
		if err := json.Unmarshal(line, &step); err != nil {
			w.Fatal(err)
		}
		switch payload := step.Raw + string(step.Frame); {
		case step.Dir == "c2s":
			w.send(payload)
		case step.Closed:
			w.wantClosed()
		default:
			if got := w.next(); steady(got.Raw) != steady(payload) {
				w.Fatalf("got      %s\nrecorded %s", got.Raw, payload)
			}
		}
	}
}
