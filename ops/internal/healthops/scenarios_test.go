package healthops_test

import (
	"cmp"
	"encoding/json"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
	"aimpipe/ops/internal/opstest"
)

type scenario struct {
	name    string
	wire    string // both by default
	records []sim.Record
	uptime  time.Duration // 10 s by default
	params  string
	prepare func(*testing.T, *sim.Instance, *opstest.Client)
	// faults are all the findings at warning or above, and says is text that the result holds.
	faults, says []string
}

func tap(cost time.Duration) sim.Tap { return sim.Tap{Name: "worker", Cost: cost} }

func hanging(after int) sim.Tap { return sim.Tap{Name: "worker", StopAfter: after} }

func buffered(buffer sim.Buffer, r sim.Record) sim.Record {
	r.Buffer = buffer
	return r
}

func inbound(r sim.Record) sim.Record {
	r.Inbound = "mqtt://plant/" + r.Key
	return r
}

func bursts(r sim.Record, size int) sim.Record {
	r.Source.Burst = size
	return r
}

// passing makes a transform give only the values whose number passes.
func passing(r sim.Record, pass func(n int64) bool) sim.Record {
	r.Transform.Value = func(input json.RawMessage) json.RawMessage {
		if pass(gjson.GetBytes(input, "n").Int()) {
			return input
		}
		return nil
	}
	return r
}

func ownDrain(_ *testing.T, _ *sim.Instance, c *opstest.Client) {
	run(c, step("drain_record", `{"record_name":"a"}`)).OK()
}

func idleCursor(t *testing.T, in *sim.Instance, c *opstest.Client) {
	otherClient(t, in.Endpoint(), "a")()
	rig.Eventually(t, "the cursor has filled the ring", func() bool {
		return c.Call("list_records", `{}`).Get("0.occupancy.0").Int() >= 8
	})
}

func pollingCursor(t *testing.T, in *sim.Instance, _ *opstest.Client) {
	drain, done := otherClient(t, in.Endpoint(), "a"), make(chan struct{})
	drain()
	go func() {
		defer close(done)
		for t.Context().Err() == nil {
			time.Sleep(300 * ms)
			drain()
		}
	}()
	t.Cleanup(func() { <-done })
}

func healthyScenarios() []scenario {
	type R = []sim.Record
	return []scenario{
		{name: "no records", records: R{}},
		{name: "quick tap", records: R{ring("a", 8, 20*ms, tap(ms))}},
		{name: "tap at nine tenths of its capacity", records: R{ring("a", 8, 20*ms, tap(18*ms))}},
		{name: "ring with no consumer", records: R{ring("a", 4, 3*ms)}},
		{name: "period longer than the window", records: R{ring("a", 8, time.Hour, tap(ms)), derived("b", "a")}, uptime: 10*time.Hour + time.Minute,
			says: []string{"whether a stopped: needs seconds:10800"}},
		{name: "never written", records: R{ring("a", 8, 0, tap(ms)), derived("b", "a"), {Key: "c"}}, says: []string{"never_written", "a, b, c"}},
		{name: "passive value", records: R{{Key: "a", Initial: json.RawMessage("1"), Taps: []sim.Tap{tap(ms)}}}},
		{name: "source that gives one value and ends", records: R{stopping(ring("a", 8, 10*ms, tap(ms)), 1)}},
		{name: "bursts that the tap works off", records: R{bursts(ring("a", 512, 8*time.Second, tap(20*ms)), 300)}, uptime: 79500 * ms},
		{name: "pause between bursts", records: R{bursts(ring("a", 512, time.Minute, tap(ms)), 300)}, uptime: 5*time.Minute + time.Second},
		{name: "filter", records: R{ring("a", 8, 20*ms), passing(derived("b", "a"), func(n int64) bool { return n%5 == 0 })}},
		{name: "filter for rare events", records: R{ring("a", 8, 100*ms), passing(derived("b", "a"), func(n int64) bool { return n == 7 })},
			uptime: time.Minute, says: []string{"quiet_transform", "b (1 out for"}},
		{name: "alarm that has never fired", says: []string{"quiet_transform", "b (0 out for"},
			records: R{ring("a", 8, 20*ms), passing(derived("b", "a"), func(int64) bool { return false }), derived("c", "b")}},
		{name: "join", records: R{ring("a", 8, 20*ms), ring("b", 8, 50*ms), derived("c", "a", "b")}},
		{name: "slow tap on a single_latest", records: R{buffered(sim.Latest, ring("a", 1, 10*ms, tap(100*ms)))}, says: []string{"skipping", "tap worker"}},
		{name: "mailbox that keeps up", records: R{buffered(sim.Mailbox, ring("a", 1, 50*ms, tap(20*ms)))}},
		{name: "mailbox with a long task", records: R{buffered(sim.Mailbox, ring("a", 1, time.Minute, tap(time.Minute+time.Second)))},
			uptime: 40 * time.Minute, says: []string{"needs seconds"}},
		{name: "message parked in a mailbox", records: R{{Key: "a", Buffer: sim.Mailbox, Initial: json.RawMessage("1")}}, says: []string{"unread_mailbox"}},
		{name: "old drops", records: R{bursts(ring("a", 4, time.Hour, tap(ms)), 100)}, says: []string{"old_drops", "a (96)"}},
		{name: "our own drain", records: R{ring("a", 8, 20*ms, tap(ms))}, prepare: ownDrain},
		{name: "idle cursor", records: R{ring("a", 8, 20*ms, tap(ms)), derived("b", "a")}, prepare: idleCursor, says: []string{"remote_reader", "a (8 of 8)"}},
		{name: "idle cursor beside a filter", records: R{ring("a", 8, 20*ms), passing(derived("b", "a"), func(n int64) bool { return n%2 == 0 })}, prepare: idleCursor},
		{name: "cursor that is polled too seldom", records: R{ring("a", 8, 10*ms, tap(ms)), derived("b", "a")}, prepare: pollingCursor, says: []string{"remote_reader"}},
		{name: "fault outside record_key", records: R{ring("a", 8, 20*ms, tap(60*ms)), ring("xyz", 8, 20*ms)}, params: `{"record_key":"xyz"}`},
		{name: "slow source that ended long ago", wire: "3.0", records: R{stopping(ring("a", 8, time.Minute), 10), ring("b", 8, 500*ms)}, uptime: time.Hour,
			says: []string{"quiet_source", "needs seconds:180"}},
	}
}

func faultyScenarios() []scenario {
	type R = []sim.Record
	type S = []string
	slow, stopped, stalled := S{"critical slow_consumer a"}, S{"critical stopped_source a"}, S{"critical stalled_consumer a"}
	return []scenario{
		{name: "slow tap", records: R{ring("a", 8, 20*ms, tap(60*ms))}, faults: slow, says: S{"tap worker needs 60ms", "17/s", "drops"}},
		{name: "slow tap among quick ones", faults: slow, says: S{"tap worker"}, records: R{
			ring("a", 8, 20*ms, sim.Tap{Name: "quick"}, tap(60*ms)), passing(derived("b", "a"), func(n int64) bool { return n%2 == 0 })}},
		{name: "slow tap and our own drain", records: R{ring("a", 8, 20*ms, tap(60*ms))}, prepare: ownDrain, faults: slow},
		{name: "slow tap and an idle cursor", records: R{ring("a", 8, 20*ms, tap(60*ms))}, prepare: idleCursor, faults: slow},
		{name: "tap a little too slow", records: R{ring("a", 8, 10*ms, tap(10300*time.Microsecond))}, faults: slow},
		{name: "tap slower than the window", records: R{ring("a", 8, 20*ms, tap(5*time.Second))}, uptime: 31 * time.Second, faults: slow, says: S{"0.2/s"}},
		{name: "slow tap on a slow source", records: R{ring("a", 8, 10*time.Second, tap(25*time.Second))}, uptime: time.Hour + 2*time.Second,
			faults: slow, says: S{"0.04/s of 0.1/s"}},
		{name: "slow tap behind a transform", records: R{ring("b", 8, 400*ms), with(derived("a", "b"), func(r *sim.Record) { r.Taps = []sim.Tap{tap(700 * ms)} })},
			uptime: time.Minute, faults: slow},
		{name: "slow outbound link", faults: slow, says: S{"link worker"},
			records: R{with(ring("a", 8, 20*ms), func(r *sim.Record) { r.Outbound = []sim.Tap{tap(60 * ms)} })}},
		{name: "slow tap on an inbound link", faults: slow,
			records: R{inbound(ring("a", 8, 20*ms, tap(60*ms)))}},
		{name: "ring filling", records: R{ring("a", 4096, 20*ms, tap(40*ms))}, faults: S{"warning ring_filling a"}, says: S{"of 4096) overflows in about"}},
		{name: "bursts larger than the ring", records: R{bursts(ring("a", 4, 100*ms, tap(0)), 10)}, faults: S{"warning burst_overflow a"}, says: S{"enlarge the ring"}},
		{name: "hung tap", records: R{ring("a", 8, 20*ms, hanging(20))}, faults: stalled, says: S{"tap worker took none of"}},
		{name: "hung tap and our own drain", records: R{ring("a", 8, 20*ms, hanging(20))}, prepare: ownDrain, faults: stalled},
		{name: "tap hung on its first value", records: R{ring("a", 8, 20*ms, hanging(1))}, faults: S{"warning stalled_consumer a"}},
		{name: "hung tap on a slow source", records: R{ring("a", 8, time.Minute, hanging(10))}, uptime: time.Hour + time.Second, faults: stalled},
		{name: "hung tap on a single_latest", records: R{buffered(sim.Latest, ring("a", 1, 20*ms, hanging(20)))}, faults: stalled},
		{name: "hung mailbox consumer", records: R{buffered(sim.Mailbox, stopping(ring("a", 1, 2*time.Second, hanging(3)), 4))}, faults: stalled, says: S{"mailbox"}},
		{name: "overwritten mailbox", records: R{buffered(sim.Mailbox, ring("a", 1, 20*ms, tap(100*ms)))}, faults: slow},
		{name: "stopped source", records: R{stopping(ring("a", 8, 100*ms, tap(ms)), 20)}, faults: stopped, says: S{"source src", "period of 100ms"}},
		{name: "stopped source with a chain", records: R{derived("c", "b"), derived("b", "a"), stopping(ring("a", 8, 100*ms), 30)},
			faults: stopped, says: S{"starves b, c"}},
		{name: "stopped source under a join", records: R{stopping(ring("a", 8, 100*ms), 20), ring("b", 8, 20*ms), derived("c", "a", "b")}, faults: stopped},
		{name: "stopped source upstream of record_key", records: R{stopping(ring("a", 8, 100*ms), 20), derived("xyz", "a")},
			params: `{"record_key":"xyz"}`, faults: stopped},
		{name: "stopped source with a backlog", records: R{stopping(ring("a", 512, 20*ms, tap(time.Second)), 100)}, faults: stopped},
		{name: "slow source whose last update is long ago", wire: "1.0", records: R{stopping(ring("a", 8, time.Minute), 10)}, uptime: time.Hour,
			faults: stopped, says: S{"nothing in 51m"}},
		{name: "inbound link whose last update is long ago", wire: "1.0", records: R{inbound(stopping(ring("a", 8, time.Second), 600))}, uptime: time.Hour,
			faults: S{"warning silent_record a"}, says: S{"mqtt://plant/a", "one every 1s", "broker"}},
		{name: "stopped slow source in a longer window", records: R{stopping(ring("a", 8, 600*ms), 8)}, params: `{"seconds":2}`, faults: stopped},
		{name: "transform that has ceased to give", faults: S{"warning silent_transform b"}, says: S{"after 450 for"},
			records: R{ring("a", 8, 20*ms), passing(derived("b", "a"), func(n int64) bool { return n <= 450 })}},
		{name: "several faults, worst first",
			faults: S{"critical slow_consumer worse", "critical slow_consumer a", "critical stopped_source dead", "warning ring_filling filling"},
			records: R{ring("filling", 4096, 20*ms, tap(40*ms)), stopping(ring("dead", 8, 200*ms), 20), ring("a", 8, 20*ms, tap(60*ms)),
				ring("worse", 8, 2*ms, tap(60*ms)), ring("fine", 8, 20*ms, tap(ms))}},
	}
}

func TestDiagnoseFindsExactlyThePlantedCauses(t *testing.T) {
	eachWireWithCases(t, func(t *testing.T, wire string) {
		for _, s := range append(healthyScenarios(), faultyScenarios()...) {
			if s.wire != "" && s.wire != wire {
				continue
			}
			t.Run(s.name, func(t *testing.T) {
				onFakeClock(t, func(t *testing.T) {
					instance, c := simulate(t, sim.Config{Wire: wire, Records: s.records, Uptime: cmp.Or(s.uptime, 10*time.Second)})
					if s.prepare != nil {
						s.prepare(t, instance, c)
					}
					answer := run(c, step("diagnose", cmp.Or(s.params, "{}")))
					wantFaults(t, answer, s.faults...)
					t.Log(answer.Has("steps.0.result", s.says...).Get("steps.0.result").Raw)
				})
			})
		}
	})
}
