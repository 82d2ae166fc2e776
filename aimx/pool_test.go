package aimx_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"aimpipe/aimx"
	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/fault"
	"aimpipe/internal/rig"
)

func TestAStoppedInstance(t *testing.T) {
	each(t, aimxtest.Options{}, func(t *testing.T, s *aimxtest.Server, _ aimx.Client) {
		c := connect(t, s.Endpoint, aimx.Options{Timeout: time.Second})
		s.Stop()
		code := fault.CodeUnreachable
		if s.Transport == "serial" {
			code = fault.CodeTimeout
		}
		e := wantError(t, errorOf(c.Set(t.Context(), "app.settings", []byte(settings))), code, "")
		if e.InDoubt || e.Hint == "" || strings.Contains(e.Message+e.Hint, c.Endpoint().Address) {
			t.Errorf("error = %+v", e)
		}
	})
}

// A host that reboots leaves connections that fail only when they are used.
func TestTheFirstReadWorksOverTwoHalfOpenConnections(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		var rebooted atomic.Bool
		config := sim.Config{NoCounters: true, Records: []sim.Record{
			{Key: "ring", Buffer: sim.Ring, Source: &sim.Source{Period: time.Millisecond}},
		}}
		_, r := relayedSim(t, aimx.TCP, config, func(p passage) {
			if rebooted.Load() && p.conn < 2 && p.toServer {
				p.cut()
			}
			p.pass()
		})
		c := connect(t, r.endpoint, aimx.Options{})
		get(t, c, "ring") // a lookup on one connection, and a subscription on the other
		rebooted.Store(true)
		if got := get(t, c, "ring"); !strings.HasPrefix(got, `{"n":`) {
			t.Errorf("got %s", got)
		}
	})
}

func TestAHungInstanceTimesOut(t *testing.T) {
	each(t, aimxtest.Options{}, func(t *testing.T, s *aimxtest.Server, _ aimx.Client) {
		var hung atomic.Bool
		c := connect(t, relayTo(t, s, func(p passage) {
			if !hung.Load() {
				p.pass()
			}
		}).endpoint, aimx.Options{Timeout: time.Second})
		sub := follow(t, c, "alarm.never")
		hung.Store(true)
		wantError(t, errorOf(c.Records(t.Context())), fault.CodeTimeout, "no reply within 1s")
		sub.Check(t.Context())
		wantError(t, sub.Coverage().Broken, fault.CodeTimeout, "no reply within 1s")
		hung.Store(false)
		despiteLoad(t, func() error { return errorOf(c.Get(t.Context(), "app.settings", 0)) })
	})
}

func TestAHungInstanceBlocksNoOther(t *testing.T) {
	each(t, aimxtest.Options{}, func(t *testing.T, s *aimxtest.Server, _ aimx.Client) {
		var asked atomic.Bool
		_, hung := relayedSim(t, s.Transport, sim.Config{Records: []sim.Record{}}, func(passage) { asked.Store(true) })
		pool := newPool(t, aimx.Options{Timeout: time.Hour})
		failed := make(chan error, 1)
		to := must(aimx.ParseEndpoint(hung.endpoint))(t)
		go func() { failed <- errorOf(pool.Client(to).Records(t.Context())) }()
		rig.Eventually(t, "the hung one is asked", asked.Load)
		get(t, pool.Client(must(aimx.ParseEndpoint(s.Endpoint))(t)), "app.settings")
		pool.Close()
		wantError(t, <-failed, fault.CodeUnreachable, "shutting down")
	})
}

func TestTheTokenGoesOnlyToItsEndpoint(t *testing.T) {
	const token = "s3cret"
	each(t, aimxtest.Options{Token: token}, func(t *testing.T, s *aimxtest.Server, _ aimx.Client) {
		var seen atomic.Bool
		to := must(aimx.ParseEndpoint(relayTo(t, s, func(p passage) {
			if strings.Contains(p.payload, token) {
				seen.Store(true)
			}
			p.pass()
		}).endpoint))(t)
		info := func(token string, tokenFor aimx.Endpoint) (aimx.Info, error) {
			pool := newPool(t, aimx.Options{Tokens: map[aimx.Endpoint]string{tokenFor.Place(): token}})
			defer pool.Close()
			info, _, err := pool.Client(to).Info(t.Context())
			return info, err
		}
		_, err := info(token, aimx.Endpoint{Scheme: to.Scheme, Address: to.Address + "2"})
		if seen.Load() {
			t.Error("the token went to another endpoint")
		}
		if s.Wire != "1.0" {
			check(t, err) // later versions never check it
			return
		}
		wantError(t, err, fault.CodeDenied, "needs a token")
		e := wantError(t, errorOf(info(token+"x", to)), fault.CodeDenied, "refused the token")
		if strings.Contains(fmt.Sprintf("%+v", e), token) {
			t.Errorf("the token is in %+v", e)
		}
		if !must(info(token, to))(t).Authenticated {
			t.Error("not authenticated")
		}
	})
}

func TestOddAnswers(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		for _, odd := range []struct {
			old, new string
			code     fault.Code
			text     string
		}{
			{`"aimdb","version":"3.0"`, `"aimdb","version":"2.0"`, fault.CodeUnsupported, `speaks AimX "2.0"`},
			{`{"t":"reply","id":11,`, `HTTP/1.1 400`, fault.CodeUnreachable, "not AimDB"},
			{`"record_key"`, `"key"`, fault.CodeUnsupported, "unknown shape"},
			{`"ok":[{"buffer`, `"err":"on_fire","x":[{"buffer`, fault.CodeInternal, "on_fire"},
		} {
			_, r := relayedSim(t, aimx.Unix, sim.Config{}, func(p passage) { p.send(bytes.ReplaceAll(p.wire, []byte(odd.old), []byte(odd.new))) })
			wantError(t, errorOf(connect(t, r.endpoint, aimx.Options{}).Records(t.Context())), odd.code, odd.text)
		}
	})
}

func TestAnInstanceAtItsConnectionLimit(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		endpoint := aimxtest.Sim(t, sim.Config{MaxConnections: 1}).Endpoint()
		get(t, connect(t, endpoint, aimx.Options{}), "app.settings")
		wantError(t, errorOf(connect(t, endpoint, aimx.Options{}).Records(t.Context())), fault.CodeUnreachable, "limit of connections")
	})
}

func TestAFrameOverTheLimitIsRefused(t *testing.T) {
	for scheme, start := range map[string][]byte{aimx.Unix: bytes.Repeat([]byte("x"), 64<<20+64<<10), aimx.TCP: {4, 0, 0, 1}} {
		_, r := relayedSim(t, scheme, sim.Config{}, func(p passage) {
			if strings.Contains(p.payload, "record_key") {
				p.send(start) // and the frame never ends
			} else {
				p.pass()
			}
		})
		wantError(t, errorOf(connect(t, r.endpoint, aimx.Options{}).Records(t.Context())), fault.CodeLimit, "64 MiB")
	}
}

func TestALongSocketPathIsExplained(t *testing.T) {
	c := connect(t, filepath.Join(aimxtest.Dir(t), strings.Repeat("a", 110)), aimx.Options{})
	wantError(t, errorOf(c.Records(t.Context())), fault.CodeUnreachable, "107 on Linux")
}

func TestAnIdleConnectionClosesUnlessItCarriesASubscription(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		instance := aimxtest.Sim(t, sim.Config{})
		c := connect(t, instance.Endpoint(), aimx.Options{Idle: 50 * time.Millisecond})
		sub := follow(t, c, "sensor.temp")
		if all := collect(t, sub, 3); len(all.Gaps) > 0 {
			t.Fatal(all.Gaps)
		}
		rig.Eventually(t, "one connection is left", func() bool { return instance.Stats().Connections == 1 })
		sub.Close()
		rig.Eventually(t, "none is left", func() bool { return instance.Stats().Connections == 0 })
		get(t, c, "app.settings")
	})
}

// descriptors lists the process's open files, on Linux.
func descriptors() (targets []string) {
	paths, _ := filepath.Glob("/proc/self/fd/*")
	for _, path := range paths {
		if target, err := os.Readlink(path); err == nil {
			targets = append(targets, target)
		}
	}
	return targets
}

// It does not run in parallel, as it counts for the whole process.
func TestCloseLeavesNothing(t *testing.T) {
	aimxtest.Each(t, aimxtest.Options{}, func(t *testing.T, s *aimxtest.Server) {
		files, goroutines := len(descriptors()), goleak.IgnoreCurrent()
		pool := newPool(t, aimx.Options{})
		c := pool.Client(must(aimx.ParseEndpoint(s.Endpoint))(t))
		sub := follow(t, c, "app.settings")
		if runtime.GOOS == "linux" && len(descriptors()) <= files {
			t.Fatal("the count of descriptors does not move")
		}
		pool.Close()
		sub.Close()
		wantError(t, errorOf(c.Records(t.Context())), fault.CodeUnreachable, "shutting down")
		rig.Eventually(t, "descriptors and goroutines are gone", func() bool { return len(descriptors()) <= files && goleak.Find(goroutines) == nil })
		c = connect(t, s.Endpoint, aimx.Options{})
		if s.Sim != nil && s.Sim.Stats().Subscriptions != 0 {
			t.Errorf("stats = %+v", s.Sim.Stats())
		}
		rig.Eventually(t, "no reader is left", func() bool { return counters(t, c, "app.settings").Used == 0 })
	})
}
