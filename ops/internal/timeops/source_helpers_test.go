package timeops_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
	"aimpipe/pipeline"
)

func connectTo(t testing.TB, endpoint string) *opstest.Client {
	config := ops.Config{Connect: endpoint, AllowWrites: true, Timeout: 30 * time.Second}
	if strings.HasPrefix(endpoint, "serial") {
		config.Timeout = 0 // only the timeout shows that a board is off
	}
	return opstest.Connect(t, config)
}

// lightDemo has the demo's records, without the processor time that its fastest ring and its uptime cost.
func lightDemo(wire string) sim.Config {
	records := slices.DeleteFunc(sim.Demo(), func(r sim.Record) bool { return r.Key == "fast.ticks" })
	return sim.Config{Wire: wire, Records: records, Uptime: 3 * time.Second}
}

func startSimulator(t testing.TB, config sim.Config) (*sim.Instance, *opstest.Client) {
	instance := aimxtest.Sim(t, config)
	return instance, connectTo(t, instance.Endpoint())
}

func onEachPeer(t *testing.T, options aimxtest.Options, test func(*testing.T, *aimxtest.Server, *opstest.Client)) {
	t.Parallel()
	aimxtest.EachInMemory(t, options, func(t *testing.T, server *aimxtest.Server) {
		test(t, server, connectTo(t, server.Endpoint))
	})
}

func onEachWire(t *testing.T, test func(t *testing.T, wire string)) {
	t.Parallel()
	for _, wire := range []string{"1.0", "3.0"} {
		t.Run(wire, func(t *testing.T) {
			rig.InMemory(t, func(t *testing.T) { test(t, wire) })
		})
	}
}

func stepOf(op, params string) string { return fmt.Sprintf(`{"op":%q,"params":%s}`, op, params) }

func runSteps(c *opstest.Client, steps ...string) opstest.Answer {
	return c.Steps("inspect", "["+strings.Join(steps, ",")+"]")
}

// runDirectly runs steps on the registry, for a test that sets the call's end or acts on its progress.
func runDirectly(ctx context.Context, c *opstest.Client, progress func(done time.Duration), steps ...string) opstest.Answer {
	answer := runSteps(c, stepOf("eval", `{"expr":"1"}`)) // only an answer of the client can fail the test
	got := c.Catalog.Run(ctx, pipeline.Request{Arguments: []byte(`{"steps":[` + strings.Join(steps, ",") + `]}`),
		Caller: pipeline.Caller{Progress: func(_ string, done, _ time.Duration) { progress(done) }}})
	answer.Result, answer.IsError = gjson.Parse(got.Text), got.Failed
	return answer
}
