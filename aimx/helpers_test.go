package aimx_test

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"aimpipe/aimx"
	"aimpipe/aimx/aimxtest"
	"aimpipe/internal/rig"
)

func TestMain(m *testing.M) {
	rig.Overlap(6)
	goleak.VerifyTestMain(m)
}

// patience only ends a hang. No test that passes waits for it.
const patience = 30 * time.Second

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

// wantError checks the code, and that the message or the hint has the text.
func wantError(t testing.TB, err error, code aimx.Code, text string) aimx.Error {
	t.Helper()
	e, ok := errors.AsType[*aimx.Error](err)
	if !ok || e.Code != code || !strings.Contains(e.Message+" "+e.Hint, text) {
		t.Fatalf("got %#v, want %s with %q", err, code, text)
	}
	return *e
}

func errorOf[T any](_ T, err error) error { return err }

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(time.Millisecond + time.Since(start)/4) {
		if time.Since(start) > 2*patience {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

// despiteLoad repeats a call whose short timeout a loaded machine may miss.
func despiteLoad(t testing.TB, call func() error) {
	t.Helper()
	var err error
	eventually(t, "the call is answered in time", func() bool {
		err = call()
		return !aimx.Is(err, aimx.Timeout)
	})
	check(t, err)
}

func subscribeDespiteLoad(t testing.TB, c aimx.Client, key string) (sub *aimx.Subscription) {
	t.Helper()
	despiteLoad(t, func() (err error) {
		sub, err = c.Subscribe(t.Context(), key)
		return err
	})
	t.Cleanup(sub.Close)
	return sub
}

func newPool(t testing.TB, options aimx.Options) *aimx.Pool {
	if options.Timeout == 0 {
		options.Timeout = patience
	}
	pool := aimx.NewPool(options)
	t.Cleanup(pool.Close)
	return pool
}

func connect(t testing.TB, endpoint string, options aimx.Options) aimx.Client {
	t.Helper()
	return newPool(t, options).Client(must(aimx.ParseEndpoint(endpoint))(t))
}

// each is aimxtest.Each with a client. The peers run together, as most of the time is waiting.
func each(t *testing.T, options aimxtest.Options, test func(*testing.T, *aimxtest.Server, aimx.Client)) {
	t.Parallel()
	eachAlone(t, options, test)
}

// eachAlone is for a test that needs the processor, and would starve those that have deadlines.
func eachAlone(t *testing.T, options aimxtest.Options, test func(*testing.T, *aimxtest.Server, aimx.Client)) {
	var wg sync.WaitGroup
	for _, peer := range aimxtest.Peers() {
		wg.Go(func() {
			t.Run(peer.Name, func(t *testing.T) {
				s := peer.Start(t, options)
				test(t, s, connect(t, s.Endpoint, aimx.Options{}))
			})
		})
	}
	wg.Wait()
}

func get(t testing.TB, c aimx.Client, key string) string {
	t.Helper()
	return string(must(c.Get(t.Context(), key, patience))(t))
}

func set(t testing.TB, c aimx.Client, key, value string) string {
	t.Helper()
	return string(must(c.Set(t.Context(), key, json.RawMessage(value)))(t))
}

func subscribe(t testing.TB, c aimx.Client, key string) *aimx.Subscription {
	t.Helper()
	sub := must(c.Subscribe(t.Context(), key))(t)
	t.Cleanup(sub.Close)
	return sub
}

func counters(t testing.TB, c aimx.Client, key string) aimx.Counters {
	t.Helper()
	records := must(c.Records(t.Context()))(t)
	return *records[slices.IndexFunc(records, func(r aimx.Record) bool { return r.Key == key })].Counters
}

func number(value []byte) uint64 { return gjson.GetBytes(value, "n").Uint() }

// tally joins batches into one.
type tally struct {
	aimx.Batch
	inexact bool
}

func (all *tally) take(sub *aimx.Subscription) {
	b := sub.Take(0)
	all.Values, all.Lost, all.Ended = append(all.Values, b.Values...), all.Lost+b.Lost, b.Ended
	all.inexact = all.inexact || !b.Exact
}

// collect takes values until there are n, or the subscription ends.
func collect(t testing.TB, sub *aimx.Subscription, n int) (all tally) {
	t.Helper()
	for len(all.Values) < n && all.Ended == nil {
		select {
		case <-sub.Ready():
			all.take(sub)
		case <-time.After(patience):
			t.Fatalf("%d of %d values came", len(all.Values), n)
		}
	}
	return all
}

// missing counts the numbers skipped between values that count up.
func (all tally) missing(t testing.TB) (n uint64) {
	t.Helper()
	for i := 1; i < len(all.Values); i++ {
		before, now := number(all.Values[i-1].Data), number(all.Values[i].Data)
		if now <= before {
			t.Fatalf("value %d came after %d", now, before)
		}
		n += now - before - 1
	}
	return n
}
