package sim_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/internal/frame"
	"aimpipe/internal/rig"
)

func TestMain(m *testing.M) {
	rig.Overlap(4)
	goleak.VerifyTestMain(m)
}

// hangTimeout only ends a hang.
const hangTimeout = 30 * time.Second

// wire is a bare client, so that these tests owe nothing to package aimx.
type wire struct {
	*testing.T
	server *aimxtest.Server // nil for a rig
	conn   io.ReadWriteCloser
	in     *bufio.Reader
	codec  frame.Codec
	lastID int
	events []gjson.Result // passed over on the way to a reply
}

func dial(t *testing.T, s *aimxtest.Server) *wire {
	t.Helper()
	w := connect(t, s.Endpoint)
	w.server = s
	return w
}

func connect(t *testing.T, endpoint string) *wire {
	t.Helper()
	scheme, address, _ := strings.Cut(endpoint, "://")
	w := &wire{T: t, lastID: 1000}
	w.codec = map[string]frame.Codec{"unix": frame.Line{}, "tcp": frame.Length{}, "serial": frame.COBS{}}[scheme]
	var err error
	switch device, _, _ := strings.Cut(address, "?"); {
	case scheme == "serial" && rig.Dialer(t) == nil:
		w.conn, err = os.OpenFile(device, os.O_RDWR|syscall.O_NOCTTY, 0)
	case scheme == "ws":
		w.codec = frame.Line{}
		w.conn, err = dialWebSocket(t, endpoint)
	default:
		w.conn, err = rig.Dial(t, endpoint)
	}
	if err != nil {
		t.Fatal(err)
	}
	hang := time.AfterFunc(hangTimeout, func() { w.conn.Close() })
	t.Cleanup(func() {
		if !hang.Stop() {
			t.Error("the test hung")
		}
		w.conn.Close()
	})
	w.in = bufio.NewReader(w.conn)
	return w
}

func greeted(t *testing.T, s *aimxtest.Server) *wire {
	t.Helper()
	w := dial(t, s)
	w.send(`{"t":"req","id":1,"method":"hello","params":{"version":"3.0"},"version":"1.0","client":"test"}`)
	w.next()
	return w
}

// peers are those whose version has a real server to be held to.
func peers() []aimxtest.Peer {
	return slices.DeleteFunc(aimxtest.Peers(), func(p aimxtest.Peer) bool { return p.Wire == "4.0" })
}

// each runs test on a greeted connection to every peer that it wants, all at once.
func each(t *testing.T, options aimxtest.Options, wanted func(aimxtest.Peer) bool, test func(*wire)) {
	t.Parallel()
	var wg sync.WaitGroup
	for _, peer := range peers() {
		if wanted(peer) {
			wg.Go(func() {
				t.Run(peer.Name, func(t *testing.T) {
					peer.Run(t, func(t *testing.T) { test(greeted(t, peer.Start(t, options))) })
				})
			})
		}
	}
	wg.Wait()
}

func all(aimxtest.Peer) bool      { return true }
func tagged(p aimxtest.Peer) bool { return p.Wire != "1.0" }

// pick returns what is expected on this peer's wire.
func (w *wire) pick(legacy, later string) string {
	if tagged(w.server.Peer) {
		return later
	}
	return legacy
}

// send writes its frames all at once. It ignores a failure, which the next read shows.
func (w *wire) send(payloads ...string) {
	var frames []byte
	for _, payload := range payloads {
		frames = w.codec.Append(frames, []byte(payload))
	}
	_, _ = w.conn.Write(frames)
}

func (w *wire) next() gjson.Result {
	w.Helper()
	payload, err := w.codec.Read(w.in, 1<<30)
	if err != nil {
		w.Fatalf("no frame: %v", err)
	}
	return gjson.ParseBytes(payload)
}

func (w *wire) wantClosed() {
	w.Helper()
	if payload, err := w.codec.Read(w.in, 1<<30); err == nil {
		w.Errorf("got %.100s, not the end of the stream", payload)
	}
}

// call returns the result, or the error's code as a JSON string.
func (w *wire) call(method, params string) gjson.Result {
	w.Helper()
	w.lastID++
	w.send(fmt.Sprintf(`{"t":"req","id":%d,"method":%q,"params":%s}`, w.lastID, method, params))
	for {
		f := w.next()
		if f.Get("id").Int() != int64(w.lastID) {
			w.events = append(w.events, f)
			continue
		}
		for _, path := range []string{"ok", "result", "err"} {
			if member := f.Get(path); member.Exists() {
				return member
			}
		}
		return f.Get("error.code")
	}
}

// on makes the params that name a record, on either wire.
func on(key string) string { return fmt.Sprintf(`{"name":%q,"record":%[1]q}`, key) }

func (w *wire) set(key, value string) gjson.Result {
	w.Helper()
	return w.call("record.set", fmt.Sprintf(`{"name":%q,"value":%s}`, key, value))
}

func (w *wire) subscribe(id int, topic string) {
	w.Helper()
	if w.server == nil || tagged(w.server.Peer) {
		w.send(fmt.Sprintf(`{"t":"sub","id":%d,"topic":%q}`, id, topic))
		w.call("record.get", on(""))
	} else {
		w.call("record.subscribe", on(topic))
	}
}

// event returns the next frame that answers no call.
func (w *wire) event() (f gjson.Result) {
	w.Helper()
	if len(w.events) == 0 {
		return w.next()
	}
	f, w.events = w.events[0], w.events[1:]
	return f
}

func (w *wire) metadata(key string) gjson.Result {
	w.Helper()
	return w.call("record.list", "{}").Get(fmt.Sprintf("#(record_key==%q)", key))
}

func (w *wire) want(got gjson.Result, want string) {
	w.Helper()
	if got.Raw != want {
		w.Errorf("got %.300s, want %.300s", got.Raw, want)
	}
}

// awaitProduced waits for n more values. The connection's hang timer bounds it.
func (w *wire) awaitProduced(key string, n int64) {
	w.Helper()
	for until := w.metadata(key).Get("produced_count").Int() + n; w.metadata(key).Get("produced_count").Int() < until; {
		time.Sleep(10 * time.Millisecond)
	}
}
