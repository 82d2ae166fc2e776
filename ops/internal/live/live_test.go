package live_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"aimpipe/aimx/aimxtest"
	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

func TestMain(m *testing.M) {
	rig.Overlap(2)
	m.Run()
}

// onEveryPeer gives test a client with every right, pinned to a fresh instance of each kind.
func onEveryPeer(t *testing.T, options aimxtest.Options, test func(*testing.T, *opstest.Client, *aimxtest.Server)) {
	t.Parallel()
	for _, peer := range aimxtest.Peers() {
		t.Run(peer.Name, func(t *testing.T) {
			t.Parallel()
			server := peer.Start(t, options)
			test(t, pinned(t, server.Endpoint), server)
		})
	}
}

func pinned(t *testing.T, endpoint string) *opstest.Client {
	return opstest.Connect(t, ops.Config{Connect: endpoint, AllowWrites: true})
}

func named(key string) string { return `{"record_name":"` + key + `"}` }

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func metric(c *opstest.Client, key, counter string) int64 {
	return c.Call("list_records", `{}`).OK().Get(`#(record_key=="` + key + `").` + counter).Int()
}

// relay forwards a socket, and hangs up in place of a reply that pass refuses.
func relay(t *testing.T, endpoint string, pass func(reply string) bool) string {
	path := filepath.Join(aimxtest.Dir(t), "relay.sock")
	listener, err := net.Listen("unix", path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := net.Dial("unix", strings.TrimPrefix(endpoint, "unix://"))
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
