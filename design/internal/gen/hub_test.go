//go:build aimdb

package gen

import (
	"context"
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"aimpipe/aimx"
	"aimpipe/design/internal/model"
	"aimpipe/internal/fault"
)

const patience = time.Minute

// site is where a hub runs: its socket, and a broker and a gateway that never answer.
type site struct {
	socket  string
	broker  *net.TCPListener
	gateway net.PacketConn
}

func newSite(t *testing.T) site {
	dir := must(os.MkdirTemp("", "hub")) // t.TempDir is too long for a socket
	s := site{
		socket:  filepath.Join(dir, "hub.sock"),
		broker:  must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})),
		gateway: must(net.ListenPacket("udp", "127.0.0.1:0")),
	}
	t.Cleanup(func() {
		s.broker.Close()
		s.gateway.Close()
		os.RemoveAll(dir)
	})
	return s
}

func (s site) command(ctx context.Context, project string) *exec.Cmd {
	hub := exec.CommandContext(ctx, filepath.Join(targetDir(), "debug", project+"-hub"))
	hub.Env = []string{
		"AIMDB_SOCKET=" + s.socket, "MQTT_BROKER=" + s.broker.Addr().String(),
		"KNX_GATEWAY=" + s.gateway.LocalAddr().String(), "WS_BIND=127.0.0.1:0",
	}
	return hub
}

// start runs a hub until it answers. It ends with the test, or with stop.
func (s site) start(t *testing.T, project string) (client aimx.Client, stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	hub := s.command(ctx, project)
	hub.Stderr = t.Output()
	must(0, hub.Start())
	pool := aimx.NewPool(aimx.Options{Timeout: patience})
	stop = func() {
		pool.Close()
		cancel()
		_ = hub.Wait() // it was killed
	}
	t.Cleanup(stop)
	client = pool.Client(must(aimx.ParseEndpoint(s.socket)))
	eventually(t, "the hub answers", func() bool {
		_, _, err := client.Info(ctx)
		return err == nil
	})
	return client, stop
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func testHubServes(t *testing.T, s *model.State) {
	client, _ := newSite(t).start(t, s.Project.Name)
	buffers := map[string]string{model.SpmcRing: aimx.Ring, model.SingleLatest: aimx.SingleLatest, model.Mailbox: aimx.Mailbox}
	graph, declared := must(client.Graph(t.Context())), 0
	for _, record := range s.Records {
		for _, key := range record.Keys() {
			declared++
			live, err := client.Record(t.Context(), key)
			if err != nil {
				t.Fatal(err)
			}
			if live.Buffer != buffers[record.Buffer] || live.Counters == nil || record.Capacity != nil && live.Capacity != uint64(*record.Capacity) {
				t.Errorf("%q is %s", key, live.Metadata)
			}
			if node, _ := graph.Node(key); live.Writable != (node.Origin.Kind() == "passive") {
				t.Errorf("%q has origin %v and writable %v", key, node.Origin.Kind(), live.Writable)
			}
		}
	}
	if len(graph.Nodes) != declared {
		t.Errorf("%d live keys, %d declared", len(graph.Nodes), declared)
	}
}

func testValuesFlow(t *testing.T) {
	client, _ := newSite(t).start(t, "worked")
	for key, want := range map[string]string{
		"target.tank": `{"kelvin":293.0}`, "last_change": `{"celsius":20.0}`, "valve.tank": `{"open":true}`,
	} {
		eventually(t, key+" is "+want, func() bool {
			must(client.Set(t.Context(), "setpoint.tank", json.RawMessage(`{"celsius":20,"enabled":true}`)))
			got, _ := client.Get(t.Context(), key, 0)
			return string(got) == want
		})
	}
	if got, err := client.Get(t.Context(), "target.boiler-01", 0); !fault.Is(err, fault.CodeNoValue) {
		t.Errorf("another variant's setpoint reached target.boiler-01: %s, %v", got, err)
	}
}

func testConnectors(t *testing.T) {
	s := newSite(t)
	client, _ := s.start(t, "plant")
	must(0, s.broker.SetDeadline(time.Now().Add(patience)))
	must(s.broker.Accept()).Close()
	must(0, s.gateway.SetDeadline(time.Now().Add(patience)))
	if _, _, err := s.gateway.ReadFrom(make([]byte, 512)); err != nil {
		t.Fatalf("nothing reached KNX_GATEWAY: %v", err)
	}
	// The broker has hung up, and this value goes to a stub; neither may end the hub.
	must(client.Set(t.Context(), "setpoint.tank", json.RawMessage(`{"celsius":20,"enabled":true}`)))
	var linked []string
	for _, node := range must(client.Graph(t.Context())).Nodes {
		if node.OutboundLink || node.Origin.Kind() == "link" {
			linked = append(linked, node.Key)
		}
	}
	slices.Sort(linked)
	if want := "command.pump target.boiler-01 target.spare target.tank temp.boiler-01 temp.tank"; strings.Join(linked, " ") != want {
		t.Errorf("linked keys are %v, want %s", linked, want)
	}
}

func testPathInUse(t *testing.T) {
	s := newSite(t)
	refused := func(holder string) {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		if out, err := s.command(ctx, "empty").CombinedOutput(); err == nil || !strings.Contains(string(out), "is in use: set AIMDB_SOCKET") {
			t.Fatalf("over %s the hub gave %v: %s", holder, err, out)
		}
	}
	must(0, os.WriteFile(s.socket, []byte("notes"), 0o600))
	refused("a file")
	must(0, os.Remove(s.socket))

	_, stop := s.start(t, "empty")
	refused("a running hub")
	stop()
	s.start(t, "empty") // over the dead socket
}
