package equipment_test

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

func TestReadingOverAWebSocket(t *testing.T) {
	each(t, func(t *testing.T, kind rig.Kind) {
		c := connect(t, kind.Plant(t, rig.PlantOptions{Rows: 100}).WebSocket)
		do(c, "list_records", "").Is(`result.#(record_key=="sensor.ring").buffer_capacity`, "16")
		do(c, "get_instance_info", "").Is("result.writable_records", `["bridge.both","in.setpoint","panel.mode"]`)
		last := get(c, "sensor.ring").Is("error", "").Get("result.n").Int()
		values := watch(c, "sensor.ring", 3).Is("result.lost", "null").Get("result.values.#.n")
		wantCounting(t, values, 3)
		if values.Get("0").Int() <= last {
			t.Errorf("the watch began with %s, which is no newer than %d", values.Raw, last)
		}
		c.Steps("inspect", `[{"op":"drain_record","params":{"record_name":"sensor.ring"}},{"op":"watch","params":{"record_name":"sensor.ring","seconds":25,"count":2}},
			{"op":"drain_record","params":{"record_name":"sensor.ring"}},{"op":"assert","params":{"expr":"$prev.count >= 2"}}]`).OK()
		wantCounting(t, do(c, "history", `"record_name":"steady.ring","since":"1h","limit":50`).Get("result.values.#.n"), 50)

		get(c, "other/topic").Is("error", "")
		get(c, "other/topik").Is("error.code", `"not_found"`).Has("error.hint", "other/topic")
		get(c, "sensor.renamed").Has("error.message", "could not tell").Has("error.hint", "other/topic")
		do(c, "watch", `"record_name":"sensor.renamed","seconds":0.1`).Has("note", "could not tell")
		get(c, "sensor.unlinked").Is("error.code", `"unsupported"`).Has("error.message", "record.get")
		for op, lacking := range map[string]string{"graph_edges": "graph.edges", "reset_buffer_metrics": "buffer_metrics.reset"} {
			do(c, op, "").Is("error.code", `"unsupported"`).Has("error.message", lacking)
		}
	})
}

func TestAWriteOverAWebSocketIsReadBackOrInDoubt(t *testing.T) {
	each(t, func(t *testing.T, kind rig.Kind) {
		plant := kind.Plant(t, rig.PlantOptions{})
		c, local := connect(t, plant.WebSocket), connect(t, plant.Unix)
		do(c, "set_record", `"record_name":"panel.mode","value":{"n":2}`).Is("result.value.n", "2")
		do(c, "set_record", `"record_name":"panel.mode","value":{"m":3}`).Is("error.applied", `"unknown"`)
		get(local, "panel.mode").Is("result.n", "2")
		do(c, "set_record", `"record_name":"in.setpoint","value":{"n":9}`).Is("error.applied", `"unknown"`)
		get(local, "in.setpoint").Is("result.n", "9")
		do(c, "set_record", `"record_name":"plain.value","value":{"n":1}`).Has("@dig:code", "unsupported").Has("@dig:message", "record.set")
	})
}

func TestAWebSocketsTokenGoesOnlyToThePinnedEndpoint(t *testing.T) {
	each(t, func(t *testing.T, kind rig.Kind) {
		endpoint := kind.Plant(t, rig.PlantOptions{Token: "sesame"}).WebSocket
		with := func(config ops.Config) opstest.Answer {
			config.AllowWrites, config.Timeout = true, hangTimeout
			return do(opstest.Connect(t, config), "get_record", `"record_name":"sensor.ring","endpoint":%q`, endpoint)
		}
		with(ops.Config{Connect: endpoint, Token: "sesame"}).Is("error", "")
		with(ops.Config{Connect: endpoint, Token: "sesame\r"}).Is("error", "")
		with(ops.Config{Connect: endpoint, Token: "wrong"}).Has("error.message", "refused the token")
		with(ops.Config{Connect: "ws://127.0.0.1:1/ws", Token: "sesame", AllowEndpoints: []string{"ws://127.0.0.1:*"}}).Has("error.hint", "AIMDB_TOKEN")
		with(ops.Config{}).Has("@dig:code", "not_allowed")
	})
}

func TestAWebSocketFollowsNoRedirect(t *testing.T) {
	t.Parallel()
	var reached atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	defer elsewhere.Close()
	server := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer server.Close()
	get(connect(t, strings.Replace(server.URL, "http", "ws", 1)), "a").Has("error.message", "307")
	if reached.Load() {
		t.Error("the redirect was followed")
	}
}

func TestAWebSocketBehindTLS(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("SSL_CERT_FILE is not read here")
	}
	plant, err := url.Parse(closestToReal.Plant(t, rig.PlantOptions{}).WebSocket)
	if err != nil {
		t.Fatal(err)
	}
	proxy := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: plant.Host}))
	defer proxy.Close()
	authority := filepath.Join(t.TempDir(), "authority.pem")
	if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SSL_CERT_FILE", authority)
	get(connect(t, strings.Replace(proxy.URL, "http", "ws", 1)), "sensor.ring").Is("error", "")
}
