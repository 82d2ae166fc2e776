package aimx_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"aimpipe/aimx"
	"aimpipe/aimx/aimxtest"
	"aimpipe/internal/fault"
	"aimpipe/internal/rig"
)

const settings = `{"alpha":true,"log_level":"<debug>","max_connections":5,"note":null}`

func TestSet(t *testing.T) {
	each(t, aimxtest.Options{}, func(t *testing.T, _ *aimxtest.Server, c aimx.Client) {
		// A newline in the value must not end the frame.
		if echo := set(t, c, "app.settings", strings.ReplaceAll(settings, ",", ",\r\n ")); echo != settings {
			t.Errorf("echo = %s", echo)
		}
		for _, bad := range []struct {
			key, value string
			code       fault.Code
			text       string
		}{
			{"app.settings", `{"alpha":1}`, fault.CodeInvalid, "refused the value"},
			{"app.settings", `{`, fault.CodeInvalid, "not JSON"},
			{"app.settings", "\"\xff\"", fault.CodeInvalid, "UTF-8"},
			// Valid JSON that Rust's parser refuses.
			{"app.settings", `1e999`, fault.CodeInvalid, "refused the value"},
			{"app.settings", `"\ud800"`, fault.CodeInvalid, "refused the value"},
			{"app.settings", strings.Repeat("[", 200) + strings.Repeat("]", 200), fault.CodeInvalid, "refused the value"},
			{"data.wide", `{}`, fault.CodeDenied, "write policy"},
			{"ghost.key", `{}`, fault.CodeNotFound, "ghost.key"},
		} {
			if wantError(t, errorOf(c.Set(t.Context(), bad.key, []byte(bad.value))), bad.code, bad.text).InDoubt {
				t.Errorf("%.20s is in doubt", bad.value)
			}
		}
		if got := counters(t, c, "app.settings").Produced; got != 2 || !strings.Contains(get(t, c, "app.settings"), "<debug>") {
			t.Errorf("%d values were produced", got)
		}
	})
}

func TestALongValue(t *testing.T) {
	eachAlone(t, aimxtest.Options{Extra: 1}, func(t *testing.T, s *aimxtest.Server, c aimx.Client) {
		follow(t, c, "fast.ticks") // events must not break a long request
		fits := `"` + strings.Repeat("x", 8000) + `"`
		if set(t, c, "data.any", fits) != fits {
			t.Error("the echo differs")
		}
		long := `"` + strings.Repeat("x", 100_000) + `"`
		echo, err := c.Set(t.Context(), "data.any", []byte(long))
		switch s.Transport {
		case "serial":
			if wantError(t, err, fault.CodeLimit, "8192").InDoubt {
				t.Error("a request that never left is in doubt")
			}
		case "tcp":
			wantError(t, err, fault.CodeUnreachable, "64 KiB")
		default:
			if string(echo) != long {
				t.Errorf("%d bytes came back, %v", len(echo), err)
			}
		}
	})
}

func TestReadOnly(t *testing.T) {
	each(t, aimxtest.Options{ReadOnly: true}, func(t *testing.T, _ *aimxtest.Server, c aimx.Client) {
		wantError(t, errorOf(c.Set(t.Context(), "app.settings", []byte(settings))), fault.CodeDenied, "read-only")
		wantError(t, c.ResetCounters(t.Context()), fault.CodeDenied, "read-only")
		wantError(t, c.ResetTimings(t.Context()), fault.CodeDenied, "read-only")
	})
}

func TestResets(t *testing.T) {
	each(t, aimxtest.Options{Scenario: "stopped"}, func(t *testing.T, _ *aimxtest.Server, c aimx.Client) {
		calls := func() uint64 { return must(c.Records(t.Context()))(t)[0].Stages()[0].Calls }
		rig.Eventually(t, "the source has ended", func() bool { return counters(t, c, "sensor.temp").Produced == 10 && calls() >= 9 })
		check(t, c.ResetCounters(t.Context()))
		if got := counters(t, c, "sensor.temp").Produced; got != 0 || calls() == 0 {
			t.Errorf("produced = %d, calls = %d", got, calls())
		}
		check(t, c.ResetTimings(t.Context()))
		if got := calls(); got != 0 {
			t.Errorf("calls = %d", got)
		}
		// A count of zero no longer means that there is no value.
		if got := get(t, c, "app.settings"); !strings.Contains(got, "initial") {
			t.Errorf("got %s", got)
		}
	})
}

func TestTakeMessage(t *testing.T) {
	each(t, aimxtest.Options{}, func(t *testing.T, s *aimxtest.Server, c aimx.Client) {
		const message = `{"n":7,"op":"x"}`
		set(t, c, "cmd.parked", message)
		for _, want := range []string{message, ""} {
			if got := must(c.TakeMessage(t.Context(), "cmd.parked"))(t); string(got) != want {
				t.Errorf("took %q, want %q", got, want)
			}
		}
		wantError(t, errorOf(c.TakeMessage(t.Context(), "sensor.temp")), fault.CodeInvalid, "not a mailbox")
		if s.Sim != nil && s.Transport != "serial" {
			rig.Eventually(t, "the cursor is gone", func() bool { return s.Sim.Stats().Cursors == 0 })
		}
	})
}

func TestAWriteIsNeverSentTwice(t *testing.T) {
	each(t, aimxtest.Options{}, func(t *testing.T, s *aimxtest.Server, _ aimx.Client) {
		var sets atomic.Int32
		var cutList atomic.Bool
		cutList.Store(true)
		c := connect(t, relayTo(t, s, func(p passage) {
			if strings.Contains(p.payload, "record.set") {
				sets.Add(1)
			}
			if strings.Contains(p.payload, `"success"`) || cutList.Load() && strings.Contains(p.payload, "graph.nodes") {
				p.cut()
				return
			}
			p.pass()
		}).endpoint, aimx.Options{})

		if s.Transport == "unix" { // elsewhere a loss after a listing is put down to its size
			e, _ := errors.AsType[*fault.Error](errorOf(c.Set(t.Context(), "app.settings", []byte(settings))))
			if e == nil || e.InDoubt || sets.Load() != 0 {
				t.Fatalf("with the lookup lost: %+v after %d sets", e, sets.Load())
			}
		}
		cutList.Store(false)
		lost := wantError(t, errorOf(c.Set(t.Context(), "app.settings", []byte(settings))), fault.CodeUnreachable, "lost")
		if produced := counters(t, c, "app.settings").Produced; !lost.InDoubt || sets.Load() != 1 || produced != 2 {
			t.Errorf("with the reply lost: %+v after %d sets, and %d values", lost, sets.Load(), produced)
		}
	})
}

func TestACancelledWriteIsUnsentOrAnswered(t *testing.T) {
	each(t, aimxtest.Options{}, func(t *testing.T, s *aimxtest.Server, _ aimx.Client) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		c := connect(t, relayTo(t, s, func(p passage) {
			if strings.Contains(p.payload, "record.set") {
				cancel()
			}
			p.pass()
		}).endpoint, aimx.Options{})
		must(c.Set(ctx, "app.settings", []byte(settings)))(t)
		_, err := c.Set(ctx, "app.settings", []byte(settings))
		if produced := counters(t, c, "app.settings").Produced; !errors.Is(err, context.Canceled) || produced != 2 {
			t.Errorf("%v, and %d values", err, produced)
		}
	})
}
