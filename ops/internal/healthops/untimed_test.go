package healthops_test

import (
	"bufio"
	"io"
	"net"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
)

// withoutTimings relays to an instance, and makes it look built with "metrics" but not "profiling".
func withoutTimings(t *testing.T, endpoint string) string {
	timings := regexp.MustCompile(`"stage_profiling":\[[^\]]*\],`)
	listener, err := rig.Listener(t)("unix", filepath.Join(aimxtest.Dir(t), "relay.sock"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := rig.Dial(t, endpoint)
		if err != nil {
			return
		}
		go func() {
			_, _ = io.Copy(server, client)
			server.Close()
		}()
		for lines := bufio.NewScanner(server); lines.Scan(); {
			_, _ = io.WriteString(client, timings.ReplaceAllString(lines.Text(), "")+"\n")
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return listener.Addr().String()
}

func TestDiagnoseWithCountersButNoTimings(t *testing.T) {
	t.Parallel()
	type R = []sim.Record
	type S = []string
	slow := S{"critical slow_consumer a"}
	for _, s := range []scenario{
		{name: "quick taps", records: R{ring("a", 8, 20*ms, tap(ms), tap(ms)), derived("b", "a")}},
		{name: "our own drain", records: R{ring("a", 8, 20*ms, tap(ms))}, prepare: ownDrain},
		{name: "idle cursor", records: R{ring("a", 8, 20*ms, tap(ms))}, prepare: idleCursor},
		{name: "stopped source", records: R{stopping(ring("a", 8, 20*ms, tap(ms)), 50)}},
		{name: "slow tap", records: R{ring("a", 8, 20*ms, tap(60*ms))}, faults: slow, says: S{"tap[0] takes"}},
		{name: "one slow tap of two", records: R{ring("a", 8, 20*ms, tap(ms), tap(60*ms))}, faults: slow, says: S{"one of tap[0], tap[1]"}},
		{name: "two slow taps", records: R{ring("a", 8, 20*ms, tap(60*ms), tap(60*ms))}, faults: slow, says: S{"each of"}},
		{name: "slow tap and our own drain", records: R{ring("a", 8, 20*ms, tap(60*ms))}, prepare: ownDrain, faults: slow, says: S{"or a remote reader"}},
		{name: "ring filling", records: R{ring("a", 4096, 20*ms, tap(40*ms))}, faults: S{"warning ring_filling a"}},
		{name: "hung tap", records: R{ring("a", 8, 20*ms, hanging(20))}, faults: S{"warning stalled_consumer a"}},
		{name: "hung mailbox consumer", records: R{buffered(sim.Mailbox, ring("a", 1, 20*ms, hanging(3)))}, faults: S{"warning stalled_consumer a"}},
	} {
		t.Run(s.name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				instance := aimxtest.Sim(t, sim.Config{Wire: "1.0", Records: s.records, Uptime: 10 * time.Second})
				c := connect(t, withoutTimings(t, instance.Endpoint()))
				if s.prepare != nil {
					s.prepare(t, instance, c)
				}
				answer := run(c, step("diagnose", "{}"))
				wantFaults(t, answer, s.faults...)
				answer.Has("steps.0.result", s.says...).Has("steps.0.result.unchecked", "profiling")
			})
		})
	}
}
