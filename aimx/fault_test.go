package aimx_test

import (
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"aimpipe/aimx"
	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/fault"
	"aimpipe/internal/rig"
)

var faultSeed = flag.Uint64("fault-seed", 1, "picks the bytes that the faults strike")

// damage is what happens to one frame.
type damage struct {
	name string
	// harmless faults change no byte, so the call must succeed.
	harmless bool
	strike   func(*trial, passage)
}

// The garbles are those of a real line. None leaves valid JSON with another digit,
// which no client could notice: AimX has no checksum.
var faults = []damage{
	{name: "cut", strike: func(_ *trial, p passage) { p.cut() }},
	{name: "cut-inside", strike: func(tr *trial, p passage) {
		p.send(p.wire[:1+tr.random.IntN(len(p.wire))])
		p.cut()
	}},
	{name: "stall", strike: func(tr *trial, p passage) {
		at := tr.random.IntN(len(p.wire))
		p.send(p.wire[:at])
		<-tr.resumed
		p.send(p.wire[at:])
	}},
	{name: "split", harmless: true, strike: func(tr *trial, p passage) {
		for part := range slices.Chunk(p.wire, 1+tr.random.IntN(len(p.wire)-1)) {
			p.send(part)
			time.Sleep(100 * time.Microsecond)
		}
	}},
	{name: "delay", harmless: true, strike: func(tr *trial, p passage) {
		time.Sleep(time.Duration(tr.random.IntN(50)) * time.Millisecond)
		p.pass()
	}},
	{name: "high-bit", strike: func(tr *trial, p passage) {
		p.wire[tr.random.IntN(len(p.wire))] ^= 0x80
		p.pass()
	}},
	{name: "break", strike: func(tr *trial, p passage) {
		p.wire[tr.random.IntN(len(p.wire))] = 0
		p.pass()
	}},
	{name: "overrun", strike: func(tr *trial, p passage) {
		// The tail is lost, with or without the last byte.
		p.send(slices.Delete(p.wire, tr.random.IntN(len(p.wire)-1), len(p.wire)-tr.random.IntN(2)))
	}},
	{name: "noise", strike: func(tr *trial, p passage) {
		p.send(slices.Insert(p.wire, tr.random.IntN(len(p.wire)), []byte("\xfe\x1b[0mboot: ok\r\n")...))
	}},
}

// trial is one scenario on one peer, with one fault at one frame.
type trial struct {
	*testing.T
	peer     aimxtest.Peer
	instance *sim.Instance
	client   aimx.Client
	random   *rand.Rand // only the fault uses it
	// mayFail is unset where nothing excuses an error.
	mayFail bool
	resumed chan struct{}
	// resume ends a stall, so that the frames held back arrive late.
	resume func()
}

// run plays the scenario, and returns how many frames it took and whether the fault struck.
func run(t *testing.T, peer aimxtest.Peer, play func(*trial), f damage, at int) (frames int, struck bool) {
	tr := &trial{T: t, peer: peer, random: rand.New(rand.NewPCG(*faultSeed, uint64(crc32.ChecksumIEEE([]byte(t.Name()))))), resumed: make(chan struct{})}
	tr.resume = sync.OnceFunc(func() { close(tr.resumed) })
	defer tr.resume()
	// On a unix socket AimDB itself forgets half a request when it sends an event.
	tr.mayFail = !f.harmless || f.name == "split" && peer.Transport == "unix"
	var seen atomic.Int32
	var r *relay
	tr.instance, r = relayedSim(t, peer.Transport, sim.Config{Wire: peer.Wire, Records: faultRecords()}, func(p passage) {
		if int(seen.Add(1))-1 == at {
			f.strike(tr, p)
		} else {
			p.pass()
		}
	})
	options := aimx.Options{}
	if tr.mayFail {
		options.Timeout = 300 * time.Millisecond
	}
	tr.client = connect(t, r.endpoint, options)
	play(tr)
	frames = int(seen.Load())
	tr.recover()
	return frames, int(seen.Load()) > at
}

// failed reports whether err is set, and checks that it blames the connection and not the record.
func (tr *trial) failed(err error) bool {
	tr.Helper()
	excused := fault.Is(err, fault.CodeUnreachable) || fault.Is(err, fault.CodeTimeout) ||
		fault.Is(err, fault.CodeLimit) && tr.peer.Transport == "tcp" || // a garbled length
		(fault.Is(err, fault.CodeInvalid) || fault.Is(err, fault.CodeInternal)) && tr.peer.Wire == "1.0" // its parse_error
	if err != nil && (!excused || !tr.mayFail) {
		tr.Errorf("failed with %#v", err)
	}
	return err != nil
}

// recover checks that the same client works again once the fault is over.
func (tr *trial) recover() {
	tr.resume()
	rig.Eventually(tr, "the client works again", func() bool {
		got, err := tr.client.Get(tr.Context(), "other", 0)
		if !tr.failed(err) && string(got) != otherValue {
			tr.Errorf("after the fault a get gave %s", got)
		}
		return err == nil
	})
}

func TestFaultAtEveryFrame(t *testing.T) {
	t.Parallel()
	for _, peer := range aimxtest.Peers() {
		// Faults strike the framing, which 4.0 shares with 3.0. Only on a serial line does 4.0 change how a read starts.
		if peer.Real || peer.Wire == "4.0" && (peer.Released || peer.Transport != "serial") {
			continue
		}
		for _, scenario := range scenarios {
			t.Run(peer.Name+"/"+scenario.name, func(t *testing.T) {
				t.Parallel()
				strikeEveryFrame(t, peer, scenario.play)
			})
		}
	}
}

func strikeEveryFrame(t *testing.T, peer aimxtest.Peer, play func(*trial)) {
	var frames, tried, struck int
	rig.InMemory(t, func(t *testing.T) { frames, _ = run(t, peer, play, damage{harmless: true}, -1) })
	for at := range frames {
		for _, f := range faults {
			t.Run(fmt.Sprintf("%s@%d", f.name, at), func(t *testing.T) {
				rig.InMemory(t, func(t *testing.T) {
					tried++
					if _, hit := run(t, peer, play, f, at); hit {
						struck++
					}
				})
			})
		}
	}
	// The number of frames varies a little from run to run, so a fault at the last ones may find none.
	if frames < 4 || struck < tried*9/10 {
		t.Errorf("the scenario has %d frames, and %d of %d faults struck", frames, struck, tried)
	}
}
