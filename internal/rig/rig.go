// Package rig starts equipment for tests: the microcontroller of examples/board and the gateway of
// examples/aimdb-app/plant. Each comes simulated and, under the build tag aimdb, real, and tells
// what its own application saw. [InMemory] runs a test of the simulated ones on a fake clock.
package rig

import (
	"flag"
	"os"
	"strconv"
	"testing"
	"time"

	"aimpipe/aimx/sim"
)

// hangTimeout only ends a hang. No test that passes waits so long.
const hangTimeout = 2 * time.Minute

// Kind is what stands behind a rig's endpoints.
type Kind string

// The kinds. Sim and Real speak AimX 3.0, and the others one form of 4.0 each.
const (
	Sim          Kind = "sim"
	Sim4         Kind = "sim-4.0"
	Sim4Released Kind = "sim-4.0-released"
	Real         Kind = "real"
)

// Wire is the version of AimX that the kind speaks.
func (k Kind) Wire() string {
	if k == Sim4 || k == Sim4Released {
		return "4.0"
	}
	return "3.0"
}

// Each runs test on real sockets, as a parallel subtest for Sim and, if this build has it, for Real.
func Each(t *testing.T, test func(*testing.T, Kind)) {
	t.Helper()
	each(t, []Kind{Sim}, test)
}

// EachInMemory is like [Each], but for every simulated kind, and those run within [InMemory].
func EachInMemory(t *testing.T, test func(*testing.T, Kind)) {
	t.Helper()
	each(t, []Kind{Sim, Sim4, Sim4Released}, func(t *testing.T, kind Kind) {
		kind.Run(t, func(t *testing.T) { test(t, kind) })
	})
}

func each(t *testing.T, kinds []Kind, test func(*testing.T, Kind)) {
	if WithReal {
		kinds = append(kinds, Real)
	}
	for _, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

// Run runs test on the clock that suits the kind: within [InMemory] if it is simulated.
func (k Kind) Run(t *testing.T, test func(*testing.T)) {
	t.Helper()
	if k == Real {
		test(t)
		return
	}
	InMemory(t, test)
}

// Eventually waits until holds returns true, and ends the test if it never does.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	start := time.Now()
	for !holds() {
		waited := time.Since(start)
		if waited > hangTimeout {
			t.Fatalf("gave up waiting: %s", what)
		}
		time.Sleep(time.Millisecond + min(waited/4, 50*time.Millisecond))
	}
}

// Overlap, called from TestMain, lets more tests run at once than there are cores, since they mostly wait.
// Real peers use the processor meanwhile, so withReal says how many may run beside them. The flag -parallel still wins.
func Overlap(withReal int) {
	most := 20
	if WithReal {
		most = withReal
	}
	_ = flag.Set("test.parallel", strconv.Itoa(most)) // it exists in every test
}

// View is what an application saw.
type View = sim.View

// viewer is the part that a board and a plant share.
type viewer struct {
	t         testing.TB
	fetchView func() (View, error)
	// promptKeys are the records whose every value the application takes or stores within moments.
	promptKeys []string
}

// View returns what the application has seen so far.
func (v *viewer) View() View {
	v.t.Helper()
	view, err := v.fetchView()
	if err != nil {
		v.t.Fatalf("asking for the application's view: %v", err)
	}
	return view
}

// Await returns the first view for which done is true.
func (v *viewer) Await(what string, done func(View) bool) View {
	v.t.Helper()
	var view View
	Eventually(v.t, what, func() bool {
		view = v.View()
		return done(view)
	})
	return view
}

// Settled is View, once the application has found out about all that it has lost so far: a hole
// shows only when a later value is stored, and a missed message when the tap next looks.
func (v *viewer) Settled() View {
	v.t.Helper()
	before := v.View()
	return v.Await("the application to catch up", func(now View) bool {
		for _, key := range v.promptKeys {
			r := now.Records[key]
			if max(r.Received+r.Missed, r.Stored+r.Holes) < before.Records[key].Produced {
				return now.Panicked
			}
		}
		return true
	})
}

// Dir is like t.TempDir, but its path is short enough to hold a unix socket.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "aimx")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}
