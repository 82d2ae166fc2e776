package healthops_test

import (
	"bufio"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/fleet"
	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
	"aimpipe/pipeline"
)

const ms = time.Millisecond

func connect(t testing.TB, endpoint string) *opstest.Client {
	config := ops.Config{Connect: endpoint, AllowWrites: true, Timeout: 30 * time.Second}
	if strings.HasPrefix(endpoint, "serial") {
		config.Timeout = 0 // only the timeout shows that a board is off
	}
	return opstest.Connect(t, config)
}

// lightDemo has the demo's records and fault, without the CPU that its fastest ring and its uptime cost.
func lightDemo(wire string) sim.Config {
	records := slices.DeleteFunc(sim.Demo(), func(r sim.Record) bool { return r.Key == "fast.ticks" })
	return sim.Config{Wire: wire, Records: records, Uptime: 3 * time.Second}
}

// simulate starts a simulator and a client of it.
func simulate(t testing.TB, config sim.Config) (*sim.Instance, *opstest.Client) {
	instance := aimxtest.Sim(t, config)
	return instance, connect(t, instance.Endpoint())
}

// onFakeClock runs a test beside the others, under testing/synctest and on connections in memory.
func onFakeClock(t *testing.T, test func(*testing.T)) {
	t.Parallel()
	rig.InMemory(t, test)
}

func eachPeer(t *testing.T, options aimxtest.Options, test func(*testing.T, *aimxtest.Server, *opstest.Client)) {
	t.Parallel()
	for _, peer := range aimxtest.Peers() {
		t.Run(peer.Name, func(t *testing.T) {
			t.Parallel()
			peer.Run(t, func(t *testing.T) {
				server := peer.Start(t, options)
				test(t, server, connect(t, server.Endpoint))
			})
		})
	}
}

func eachWire(t *testing.T, test func(t *testing.T, wire string)) {
	eachWireWithCases(t, func(t *testing.T, wire string) {
		rig.InMemory(t, func(t *testing.T) { test(t, wire) })
	})
}

// eachWireWithCases leaves the fake clock to the test's own cases, since t.Run cannot be called on it.
func eachWireWithCases(t *testing.T, test func(t *testing.T, wire string)) {
	t.Parallel()
	for _, wire := range []string{"1.0", "3.0", "4.0"} {
		t.Run(wire, func(t *testing.T) {
			t.Parallel()
			test(t, wire)
		})
	}
}

// learn drafts expectations from instances that go by their endpoints.
func learn(t *testing.T, length time.Duration, endpoints ...string) (string, error) {
	var members []fleet.Member
	for _, text := range endpoints {
		endpoint, err := aimx.ParseEndpoint(text)
		if err != nil {
			t.Fatal(err)
		}
		members = append(members, fleet.Member{Endpoint: endpoint})
	}
	return connect(t, endpoints[0]).Catalog.Checker().Learn(t.Context(), members, "", length)
}

func step(op, params string) string { return fmt.Sprintf(`{"op":%q,"params":%s}`, op, params) }

func run(c *opstest.Client, steps ...string) opstest.Answer {
	return c.Steps("inspect", "["+strings.Join(steps, ",")+"]")
}

// background runs steps while the test goes on.
func background(c *opstest.Client, steps ...string) (wait func() opstest.Answer) {
	var answer opstest.Answer
	done := make(chan struct{})
	go func() {
		defer close(done)
		answer = run(c, steps...)
	}()
	return func() opstest.Answer {
		<-done
		return answer
	}
}

// direct runs steps on the registry, for a test that sets the call's end or acts on its progress.
func direct(ctx context.Context, c *opstest.Client, progress func(done time.Duration), steps ...string) opstest.Answer {
	answer := run(c, step("eval", `{"expr":"1"}`)) // for its hold on the test
	got := c.Catalog.Run(ctx, pipeline.Request{Arguments: []byte(`{"steps":[` + strings.Join(steps, ",") + `]}`),
		Caller: pipeline.Caller{Progress: func(_ string, done, _ time.Duration) { progress(done) }}})
	answer.Result, answer.IsError = gjson.Parse(got.Text), got.Failed
	return answer
}

// faults lists a diagnosis's findings at warning or above as "severity kind key", in their order.
func faults(answer opstest.Answer) (list []string) {
	for _, f := range answer.Get("steps.0.result.findings").Array() {
		if f.Get("severity").Str != "info" {
			list = append(list, f.Get("severity").Str+" "+f.Get("kind").Str+" "+f.Get("record_key").Str)
		}
	}
	return list
}

func wantFaults(t *testing.T, answer opstest.Answer, want ...string) {
	t.Helper()
	status := "ok"
	if len(want) > 0 {
		status, _, _ = strings.Cut(want[0], " ")
	}
	if got := faults(answer.OK()); !slices.Equal(got, want) {
		t.Errorf("the faults are %q, want %q\nin %s", got, want, answer.Raw)
	}
	answer.Is("steps.0.result.status", `"`+status+`"`)
}

// otherClient returns a function that drains a record as another program would, through a cursor.
func otherClient(t *testing.T, endpoint, key string) (drain func()) {
	conn, err := rig.Dial(t, endpoint)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	replies := bufio.NewReader(conn)
	succeeds := func(line string) bool {
		fmt.Fprintln(conn, line)
		reply, err := replies.ReadString('\n')
		return err == nil && !strings.Contains(reply, `"err`)
	}
	const hello = `{"t":"req","id":1,"method":"hello","params":{"client":"other","version":%q},"version":"1.0","client":"other"}`
	if !succeeds(fmt.Sprintf(hello, "3.0")) && !succeeds(fmt.Sprintf(hello, "4.0")) {
		t.Fatal("the other client was not greeted")
	}
	return func() {
		if !succeeds(fmt.Sprintf(`{"t":"req","id":2,"method":"record.drain","params":{"name":%q}}`, key)) {
			t.Error("the other client could not drain")
		}
	}
}

func ring(key string, capacity int, period time.Duration, taps ...sim.Tap) sim.Record {
	r := sim.Record{Key: key, Buffer: sim.Ring, Capacity: capacity, Taps: taps}
	if period > 0 {
		r.Source = &sim.Source{Name: "src", Period: period}
	}
	return r
}

func derived(key string, inputs ...string) sim.Record {
	return sim.Record{Key: key, Buffer: sim.Ring, Transform: &sim.Transform{Name: "fn", Inputs: inputs}}
}

func with(r sim.Record, change func(*sim.Record)) sim.Record {
	change(&r)
	return r
}

func stopping(r sim.Record, after int) sim.Record {
	r.Source.StopAfter = after
	return r
}
