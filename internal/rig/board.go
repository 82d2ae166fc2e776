package rig

import (
	"cmp"
	"fmt"
	"io"
	"testing"

	"aimpipe/internal/pseudoterminal"
)

// LongPrefix comes before every key of a board with LongKeys.
const LongPrefix = "building.north.floor.three.cabinet."

// BoardOptions vary a board. The defaults are those of AimDB's own serial demo.
type BoardOptions struct {
	// Heap is the size of the whole heap in bytes, by default 32 KiB.
	Heap int
	// Records is how many of the records in examples/board/README.md it has, by default 8.
	Records int
	// ReceiveBuffer is in bytes, by default 256.
	ReceiveBuffer int
	// Counters is a build with buffer counters and stage timings.
	Counters bool
	LongKeys bool
}

func (o BoardOptions) key(name string) string {
	if o.LongKeys {
		return LongPrefix + name
	}
	return name
}

// Board is a running microcontroller. It stops when its test ends.
type Board struct {
	viewer
	// Endpoint is serial://DEVICE?baud=115200, and stays the same through a Reset.
	Endpoint string
	// FreeHeap is how many bytes were free when the board was ready, before any request.
	FreeHeap int

	kind    Kind
	options BoardOptions
	cable   *Cable
	// These belong to the firmware that runs now.
	startLateTap func()
	stop         func()
}

// Board starts a board and waits until it takes requests.
func (k Kind) Board(t testing.TB, options BoardOptions) *Board {
	t.Helper()
	if !pseudoterminal.Supported && networkOf(t) == nil {
		t.Skip("a board needs a pseudo-terminal")
	}
	options.Heap = cmp.Or(options.Heap, 32<<10)
	options.Records = cmp.Or(options.Records, 8)
	options.ReceiveBuffer = cmp.Or(options.ReceiveBuffer, 256)
	b := &Board{kind: k, options: options, cable: NewCable(t), stop: func() {}}
	b.viewer = viewer{t: t, promptKeys: []string{options.key("jobs")}}
	b.Endpoint = b.cable.Endpoint
	t.Cleanup(func() { b.stop() })
	b.Reset()
	b.FreeHeap = b.View().HeapFree
	return b
}

// Reset starts the firmware afresh, as the button does.
func (b *Board) Reset() {
	b.t.Helper()
	b.stop()
	b.stop = func() {}
	boot := b.bootSim
	if b.kind == Real {
		boot = b.bootReal
	}
	if err := boot(); err != nil {
		b.t.Fatalf("starting the %s board: %v", b.kind, err)
	}
}

// StartLateTap makes the tap of ring.late subscribe, and waits until it has had a value or ended.
func (b *Board) StartLateTap() {
	b.t.Helper()
	b.startLateTap()
	b.Await("the late tap", func(view View) bool {
		tap := view.Records[b.options.key("ring.late")]
		return tap.Received > 0 || tap.Ended || view.Panicked
	})
}

func (b *Board) bootReal() error {
	script, err := buildFirmware()
	if err != nil {
		return err
	}
	device, unplug, err := b.cable.PlugDevice()
	if err != nil {
		return err
	}
	b.stop = unplug
	command := append([]string{"env", "LINE=" + device}, b.options.environment()...)
	qemu, err := startDaemon(append(command, script)...)
	if err != nil {
		return err
	}
	b.stop = func() {
		qemu.kill()
		unplug()
	}
	b.fetchView = qemu.view
	b.startLateTap = func() { _, _ = io.WriteString(qemu.stdin, "l") }
	line, err := qemu.ReadLine()
	if err == nil && line != "ready" {
		return fmt.Errorf("with %+v it printed %q", b.options, line)
	}
	return err
}

func (o BoardOptions) environment() []string {
	build, longKeys := "plain", 0
	if o.Counters {
		build = "counters"
	}
	if o.LongKeys {
		longKeys = 1
	}
	return []string{
		fmt.Sprint("HEAP=", o.Heap), fmt.Sprint("RECORDS=", o.Records), fmt.Sprint("RX=", o.ReceiveBuffer),
		fmt.Sprint("BUILD=", build), fmt.Sprint("LONG_KEYS=", longKeys),
	}
}
