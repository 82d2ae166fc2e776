//go:build aimdb

package gen

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"aimpipe/aimx"
	"aimpipe/design/internal/model"
	"aimpipe/internal/fault"
	"aimpipe/internal/rig"
)

const timeout = time.Minute

// site is where a hub runs: its socket, and a broker and a gateway that never answer.
type site struct {
	programs string
	// env is added to the hub's environment.
	env     []string
	socket  string
	broker  *net.TCPListener
	gateway net.PacketConn
}

func newSite(t *testing.T) site {
	_, programs := rig.Cargo(t, "")
	s := site{
		programs: programs,
		socket:   filepath.Join(rig.Dir(t), "hub.sock"),
		broker:   must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})),
		gateway:  must(net.ListenPacket("udp", "127.0.0.1:0")),
	}
	t.Cleanup(func() {
		s.broker.Close()
		s.gateway.Close()
	})
	return s
}

func (s site) command(ctx context.Context, project string) *exec.Cmd {
	hub := exec.CommandContext(ctx, filepath.Join(s.programs, project+"-hub"))
	hub.Env = []string{
		"AIMDB_SOCKET=" + s.socket, "MQTT_BROKER=" + s.broker.Addr().String(),
		"KNX_GATEWAY=" + s.gateway.LocalAddr().String(), "WS_BIND=127.0.0.1:0",
	}
	hub.Env = append(hub.Env, s.env...)
	return hub
}

// start runs a hub until it answers. It ends with the test, or with stop.
func (s site) start(t *testing.T, project string) (client aimx.Client, stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	hub := s.command(ctx, project)
	hub.Stderr = t.Output()
	must(0, hub.Start())
	pool := aimx.NewPool(aimx.Options{Timeout: timeout})
	stop = func() {
		pool.Close()
		cancel()
		_ = hub.Wait() // it was killed
	}
	t.Cleanup(stop)
	client = pool.Client(must(aimx.ParseEndpoint(s.socket)))
	rig.Eventually(t, "the hub answers", func() bool {
		_, _, err := client.Info(ctx)
		return err == nil
	})
	return client, stop
}

func testHubServes(t *testing.T, s *model.State) {
	client, _ := newSite(t).start(t, s.Project.Name)
	buffers := map[string]string{model.SpmcRing: aimx.Ring, model.SingleLatest: aimx.SingleLatest, model.Mailbox: aimx.Mailbox}
	graph, declared := must(client.Nodes(t.Context())), 0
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
			withheld := slices.Contains(slices.Concat(record.ReadOnly, record.Hidden), strings.TrimPrefix(key, record.KeyPrefix))
			if node, _ := graph.Node(key); live.Writable != (node.Origin.Kind() == "passive" && !withheld) {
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
		rig.Eventually(t, key+" is "+want, func() bool {
			must(client.Set(t.Context(), "setpoint.tank", json.RawMessage(`{"celsius":20,"enabled":true}`)))
			got, _ := client.Get(t.Context(), key, 0)
			return string(got) == want
		})
	}
	if got, err := client.Get(t.Context(), "target.spare", 0); !fault.Is(err, fault.CodeDenied) {
		t.Errorf("the hidden key target.spare gave %s, %v", got, err)
	}
	if got, err := client.Get(t.Context(), "target.boiler-01", 0); !fault.Is(err, fault.CodeNoValue) {
		t.Errorf("another variant's setpoint reached target.boiler-01: %s, %v", got, err)
	}
}

func testConnectors(t *testing.T) {
	s := newSite(t)
	client, _ := s.start(t, "plant")
	must(0, s.broker.SetDeadline(time.Now().Add(timeout)))
	must(s.broker.Accept()).Close()
	must(0, s.gateway.SetDeadline(time.Now().Add(timeout)))
	if _, _, err := s.gateway.ReadFrom(make([]byte, 512)); err != nil {
		t.Fatalf("nothing reached KNX_GATEWAY: %v", err)
	}
	// The broker has hung up, and this value goes to a stub; neither may end the hub.
	must(client.Set(t.Context(), "setpoint.tank", json.RawMessage(`{"celsius":20,"enabled":true}`)))
	var linked []string
	for _, node := range must(client.Nodes(t.Context())).Nodes {
		if node.OutboundLink || node.Origin.Kind() == "link" {
			linked = append(linked, node.Key)
		}
	}
	slices.Sort(linked)
	if want := "command.pump target.boiler-01 target.spare target.tank temp.boiler-01 temp.tank"; strings.Join(linked, " ") != want {
		t.Errorf("linked keys are %v, want %s", linked, want)
	}
}

func testWebSocket(t *testing.T) {
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	address, s := free.Addr().String(), newSite(t)
	refused := func(bind, says string) {
		s.env = []string{"WS_BIND=" + bind}
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		if out, err := s.command(ctx, "plant").CombinedOutput(); err == nil || !strings.Contains(string(out), says) {
			t.Errorf("on %s the hub gave %v: %s", bind, err, out)
		}
	}
	refused(strings.Replace(address, "127.0.0.1", "0.0.0.0", 1), "set WS_TOKEN") // the test holds that port, so nothing could listen there
	refused(address, "cannot listen")
	free.Close()

	// status is that of the answer to a request for an upgrade.
	status := func(query string, header http.Header) (code int) {
		rig.Eventually(t, "the WebSocket answers", func() bool {
			conn, answer, _ := websocket.Dial(t.Context(), "ws://"+address+"/ws?v=3.0"+query, &websocket.DialOptions{HTTPHeader: header})
			if conn != nil {
				_ = conn.CloseNow()
			}
			if answer != nil {
				code = answer.StatusCode
			}
			return answer != nil
		})
		return code
	}
	want := func(admitted bool, query string, header http.Header) {
		t.Helper()
		if code := status(query, header); (code == http.StatusSwitchingProtocols) != admitted {
			t.Errorf("with %v, %q and %v gave %d", s.env, query, header, code)
		}
	}
	_, stop := s.start(t, "plant")
	want(true, "", nil)
	want(true, "", http.Header{"Origin": {"http://localhost:3000"}})
	want(false, "", http.Header{"Origin": {"http://localhost.example"}})
	pool := aimx.NewPool(aimx.Options{Timeout: timeout})
	defer pool.Close()
	var listed []string
	for _, record := range must(pool.Client(must(aimx.ParseEndpoint("ws://" + address + "/ws"))).Records(t.Context())) {
		listed = append(listed, record.Key)
	}
	if strings.Join(listed, " ") != "temp.boiler-01 temp.tank" {
		t.Errorf("the WebSocket lists %v, and only the temperatures are linked to it", listed)
	}
	stop()

	s.env = append(s.env, "WS_TOKEN=secret")
	s.start(t, "plant")
	want(false, "", nil)
	want(false, "", http.Header{"Authorization": {"Bearer secreT"}})
	want(true, "", http.Header{"Authorization": {"Bearer secret"}})
	want(true, "&token=secret", http.Header{"Origin": {"http://dashboard.example"}})
}

func testPathInUse(t *testing.T) {
	s := newSite(t)
	refused := func(holder string) {
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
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
