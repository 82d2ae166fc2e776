package sim_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"aimpipe/internal/rig"
)

const token = "sesame"

// messageLines shows a WebSocket's messages as lines.
type messageLines struct {
	socket *websocket.Conn
	unread bytes.Buffer
}

func bearer(t *testing.T, token string) *websocket.DialOptions {
	dial := func(_ context.Context, _, address string) (net.Conn, error) { return rig.Dial(t, "tcp://"+address) }
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: dial}}
	return &websocket.DialOptions{HTTPClient: client, HTTPHeader: http.Header{"Authorization": {"Bearer " + token}}}
}

func dialWebSocket(t *testing.T, endpoint string) (io.ReadWriteCloser, error) {
	socket, _, err := websocket.Dial(t.Context(), endpoint+"?v=3.0", bearer(t, token))
	if err != nil {
		return nil, err
	}
	socket.SetReadLimit(-1)
	return &messageLines{socket: socket}, nil
}

func (m *messageLines) Read(p []byte) (int, error) {
	if m.unread.Len() == 0 {
		_, message, err := m.socket.Read(context.Background())
		if err != nil {
			return 0, err
		}
		m.unread.Write(append(message, '\n'))
	}
	return m.unread.Read(p)
}

func (m *messageLines) Write(p []byte) (int, error) {
	for line := range bytes.Lines(p) {
		if err := m.socket.Write(context.Background(), websocket.MessageText, bytes.TrimSpace(line)); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (m *messageLines) Close() error { return m.socket.CloseNow() }

func TestWebSocketRefusals(t *testing.T) {
	eachPlant(t, rig.PlantOptions{Token: token, MaxConnections: 1}, func(t *testing.T, plant *rig.Plant) {
		refused := func(suffix, token, want string) {
			t.Helper()
			_, response, err := websocket.Dial(t.Context(), plant.WebSocket+suffix, bearer(t, token))
			if err == nil || response == nil {
				t.Fatalf("%q with token %q: %v", suffix, token, err)
			}
			body, _ := io.ReadAll(response.Body)
			if got := response.Status[:4] + string(body); !strings.HasPrefix(got, want) {
				t.Errorf("%q with token %q: got %s, want %s", suffix, token, got, want)
			}
		}
		refused("", "wrong", "426 incompatible AimX protocol version (server speaks 3.0)")
		refused("?v=4.0", token, "426 ")
		refused("?v=3.1", "wrong", "401 a valid bearer token is needed")
		refused("/other?v=3.0", token, "404 ")
		connect(t, plant.WebSocket).settle()
		refused("", "wrong", "503 maximum connected clients of 1 reached")
		// The version needs no token and no free place.
		plant.WebSocket = strings.TrimSuffix(plant.WebSocket, "/ws")
		refused("/version", "", `200 {"aimx":"3.0"}`)
	})
}

func TestWebSocketOnlyListsAndQueries(t *testing.T) {
	eachPlant(t, rig.PlantOptions{Rows: 5000}, func(t *testing.T, plant *rig.Plant) {
		w := connect(t, plant.WebSocket)
		for _, method := range []string{"hello", "record.get", "record.set", "record.drain", "graph.topo_order", "profiling.reset"} {
			w.want(w.call(method, `{"version":"3.0","name":"plain.value","value":{"n":1}}`), `"not_found"`)
		}
		w.want(w.metadata("plain.value").Get("writable"), "true")
		w.want(w.call("record.query", `{"name":"steady.ring","limit":4000}`).Get("total"), "4000") // past TCP's frame
	})
}

func TestWebSocketTopics(t *testing.T) {
	eachPlant(t, rig.PlantOptions{}, func(t *testing.T, plant *rig.Plant) {
		w := connect(t, plant.WebSocket)
		w.send(sub(1, "sensor.renamed"), sub(2, "bridge.out"))
		w.want(w.next(), `{"t":"subscribed","sub":"1"}`)
		w.want(w.next(), `{"t":"subscribed","sub":"2"}`)
		write := func(topic, payload string) string {
			return `{"t":"write","topic":"` + topic + `","payload":` + payload + `}`
		}
		w.send(write("plain.value", `{"n":3}`), write("bridge.in", `{"value":{"n":4}}`), write("bridge.in", `{"n":5}`))
		w.want(w.next(), `{"t":"event","seq":1,"topic":"bridge.out","sub":"2","data":{"n":5}}`)
		w.want(connect(t, plant.Unix).call("record.get", on("plain.value")), `{"n":0}`)

		w.send(sub(3, "bridge.*"))
		w.want(w.next(), `{"t":"subscribed","sub":"3"}`)
		w.want(w.next(), `{"t":"snap","seq":1,"last":true,"topic":"bridge.out","sub":"3","data":{"n":5}}`)

		w.send(sub(4, "other/topic"), sub(5, "#"))
		w.wantLive(plant, 4, "sensor.renamed", true)
		for _, event := range w.events {
			if event.Get("sub").Str == "1" {
				t.Errorf("a key that is no topic gave %s", event.Raw)
			}
		}
		if jobs := plant.Settled().Records["jobs.mailbox"]; jobs.Missed > 0 {
			t.Errorf("a wildcard over topics took messages: %+v", jobs)
		}
	})
}
