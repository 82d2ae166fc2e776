package watch

import (
	"context"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"aimpipe/aimx"
	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/recording"
	"aimpipe/internal/rig"
	"aimpipe/internal/sample"
)

// stoppedConn brings nothing before the time in wakes.
type stoppedConn struct {
	net.Conn
	wakes *atomic.Int64
}

func (c stoppedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	time.Sleep(time.Until(time.Unix(0, c.wakes.Load())))
	return n, err
}

type sinkFunc func(Update)

func (f sinkFunc) Take(update Update) error { f(update); return nil }
func (f sinkFunc) Close() error             { return nil }

// After SIGCONT it is chance which goroutine runs first. Here the member does, before the backlog has been read.
func TestStampedValuesKeepTheirTimesOverAHoldUp(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		length time.Duration
		gaps   int
	}{"long": {5000 * ms, 1}, "too short for a gap": {1800 * ms, 0}} {
		t.Run(name, func(t *testing.T) {
			rig.InMemory(t, func(t *testing.T) {
				instance := aimxtest.Sim(t, sim.Config{Wire: "4.0", Records: []sim.Record{{Key: "a", Buffer: sim.Ring}}})
				var wakes atomic.Int64
				pool := aimx.NewPool(aimx.Options{Timeout: time.Minute, Dial: func(context.Context, aimx.Endpoint) (net.Conn, error) {
					conn, err := rig.Dial(t, instance.Endpoint())
					return stoppedConn{conn, &wakes}, err
				}})
				defer pool.Close()
				endpoint, err := aimx.ParseEndpoint(instance.Endpoint())
				check(t, err)
				dir := t.TempDir()
				folder, err := recording.Lock(dir, 1<<30)
				check(t, err)
				defer folder.Close()

				start := time.Now()
				written := []time.Duration{500 * ms, 3600 * ms, 4200 * ms}
				for _, after := range written {
					time.AfterFunc(after, func() { check(t, instance.Produce("a", "1")) })
				}
				var gaps []sample.Gap
				stopper := sinkFunc(func(update Update) {
					for _, e := range update.Events {
						if e.Gap != nil {
							gaps = append(gaps, *e.Gap)
						}
					}
					if time.Since(start) >= 3*time.Second && wakes.Load() == 0 {
						wakes.Store(time.Now().Add(c.length + 10*ms).UnixNano())
						time.Sleep(c.length)
					}
				})
				recorder := &Recorder{Folder: folder, Say: func(string) {}}
				service := &Service{Patterns: []string{"a"}, Describe: true, Say: recorder.Say,
					Sinks: []func(Instance) Sink{recorder.Sink, func(Instance) Sink { return stopper }}}
				ctx, cancel := context.WithTimeout(t.Context(), 12*time.Second)
				defer cancel()
				// The pulse's own goroutine is left out, since a hold-up stops that too.
				m := &member{service: service, instance: Instance{Client: pool.Client(endpoint)}, pulse: newPulse()}
				check(t, m.run(ctx))

				if len(gaps) != c.gaps || c.gaps > 0 && gaps[0].To.Sub(start) != written[1] {
					t.Errorf("the gaps are %v", gaps)
				}
				if recorded := recordedTimes(t, dir, start); !slices.Equal(recorded, written) {
					t.Errorf("values written after %v are recorded after %v", written, recorded)
				}
			})
		})
	}
}

func recordedTimes(t *testing.T, dir string, start time.Time) (times []time.Duration) {
	r, err := recording.Open(t.Context(), dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	for e, err := range r.Read(t.Context(), sample.Query{Keys: []string{"a"}}) {
		check(t, err)
		if e.Gap == nil {
			times = append(times, e.At.Sub(start))
		}
	}
	return times
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}
