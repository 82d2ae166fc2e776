package live_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

func simAt(t *testing.T, path, wire string) {
	aimxtest.Sim(t, sim.Config{Endpoint: "unix://" + path, Wire: wire})
}

// silentAt takes connections and never answers.
func silentAt(t *testing.T, path string) {
	listener, err := rig.Listener(t)("unix", path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
}

const getSettings = `{"op":"get_record","params":{"record_name":"app.settings"}}`

func TestDiscovery(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		dir := aimxtest.Dir(t)
		c := opstest.Connect(t, ops.Config{DiscoverDirs: []string{dir}, AllowWrites: true})
		c.Call("discover_instances", `{}`).OK().Is("@this", "[]")
		c.Steps("inspect", "["+getSettings+"]").Is("steps.0.error.code", `"unreachable"`).Has("steps.0.error.message", dir)

		simAt(t, filepath.Join(dir, "a.sock"), "1.0")
		c.Steps("inspect", "["+getSettings+"]").OK().Has("steps.0.note", "a.sock", "only instance")
		c.Call("reset_buffer_metrics", `{}`).Is("code", `"invalid"`).Has("message", "a.sock")

		simAt(t, filepath.Join(dir, "b.sock"), "3.0")
		c.Steps("inspect", "["+getSettings+"]").Has("steps.0.error.message", "a.sock", "b.sock")
		silentAt(t, filepath.Join(dir, "c.sock"))
		c.Steps("inspect", `[{"op":"discover_instances","show":true},{"op":"get_instance_info","each":"$prev","params":{"endpoint":"$item.endpoint"}}]`).OK().
			Is("steps.0.result.#.[protocol_version,record_count]", `[["1.0",13],["3.0",13]]`).Has("steps.0.note", "c.sock").
			Is("steps.1.result.#.result.protocol_version", `["1.0","3.0"]`)
		c.Call("discover_instances", `{}`).Is("0.socket_path", `"`+filepath.Join(dir, "a.sock")+`"`)
	})
}

func TestDiscoveryIncludesThePinnedInstanceButOpensNoPort(t *testing.T) {
	onEveryPeer(t, aimxtest.Options{}, func(t *testing.T, c *opstest.Client, server *aimxtest.Server) {
		found := c.Steps("inspect", `[{"op":"discover_instances"}]`).OK().Is("steps.0.result.#.endpoint", `["`+server.Endpoint+`"]`)
		if server.Transport == "serial" {
			found.Is("steps.0.result.0.record_count", "").Has("steps.0.note", "unopened")
		} else {
			found.Is("steps.0.result.0.record_count", "13")
		}
	})
}

func TestWhichEndpointCounts(t *testing.T) {
	old, current := aimxtest.Sim(t, sim.Config{Wire: "1.0"}), aimxtest.Sim(t, sim.Config{})
	c := pinned(t, old.Endpoint())
	c.Call("inspect", `{"endpoint":"`+current.Endpoint()+`","steps":[{"op":"get_instance_info"},{"op":"get_instance_info","params":{"socket_path":"`+old.Endpoint()+`"}}]}`).
		Is("steps.#.result.protocol_version", `["3.0","1.0"]`)
	c.Steps("inspect", `[{"op":"get_instance_info","each":[null,""],"params":{"endpoint":"$item"}}]`).Is("steps.0.errors.#.code", `["invalid","invalid"]`)
	c.Steps("inspect", `[{"op":"get_instance_info"},{"op":"get_instance_info","params":{"endpoint":"ws://x"}}]`).Is("error.step", "2")
}

func TestASilentInstanceTimesOutAndBlocksNoOtherCall(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		silent := filepath.Join(aimxtest.Dir(t), "silent.sock")
		silentAt(t, silent)
		c := opstest.Connect(t, ops.Config{Connect: aimxtest.Sim(t, sim.Config{}).Endpoint(), Timeout: 2 * time.Second})
		hung := make(chan opstest.Answer, 1)
		go func() {
			// More elements than run at once: the later ones must not wait all over again.
			hung <- c.Steps("inspect", `[{"op":"get_instance_info","each":[`+strings.Repeat("1,", 5000)+`1],"params":{"endpoint":"`+silent+`"}}]`)
		}()
		c.Steps("inspect", "["+getSettings+"]").OK()
		if len(hung) > 0 {
			t.Error("the call to the silent instance ended first")
		}
		(<-hung).Is("steps.0.error.code", `"timeout"`).Has("steps.0.error.message", "all 5001", "silent.sock")
		c.Call("get_instance_info", `{"endpoint":"`+silent+`.gone"}`).Is("code", `"unreachable"`)
	})
}

func TestTheTokenGoesOnlyToThePinnedInstance(t *testing.T) {
	guarded := sim.Config{Wire: "1.0", Token: "s3cret"}
	c := opstest.Connect(t, ops.Config{Connect: aimxtest.Sim(t, guarded).Endpoint(), Token: "s3cret"})
	c.Call("get_instance_info", `{}`).Is("authenticated", "true")
	c.Call("get_instance_info", `{"endpoint":"`+aimxtest.Sim(t, guarded).Endpoint()+`"}`).Is("code", `"denied"`).Has("message", "needs a token")
}

func TestTCPIsDeniedUnlessAllowed(t *testing.T) {
	remote := aimxtest.Sim(t, sim.Config{Endpoint: "tcp://127.0.0.1:0"})
	params := `{"endpoint":"` + remote.Endpoint() + `"}`
	opstest.Connect(t, ops.Config{AllowEndpoints: []string{"tcp://127.0.0.1:1"}}).Call("get_instance_info", params).Is("code", `"not_allowed"`).Has("hint", "--allow-endpoint")
	if remote.Stats().PeakConnections > 0 {
		t.Error("a denied endpoint was dialled")
	}
	opstest.Connect(t, ops.Config{AllowEndpoints: []string{"tcp://127.0.0.1:*"}}).Call("get_instance_info", params).OK()
}

func TestInstanceResources(t *testing.T) {
	dir := aimxtest.Dir(t)
	path := filepath.Join(dir, "a b#1%?é.sock")
	simAt(t, path, "3.0")
	c := opstest.Connect(t, ops.Config{DiscoverDirs: []string{dir}})
	read := func(uri string) gjson.Result {
		t.Helper()
		result, err := c.ReadResource(t.Context(), mcp.ReadResourceRequest{Params: mcp.ReadResourceParams{URI: uri}})
		if err != nil {
			t.Fatalf("%s: %v", uri, err)
		}
		return gjson.Parse(result.Contents[0].(mcp.TextResourceContents).Text)
	}
	listed, err := c.ListResources(t.Context(), mcp.ListResourcesRequest{})
	if err != nil {
		t.Fatal(err)
	}
	var escaped string
	for _, resource := range listed.Resources {
		if rest, ok := strings.CutSuffix(resource.URI, "/records"); ok {
			escaped = strings.TrimPrefix(rest, "aimdb://")
		}
	}
	for uri, members := range map[string]string{
		"aimdb://instances":               "[instances.0.socket_path,instances.0.record_count]",
		"aimdb://" + escaped + "/records": "[socket_path,count]",
		"aimdb://instance/" + escaped:     "[socket_path,record_count]",
		"aimdb://instance" + escaped:      "[socket_path,record_count]",
	} {
		if got := read(uri).Get(members).Array(); len(got) != 2 || got[0].Str != path || got[1].Int() != 13 {
			t.Errorf("%s gives %v", uri, got)
		}
	}
}

func TestDiscoveryWaitsForAnInstanceThatIsSlowToListItsRecords(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		slow := relay(t, aimxtest.Sim(t, sim.Config{}).Endpoint(), func(reply string) bool {
			if strings.Contains(reply, "record_key") {
				time.Sleep(2500 * time.Millisecond)
			}
			return true
		})
		c := opstest.Connect(t, ops.Config{DiscoverDirs: []string{filepath.Dir(slow)}, Timeout: time.Minute})
		c.Call("discover_instances", `{}`).Is("#.record_count", "[13]")
	})
}
