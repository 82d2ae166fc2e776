package equipment_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

func TestMain(m *testing.M) {
	rig.Overlap(10)
	os.Exit(m.Run())
}

// hangTimeout only ends a hang.
const hangTimeout = 30 * time.Second

// design gives validate_against_instance something to compare.
const design = `
[meta]
aimdb_version = "2.0.0"
created_at = "2026-01-01T00:00:00Z"
last_modified = "2026-01-01T00:00:00Z"

[[records]]
name = "Counter"
buffer = "SingleLatest"
key_variants = ["counter"]
fields = [{ name = "n", type = "u32", description = "" }]
`

func connect(t testing.TB, endpoint string) *opstest.Client {
	workspace := t.TempDir()
	if err := os.CopyFS(workspace, fstest.MapFS{".aimdb/state.toml": {Data: []byte(design)}}); err != nil {
		t.Fatal(err)
	}
	return opstest.Connect(t, ops.Config{Connect: endpoint, Workspace: workspace, AllowWrites: true, Timeout: hangTimeout, Budget: 20_000})
}

func each(t *testing.T, test func(*testing.T, rig.Kind)) {
	t.Parallel()
	rig.EachInMemory(t, test)
}

// do runs one step with the tool that takes every op on an instance, and returns its entry.
func do(c *opstest.Client, op, params string, args ...any) opstest.Answer {
	answer := c.Steps("mutate", fmt.Sprintf(`[{"op":%q,"params":{%s}}]`, op, fmt.Sprintf(params, args...)))
	if entry := answer.Get("steps.0"); entry.Exists() {
		answer.Result = entry
	}
	return answer
}

func get(c *opstest.Client, key string) opstest.Answer {
	return do(c, "get_record", `"record_name":%q`, key)
}

func watch(c *opstest.Client, key string, count int) opstest.Answer {
	return do(c, "watch", `"record_name":%q,"seconds":25,"count":%d`, key, count)
}

// wantCounting checks that the numbers count up by one.
func wantCounting(t testing.TB, numbers gjson.Result, count int) {
	t.Helper()
	all := numbers.Array()
	if len(all) != count {
		t.Fatalf("there are %d values, want %d", len(all), count)
	}
	for i, n := range all {
		if n.Int() != all[0].Int()+int64(i) {
			t.Fatalf("value %d is %s, after a first of %s", i, n.Raw, all[0].Raw)
		}
	}
}

// wantUnharmed compares two of the application's views. Its slow taps lose values by themselves.
func wantUnharmed(t testing.TB, before, after rig.View, slowTaps ...string) {
	t.Helper()
	if after.Panicked || after.BytesLost > before.BytesLost {
		t.Errorf("panicked: %t; bytes lost on the line: %d", after.Panicked, after.BytesLost)
	}
	for key, now := range after.Records {
		was := before.Records[key]
		missed := now.Missed > was.Missed && !strings.Contains(strings.Join(slowTaps, " "), strings.TrimPrefix(key, rig.LongPrefix))
		if missed || now.Holes > was.Holes || now.Ended != was.Ended {
			t.Errorf("%s was %+v and is %+v", key, was, now)
		}
	}
}
