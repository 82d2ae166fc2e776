//go:build linux

package aimx_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"aimpipe/aimx"
	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/internal/frame"
	"aimpipe/aimx/sim"
	"aimpipe/internal/fault"
	"aimpipe/internal/pseudoterminal"
	"aimpipe/internal/rig"
)

// eachBoard runs test on every serial peer, the simulated ones on the fake clock.
func eachBoard(t *testing.T, test func(*testing.T, *aimxtest.Server)) {
	each(t, aimxtest.Options{Extra: 1}, func(t *testing.T, s *aimxtest.Server, _ aimx.Client) {
		if s.Transport == "serial" {
			test(t, s)
		}
	})
}

// eachPort runs a test of the device itself on a pseudo-terminal. The version of AimX plays no part in it.
func eachPort(t *testing.T, test func(*testing.T, *aimxtest.Server)) {
	t.Parallel()
	for _, peer := range aimxtest.Peers() {
		if peer.Transport == "serial" && peer.Wire == "3.0" {
			t.Run(peer.Name, func(t *testing.T) { test(t, peer.Start(t, aimxtest.Options{Extra: 1})) })
		}
	}
}

func cobs(payload string) []byte { return frame.COBS{}.Append(nil, []byte(payload)) }

// countOpens returns a function that tells how often the device has been opened since.
func countOpens(t *testing.T, device string) func() int {
	fd := must(unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC))(t)
	t.Cleanup(func() { unix.Close(fd) })
	// Closes are watched too, or two opens in a row would be merged into one event.
	must(unix.InotifyAddWatch(fd, device, unix.IN_OPEN|unix.IN_CLOSE))(t)
	opens := 0
	return func() int {
		event := make([]byte, unix.SizeofInotifyEvent)
		for n, _ := unix.Read(fd, event); n > 0; n, _ = unix.Read(fd, event) {
			if event[4]&unix.IN_OPEN != 0 {
				opens++
			}
		}
		return opens
	}
}

func TestAPortIsOpenedOnce(t *testing.T) {
	eachPort(t, func(t *testing.T, s *aimxtest.Server) {
		to := must(aimx.ParseEndpoint(s.Endpoint))(t)
		opens := countOpens(t, to.Address)
		pool := newPool(t, aimx.Options{Timeout: 2 * time.Second})
		c := pool.Client(to)
		follow(t, c, "sensor.temp")
		s.Stop()
		wantError(t, errorOf(c.Records(t.Context())), fault.CodeTimeout, "no reply")
		s.Restart()
		alias := filepath.Join(aimxtest.Dir(t), "by-id")
		check(t, os.Symlink(to.Address, alias))
		for _, c := range []aimx.Client{pool.Client(aimx.Endpoint{Scheme: aimx.Serial, Address: alias, Baud: to.Baud}), c} {
			despiteLoad(t, func() error { return errorOf(c.Get(t.Context(), "sensor.temp", hangTimeout)) })
		}
		to.Baud = 9600
		wantError(t, errorOf(pool.Client(to).Records(t.Context())), fault.CodeConflict, "115200 baud")
		if n := opens(); n != 1 {
			t.Errorf("opened %d times", n)
		}
	})
}

func TestAnIdlePortIsReleased(t *testing.T) {
	eachPort(t, func(t *testing.T, s *aimxtest.Server) {
		c := connect(t, s.Endpoint, aimx.Options{Idle: 50 * time.Millisecond})
		handles := func() int {
			return len(slices.DeleteFunc(descriptors(), func(target string) bool { return target != c.Endpoint().Address }))
		}
		before := handles()
		for range 2 {
			sub := follow(t, c, "sensor.temp")
			if got := handles(); got != before+1 {
				t.Errorf("%d handles, and %d before", got, before)
			}
			sub.Close()
			rig.Eventually(t, "the port is released", func() bool { return handles() == before })
		}
	})
}

func TestABootingBoardIsGreetedAgain(t *testing.T) {
	eachBoard(t, func(t *testing.T, s *aimxtest.Server) {
		var greetings atomic.Int32
		c := connect(t, relayTo(t, s, func(p passage) {
			switch {
			case strings.Contains(p.payload, `"hello"`) && greetings.Add(1) == 1:
				// The noise has no end of frame, so it also spoils the next answer.
				_, _ = p.back.Write([]byte("\x00\x03\xfe\x80\x00rst:0x1 (POWERON_RESET)\r\n"))
			case !p.toServer && greetings.Load() > 2:
				p.send(cobs(`{"t":"reply","id":11,"ok":"stale"}`))
				p.send(cobs(`{"t":"event","seq":9,"sub":"22","data":"stale"}`))
				p.pass()
				p.pass() // as when two greetings are answered
			default:
				p.pass()
			}
		}).endpoint, aimx.Options{})
		if got := get(t, c, "bench.0"); got != `{"n":0}` || greetings.Load() < 3 {
			t.Errorf("got %s after %d greetings", got, greetings.Load())
		}
	})
}

func TestAKilledProgramsLeftoversAreCleared(t *testing.T) {
	eachPort(t, func(t *testing.T, s *aimxtest.Server) {
		to := must(aimx.ParseEndpoint(s.Endpoint))(t)
		device := must(os.OpenFile(to.Address, os.O_RDWR|unix.O_NOCTTY, 0))(t)
		unended := cobs(`{"t":"req","id":2,"method":"record.set","params":{"name":"data.any","value":"late"}}`)
		must(device.Write(append(cobs(`{"t":"sub","id":1,"topic":"sys.status"}`), unended[:len(unended)-1]...)))(t)
		must(device.Read(make([]byte, 1)))(t)
		check(t, device.Close())

		c := connect(t, s.Endpoint, aimx.Options{})
		if got := get(t, c, "data.any"); got != "null" {
			t.Errorf("the greeting completed an old write: %s", got)
		}
		// sys.status keeps one reader of its own, so its occupancy would not tell.
		rig.Eventually(t, "only the application reads", func() bool {
			before := counters(t, c, "sys.status")
			set(t, c, "sys.status", `{"uptime_s":0,"cpu":0,"state":"x"}`)
			time.Sleep(50 * time.Millisecond)
			after := counters(t, c, "sys.status")
			return after.Consumed-before.Consumed == after.Produced-before.Produced
		})
	})
}

func TestBytesInFlightAreBounded(t *testing.T) {
	eachBoard(t, func(t *testing.T, s *aimxtest.Server) {
		var mu sync.Mutex
		var sizes []int
		var counting bool
		peak := 0
		c := connect(t, relayTo(t, s, func(p passage) {
			if !p.toServer {
				time.Sleep(time.Millisecond) // lets requests pile up
			}
			mu.Lock()
			if counting && p.toServer {
				sizes = append(sizes, len(p.wire))
				sum := 0
				for _, size := range sizes {
					sum += size
				}
				peak = max(peak, sum)
			} else if len(sizes) > 0 {
				sizes = sizes[1:]
			}
			mu.Unlock()
			p.pass()
		}).endpoint, aimx.Options{})
		get(t, c, "bench.0")
		mu.Lock()
		counting = true
		mu.Unlock()
		var wg sync.WaitGroup
		for range 100 {
			wg.Go(func() {
				if _, err := c.Get(t.Context(), "bench.0", 0); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		mu.Lock()
		defer mu.Unlock()
		if peak == 0 || peak > 256 {
			t.Errorf("%d bytes were in flight", peak)
		}
	})
}

func TestASlowLineExtendsTheDeadline(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		const timeout = 2 * time.Second
		_, r := relayedSim(t, aimx.Serial, sim.Config{}, func(p passage) {
			if !strings.Contains(p.payload, "record_key") {
				p.pass()
				return
			}
			for part := range slices.Chunk(p.wire, len(p.wire)/10) {
				p.send(part)
				time.Sleep(timeout / 7)
			}
		})
		c := connect(t, r.endpoint+"&baud=2400", aimx.Options{Timeout: timeout})
		despiteLoad(t, func() error { return errorOf(c.Records(t.Context())) })
	})
}

func TestAMissingOrWrongDevice(t *testing.T) {
	dir := aimxtest.Dir(t)
	check(t, os.WriteFile(filepath.Join(dir, "file"), nil, 0o600))
	for _, name := range []string{"file", "missing"} {
		c := connect(t, "serial://"+filepath.Join(dir, name), aimx.Options{})
		if e := wantError(t, errorOf(c.Records(t.Context())), fault.CodeUnreachable, "serial port"); strings.Contains(e.Message, dir) {
			t.Errorf("the path is in %q", e.Message)
		}
	}
}

// It does not run in parallel, as it takes the process's low descriptors.
func TestAHighDescriptorIsAnErrorNotACrash(t *testing.T) {
	pty := must(pseudoterminal.Open())(t)
	defer pty.Close()
	for range 1024 {
		defer must(os.Open(os.DevNull))(t).Close()
	}
	c := connect(t, fmt.Sprint("serial://", pty.Device.Name()), aimx.Options{})
	wantError(t, errorOf(c.Records(t.Context())), fault.CodeUnreachable, "too many files")
}
