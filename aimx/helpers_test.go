package aimx_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"aimpipe/aimx"
	"aimpipe/aimx/aimxtest"
	"aimpipe/internal/fault"
	"aimpipe/internal/rig"
	"aimpipe/internal/sample"
)

func TestMain(m *testing.M) {
	rig.Overlap(6)
	goleak.VerifyTestMain(m)
}

// hangTimeout only ends a hang. No test that passes waits for it.
const hangTimeout = 30 * time.Second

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
func wantError(t testing.TB, err error, code fault.Code, text string) fault.Error {
	t.Helper()
	e, ok := errors.AsType[*fault.Error](err)
	if !ok || e.Code != code || !strings.Contains(e.Full(), text) {
		t.Fatalf("got %#v, want %s with %q", err, code, text)
	}
	return *e
}

func errorOf[T any](_ T, err error) error { return err }

// despiteLoad repeats a call to a real peer, whose short timeout a loaded machine may miss.
func despiteLoad(t testing.TB, call func() error) {
	t.Helper()
	var err error
	rig.Eventually(t, "the call is answered in time", func() bool {
		err = call()
		return !fault.Is(err, fault.CodeTimeout)
	})
	check(t, err)
}

func newPool(t testing.TB, options aimx.Options) *aimx.Pool {
	options.Timeout = cmp.Or(options.Timeout, hangTimeout)
	options.Dial = rig.Dialer(t)
	pool := aimx.NewPool(options)
	t.Cleanup(pool.Close)
	return pool
}

func connect(t testing.TB, endpoint string, options aimx.Options) aimx.Client {
	t.Helper()
	return newPool(t, options).Client(must(aimx.ParseEndpoint(endpoint))(t))
}

// each runs test with a client of every peer: the simulated ones on the fake clock, and the real ones side by side.
func each(t *testing.T, options aimxtest.Options, test func(*testing.T, *aimxtest.Server, aimx.Client)) {
	t.Parallel()
	eachAlone(t, options, test)
}

// eachAlone is for a test that needs the processor, and would starve the real peers of other tests.
func eachAlone(t *testing.T, options aimxtest.Options, test func(*testing.T, *aimxtest.Server, aimx.Client)) {
	for _, peer := range aimxtest.Peers() {
		t.Run(peer.Name, func(t *testing.T) {
			t.Parallel()
			peer.Run(t, func(t *testing.T) {
				s := peer.Start(t, options)
				test(t, s, connect(t, s.Endpoint, aimx.Options{}))
			})
		})
	}
}

func get(t testing.TB, c aimx.Client, key string) string {
	t.Helper()
	return string(must(c.Get(t.Context(), key, hangTimeout))(t))
}

func set(t testing.TB, c aimx.Client, key, value string) string {
	t.Helper()
	return string(must(c.Set(t.Context(), key, json.RawMessage(value)))(t))
}

func follow(t testing.TB, c aimx.Client, patterns ...string) (f *aimx.Follower) {
	t.Helper()
	despiteLoad(t, func() (err error) {
		f, err = c.Follow(t.Context(), patterns...)
		return err
	})
	t.Cleanup(f.Close)
	return f
}

// readHistory returns the rows of all pages, oldest first.
func readHistory(t testing.TB, c aimx.Client, q aimx.Query) (rows []aimx.HistoryRow, err error) {
	for page, err := range c.WalkStored(t.Context(), q) {
		if err != nil {
			return rows, err
		}
		rows = slices.Concat(page.Rows, rows)
	}
	return rows, nil
}

func counters(t testing.TB, c aimx.Client, key string) aimx.Counters {
	t.Helper()
	records := must(c.Records(t.Context()))(t)
	return *records[slices.IndexFunc(records, func(r aimx.Record) bool { return r.Key == key })].Counters
}

func number(value []byte) uint64 { return gjson.GetBytes(value, "n").Uint() }

// tally sums up what has been drained from a follower.
type tally struct {
	Values, Gaps []sample.Event
	Lost         uint64
	inexact      bool
}

func (all *tally) take(f *aimx.Follower) {
	events, exact := f.Drain(0)
	all.inexact = all.inexact || !exact
	for _, e := range events {
		if e.Gap == nil {
			all.Values = append(all.Values, e)
			continue
		}
		all.Gaps = append(all.Gaps, e)
		all.Lost += e.Gap.Lost
	}
}

// held returns what the follower has at present.
func held(f *aimx.Follower) (all tally) {
	all.take(f)
	return all
}

// collect drains a follower until n values have come.
func collect(t testing.TB, f *aimx.Follower, n int) (all tally) {
	t.Helper()
	for len(all.Values) < n {
		select {
		case <-f.Ready():
			all.take(f)
		case <-time.After(hangTimeout):
			t.Fatalf("%d of %d values came: %+v", len(all.Values), n, f.Coverage())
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
