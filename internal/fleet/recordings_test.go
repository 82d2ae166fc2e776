package fleet_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/fleet"
	"aimpipe/internal/recording"
	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/pipeline"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// socket returns the endpoint of an instance that is down.
func socket(t *testing.T) aimx.Endpoint {
	endpoint, err := aimx.ParseEndpoint(filepath.Join(t.TempDir(), "s.sock"))
	check(t, err)
	return endpoint
}

// startRecording writes the 30 seconds up to now of the records a and b, and leaves the writer open.
func startRecording(t *testing.T, dir string, of fleet.Member) *recording.Writer {
	folder, err := recording.Lock(dir, 1<<30)
	check(t, err)
	w := folder.Writer(of.Name, of.Endpoint.String())
	t.Cleanup(func() {
		_ = w.Close()
		folder.Close()
	})
	start := time.Now().Add(-30 * time.Second)
	w.Describe(start, recording.Instance{Recorded: []string{"a", "b"}})
	for n := range 31 {
		for _, key := range []string{"a", "b"} {
			w.Add(key, start.Add(time.Duration(n)*time.Second), fmt.Append(nil, n))
		}
	}
	check(t, w.Flush())
	return w
}

func TestACallOpensARecordingOnce(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		dir, instance := t.TempDir(), socket(t)
		check(t, startRecording(t, dir, fleet.Member{Endpoint: instance}).Close())
		opens := fleet.CountOpens(t)
		const ofThePast = `{"op":"stats","params":{"record_name":"#","since":"1m"}},
			{"op":"history","params":{"record_name":"a","since":"1m"}},
			{"op":"get_record","params":{"record_name":"a","at":"5s"}}`
		const ofTheState = `{"op":"get_record","params":{"record_name":"b"}},{"op":"snapshot"},{"op":"list_records"},{"op":"diagnose"}`
		for steps, config := range map[string]ops.Config{
			ofThePast:                    {Connect: instance.String(), Recordings: dir},
			ofThePast + "," + ofTheState: {Connect: "file://" + dir},
		} {
			config.Workspace, config.Dial = t.TempDir(), rig.Dialer(t)
			catalog, err := ops.Open(config)
			check(t, err)
			answer := catalog.Run(t.Context(), pipeline.Request{Arguments: []byte(`{"budget":20000,"steps":[` + steps + `]}`)})
			catalog.Close()
			if count := opens.Swap(0); count != 1 || answer.Failed || gjson.Get(answer.Text, "steps.2.result").Int() != 25 {
				t.Errorf("on %s the recording was opened %d times, for %s", config.Connect, count, answer.Text)
			}
		}
	})
}

func TestAStepAfterAWaitSeesWhatWasRecordedMeanwhile(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		dir := t.TempDir()
		w := startRecording(t, dir, fleet.Member{Endpoint: socket(t)})
		instances, err := fleet.New(fleet.Config{Pinned: "file://" + dir})
		check(t, err)
		defer instances.Close()
		scope := instances.NewScope()
		defer scope.Close()
		get := func() string {
			in, err := scope.Resolve(t.Context(), fleet.Choice{}, new(fault.NoteList))
			check(t, err)
			defer in.Close()
			value, err := in.Client.Get(t.Context(), "a", 0)
			check(t, err)
			return string(value)
		}
		before := get()
		time.Sleep(time.Second)
		w.Add("a", time.Now(), []byte("31"))
		check(t, w.Flush())
		if after := get(); before != "30" || after != "31" {
			t.Errorf("the values are %s and %s", before, after)
		}
	})
}

func TestAnInstanceHasOnlyTheRecordingThatWasMadeOfIt(t *testing.T) {
	a, b := socket(t), socket(t)
	for name, c := range map[string]struct {
		recorded, read fleet.Member
		pinned         bool
		has, noted     bool
	}{
		"the pinned one":                  {recorded: fleet.Member{Endpoint: a}, read: fleet.Member{Endpoint: a}, pinned: true, has: true},
		"another that is pinned":          {recorded: fleet.Member{Endpoint: a}, read: fleet.Member{Endpoint: b}, pinned: true, noted: true},
		"one that a caller names":         {recorded: fleet.Member{Endpoint: a}, read: fleet.Member{Endpoint: a}, has: true},
		"another that a caller names":     {recorded: fleet.Member{Endpoint: a}, read: fleet.Member{Endpoint: b}},
		"a member that has moved":         {recorded: fleet.Member{Name: "gw1", Endpoint: a}, read: fleet.Member{Name: "gw1", Endpoint: b}, has: true},
		"another member":                  {recorded: fleet.Member{Name: "gw1", Endpoint: a}, read: fleet.Member{Name: "gw2", Endpoint: b}},
		"a member recorded without fleet": {recorded: fleet.Member{Endpoint: a}, read: fleet.Member{Name: "gw1", Endpoint: a}, has: true},
	} {
		t.Run(name, func(t *testing.T) {
			config := fleet.Config{Recordings: t.TempDir()}
			check(t, startRecording(t, config.Recordings, c.recorded).Close())
			if c.pinned {
				config.Pinned = c.read.Endpoint.String()
			}
			if c.read.Name != "" {
				config.File.Instances = []fleet.Member{c.read}
			}
			instances, err := fleet.New(config)
			check(t, err)
			defer instances.Close()
			var notes fault.NoteList
			in := instances.Open(c.read.Endpoint, &notes)
			defer in.Close()
			found, err := in.Recording(t.Context())
			check(t, err)
			noted := strings.Contains(fmt.Sprint(notes.All()), `recorded from "`+a.String())
			if (found != nil) != c.has || noted != c.noted {
				t.Errorf("it has a recording: %v, with the notes %v", found != nil, notes.All())
			}
		})
	}
}
