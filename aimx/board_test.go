package aimx_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"aimpipe/aimx"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
)

func TestNoRequestOutgrowsABoardsHeap(t *testing.T) {
	t.Parallel()
	nested := func(open, end string) func(int) string {
		return func(n int) string { return strings.Repeat(open, n) + "1" + strings.Repeat(end, n) }
	}
	rig.Each(t, func(t *testing.T, kind rig.Kind) {
		board := kind.Board(t, rig.BoardOptions{})
		c := connect(t, fmt.Sprint(board.Endpoint, "&heap=", board.FreeHeap), aimx.Options{})
		write := func(value func(int) string) func(int) error {
			return func(n int) error { return errorOf(c.Set(t.Context(), "setting", []byte(value(n)))) }
		}
		for name, send := range map[string]func(size int) error{
			"lists":         write(nested("[", "]")),
			"objects":       write(nested(`{"a":`, "}")),
			"lists in rows": write(func(n int) string { return "[" + strings.Repeat("[1],", n) + "1]" }),
			"a query's name": func(n int) error {
				return errorOf(c.History(t.Context(), aimx.Query{Name: strings.Repeat("x", 50*n)}))
			},
		} {
			for size := 1; ; size += 1 + size/4 {
				err := send(size)
				if aimx.Is(err, aimx.Limit) {
					wantError(t, err, aimx.Limit, "heap")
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
	t.Parallel()
	rig.Each(t, func(t *testing.T, kind rig.Kind) {
		c := connect(t, kind.Board(t, rig.BoardOptions{}).Endpoint+"&heap=10KiB", aimx.Options{})
		follow(t, c, "counter", "ring.quick", "ring.slow")
		aimx.Age(c)
		if got := get(t, c, "setting"); got != `{"n":0}` {
			t.Errorf("the setting is %s", got)
		}
	})
}

func TestABoardThatDiesOfItsGreetingIsToldOfHeap(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, kind rig.Kind) {
		c := connect(t, kind.Board(t, rig.BoardOptions{Records: 20}).Endpoint, aimx.Options{Timeout: 2 * time.Second})
		wantError(t, c.Connect(t.Context()), aimx.Timeout, "heap=")
	})
}

type notes []string

func (n *notes) Note(format string, args ...any) { *n = append(*n, fmt.Sprintf(format, args...)) }

func TestASlotLeftTakenOnABoardIsNoted(t *testing.T) {
	t.Parallel()
	config := sim.Config{Board: &sim.Board{Heap: 1 << 20, ReceiveBuffer: 256}, Records: []sim.Record{{Key: "a", Buffer: sim.Ring, Raw: true}}}
	instance, r := relayedSim(t, aimx.Serial, config, passage.pass)
	var heard notes
	wantError(t, errorOf(connect(t, r.endpoint, aimx.Options{}).Noting(&heard).Get(t.Context(), "a", 0)), aimx.NoValue, "buffer")
	if instance.Stats().Cursors > 0 != strings.Contains(fmt.Sprint(heard), "until it is reset") {
		t.Errorf("%d cursors are left, and the notes are %q", instance.Stats().Cursors, heard)
	}
}

func TestARepeatedGreetingDoesNotCostTheFirstRequest(t *testing.T) {
	t.Parallel()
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
}

func TestARingThatKeepsItsPeriodIsNotRenewed(t *testing.T) {
	t.Parallel()
	config := sim.Config{NoCounters: true, Board: &sim.Board{Heap: 1 << 20, ReceiveBuffer: 256},
		Records: []sim.Record{{Key: "a", Buffer: sim.Ring, Source: &sim.Source{Period: 2500 * time.Millisecond}}}}
	_, r := relayedSim(t, aimx.Serial, config, passage.pass)
	f := follow(t, connect(t, r.endpoint, aimx.Options{}), "a")
	eventually(t, "a value comes with no renewal before it", func() bool {
		<-f.Ready()
		events, exact := f.Take(0)
		return exact && len(events) == 1
	})
}
