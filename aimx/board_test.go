package aimx_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"aimpipe/aimx"
	"aimpipe/aimx/sim"
	"aimpipe/internal/fault"
	"aimpipe/internal/rig"
)

func TestNoRequestOutgrowsABoardsHeap(t *testing.T) {
	nested := func(open, end string) func(int) string {
		return func(n int) string { return strings.Repeat(open, n) + "1" + strings.Repeat(end, n) }
	}
	rig.EachInMemory(t, func(t *testing.T, kind rig.Kind) {
		board := kind.Board(t, rig.BoardOptions{})
		// An emulated board answers as fast as its host lets it, and a slow query must not be what refuses the next.
		c := connect(t, fmt.Sprint(board.Endpoint, "&heap=", board.FreeHeap), aimx.Options{SlowHistory: true})
		write := func(value func(int) string) func(int) error {
			return func(n int) error { return errorOf(c.Set(t.Context(), "setting", []byte(value(n)))) }
		}
		for name, send := range map[string]func(size int) error{
			"lists":         write(nested("[", "]")),
			"objects":       write(nested(`{"a":`, "}")),
			"lists in rows": write(func(n int) string { return "[" + strings.Repeat("[1],", n) + "1]" }),
			"a query's name": func(n int) error {
				return errorOf(readHistory(t, c, aimx.Query{Name: strings.Repeat("x", 50*n)}))
			},
		} {
			for size := 1; ; size += 1 + size/4 {
				err := send(size)
				if fault.Is(err, fault.CodeLimit) {
					wantError(t, err, fault.CodeLimit, "heap")
					break
				}
				if board.View().Panicked || size > 80 {
					t.Fatalf("%s of size %d: %v", name, size, err)
				}
			}
		}
	})
}

func TestSubscriptionsLeaveABoardReadable(t *testing.T) {
	rig.EachInMemory(t, func(t *testing.T, kind rig.Kind) {
		c := connect(t, kind.Board(t, rig.BoardOptions{}).Endpoint+"&heap=10KiB", aimx.Options{})
		follow(t, c, "counter", "ring.quick", "ring.slow")
		if kind != rig.Real {
			time.Sleep(time.Minute) // what is known of the records has now expired
		}
		if got := get(t, c, "setting"); got != `{"n":0}` {
			t.Errorf("the setting is %s", got)
		}
	})
}

func TestABoardThatDiesOfItsGreetingIsToldOfHeap(t *testing.T) {
	rig.EachInMemory(t, func(t *testing.T, kind rig.Kind) {
		c := connect(t, kind.Board(t, rig.BoardOptions{Records: 20}).Endpoint+"&heap=unlimited", aimx.Options{Timeout: 2 * time.Second})
		wantError(t, c.Ping(t.Context()), fault.CodeTimeout, "heap=")
	})
}

func TestABufferOfUnknownKindKeepsItsReaderSlots(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		config := sim.Config{Board: &sim.Board{Heap: 1 << 20, ReceiveBuffer: 256}, Records: []sim.Record{
			{Key: "ring", Buffer: sim.Ring, Raw: true}, {Key: "state", Initial: []byte("1"), Raw: true},
		}}
		instance, r := relayedSim(t, aimx.Serial, config, passage.pass)
		c := connect(t, r.endpoint+"?latest=state", aimx.Options{})
		wantError(t, errorOf(c.Get(t.Context(), "ring", 0)), fault.CodeUnsupported, "rings=KEY")
		if got := get(t, c, "state"); got != "1" || instance.Stats().Cursors > 0 {
			t.Errorf("got %s, and %d cursors are left", got, instance.Stats().Cursors)
		}
	})
}

func TestARepeatedGreetingDoesNotCostTheFirstRequest(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		var hellos, others int
		_, r := relayedSim(t, aimx.Serial, sim.Config{}, func(p passage) {
			var lost bool
			switch {
			case !p.toServer:
			case strings.Contains(p.payload, `"hello"`):
				hellos++
				lost = hellos == 1
			case strings.Contains(p.payload, `"method"`):
				others++
				lost = others == 1 // as if the repeats had filled the receive buffer
			}
			if !lost {
				p.pass()
			}
		})
		check(t, connect(t, r.endpoint, aimx.Options{}).Ping(t.Context()))
	})
}

func TestARingThatKeepsItsPeriodIsNotRenewed(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		config := sim.Config{NoCounters: true, Board: &sim.Board{Heap: 1 << 20, ReceiveBuffer: 256},
			Records: []sim.Record{{Key: "a", Buffer: sim.Ring, Source: &sim.Source{Period: 2500 * time.Millisecond}}}}
		_, r := relayedSim(t, aimx.Serial, config, passage.pass)
		f := follow(t, connect(t, r.endpoint, aimx.Options{}), "a")
		rig.Eventually(t, "a value comes with no renewal before it", func() bool {
			<-f.Ready()
			events, exact := f.Drain(0)
			return exact && len(events) == 1
		})
	})
}
