package live_test

import (
	"bufio"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

func TestMain(m *testing.M) {
	rig.Overlap(6)
	m.Run()
}

// onEveryPeer gives test a client with every right, pinned to a fresh instance of each kind.
func onEveryPeer(t *testing.T, options aimxtest.Options, test func(*testing.T, *opstest.Client, *aimxtest.Server)) {
	t.Parallel()
	for _, peer := range aimxtest.Peers() {
		t.Run(peer.Name, func(t *testing.T) {
			t.Parallel()
			peer.Run(t, func(t *testing.T) {
				server := peer.Start(t, options)
				test(t, pinned(t, server.Endpoint), server)
			})
		})
	}
}

func pinned(t *testing.T, endpoint string) *opstest.Client {
	return opstest.Connect(t, ops.Config{Connect: endpoint, AllowWrites: true})
}

func named(key string) string { return `{"record_name":"` + key + `"}` }

func metric(c *opstest.Client, key, counter string) int64 {
	return c.Call("list_records", `{}`).OK().Get(`#(record_key=="` + key + `").` + counter).Int()
}

// relay forwards a socket, and hangs up in place of a reply that pass refuses.
func relay(t *testing.T, endpoint string, pass func(reply string) bool) string {
	path := filepath.Join(aimxtest.Dir(t), "relay.sock")
	listener, err := rig.Listener(t)("unix", path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := rig.Dial(t, endpoint)
			if err != nil {
				return
			}
			go io.Copy(far, near) //nolint:errcheck // it ends with the connection
			go func() {
				defer near.Close()
				defer far.Close()
				for replies := bufio.NewScanner(far); replies.Scan() && pass(replies.Text()); {
					fmt.Fprintln(near, replies.Text())
				}
			}()
		}
	}()
	return path
}

const ms = time.Millisecond

func simulate(t *testing.T, config sim.Config) (*sim.Instance, *opstest.Client) {
	instance := aimxtest.Sim(t, config)
	return instance, pinned(t, instance.Endpoint())
}

func onEveryVersion(t *testing.T, test func(*testing.T, sim.Config)) {
	t.Parallel()
	aimxtest.EachVersion(t, test)
}

func step(op, params string) string { return fmt.Sprintf(`{"op":%q,"params":%s}`, op, params) }

func run(c *opstest.Client, steps ...string) opstest.Answer {
	return c.Steps("inspect", "["+strings.Join(steps, ",")+"]")
}

func keysOf(answer opstest.Answer, path string) (keys []string) {
	for key := range answer.Get(path).Keys() {
		keys = append(keys, key.Str)
	}
	return keys
}

func ring(key string, period time.Duration) sim.Record {
	r := sim.Record{Key: key, Buffer: sim.Ring, Capacity: 4}
	if period > 0 {
		r.Source = &sim.Source{Name: "src", Period: period}
	}
	return r
}

func derived(key string, inputs ...string) sim.Record {
	return sim.Record{Key: key, Buffer: sim.Ring, Transform: &sim.Transform{Name: "fn", Inputs: inputs}}
}

func with(r sim.Record, change func(*sim.Record)) sim.Record {
	change(&r)
	return r
}

func stopping(r sim.Record, after int) sim.Record {
	r.Source.StopAfter = after
	return r
}
