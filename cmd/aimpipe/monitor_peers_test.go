//go:build aimdb && unix

package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rig"
)

// chat is a webhook on 127.0.0.1. It keeps the events that it gets, with those of a summary in its place.
type chat struct {
	*httptest.Server
	mu     sync.Mutex
	events []gjson.Result
}

func startChat(t testing.TB) *chat {
	c := &chat{}
	c.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.events = append(c.events, gjson.GetBytes(body, "events").Array()...)
		c.events = append(c.events, gjson.ParseBytes(body))
	}))
	t.Cleanup(c.Close)
	return c
}

// count returns how many events have come whose kind, finding and record start with these words.
func (c *chat) count(words string) (count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, event := range c.events {
		if strings.HasPrefix(strings.Join(strings.Fields(fmt.Sprint(event.Get("kind"), " ", event.Get("finding"), " ", event.Get("record_key"))), " "), words) {
			count++
		}
	}
	return count
}

func writeFiles(t testing.TB, texts map[string]string) (dir string) {
	dir = t.TempDir()
	for name, text := range texts {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func freeAddress(t testing.TB) string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer free.Close()
	return free.Addr().String()
}

func TestTheMonitorOfARealPlantTellsAWebhookAndPrometheus(t *testing.T) {
	t.Parallel()
	plant, hook, metrics, prometheus := rig.Real.Plant(t, rig.PlantOptions{}), startChat(t), freeAddress(t), freeAddress(t)
	defer func() { t.Log(hook.events) }()
	dir := writeFiles(t, map[string]string{
		"expect.toml":    "[[expect]]\nrecord = 'boiler.temp'\nevery = '2s'\nholds = 'value < 110'\n[[expect]]\nrecord = 'plain.value'\nfixed = true\n",
		"prometheus.yml": fmt.Sprintf("global: {scrape_interval: 1s}\nscrape_configs: [{job_name: aimpipe, static_configs: [{targets: [%q]}]}]\n", metrics),
	})
	start := func() running {
		return background(t, command(t, "monitor", "--connect", plant.Unix, "--expect", dir+"/expect.toml", "--state", dir+"/state.json",
			"--to", dir+"/recording", "--notify", hook.URL+"/SECRET", "--http", metrics))
	}
	monitor := start()
	program, _ := filepath.Abs(prometheusDir + "prometheus")
	server := exec.CommandContext(t.Context(), program, "--config.file", dir+"/prometheus.yml", "--storage.tsdb.path", dir+"/data", "--web.listen-address", prometheus)
	server.Dir = dir
	background(t, server)
	scraped := func(query string) {
		t.Helper()
		eventually(t, "Prometheus has "+query, func() bool {
			time.Sleep(200 * time.Millisecond)
			_, body := get(t, "http://"+prometheus+"/api/v1/query?query="+url.QueryEscape(query))
			return gjson.Get(body, "data.result.0").Exists()
		})
	}
	// toldAfter waits for one more message of each sort.
	toldAfter := func(action func(), messages ...string) {
		t.Helper()
		before := map[string]int{}
		for _, words := range messages {
			before[words] = hook.count(words)
		}
		action()
		for _, words := range messages {
			eventually(t, "the webhook gets "+words, func() bool { return hook.count(words) > before[words] })
		}
	}

	scraped(`aimdb_value{record_key="boiler.temp",field="value"} < 110`)
	_, text := get(t, "http://"+metrics+"/metrics")
	if got := finish(t, exec.Command(prometheusDir+"promtool", "check", "metrics"), text); got != (outcome{}) {
		t.Errorf("promtool says %+v", got)
	}
	toldAfter(func() {
		finish(t, command(t, "call", "--connect", plant.Unix, "--allow-writes", "set_record", "plain.value", `value:={"n":7}`), "")
	}, "changed plain.value")
	toldAfter(plant.StopBroker, "fault silent_record")
	plant.StartBroker() // AimDB does not subscribe again, so the silence lasts until it restarts.

	toldAfter(plant.Pause, "down")
	scraped(`aimdb_up == 0 and on() up == 1`)
	toldAfter(plant.Resume, "resolved down")
	toldAfter(plant.Stop, "down")
	toldAfter(plant.Restart, "restart", "changed plain.value", "resolved silent_record")

	const overheated = "fault bad_value boiler.temp"
	toldAfter(func() { plant.FreezeSensor("boiler.temp", 120) }, overheated)
	scraped(`aimdb_findings{kind="bad_value"} == 1`)
	eventually(t, "the delivery is saved", func() bool {
		state := readFile(t, dir+"/state.json")
		return strings.Contains(state, "bad_value") && !strings.Contains(state, `"waiting"`)
	})
	toldAfter(func() {
		monitor.stop(syscall.SIGKILL)
		monitor = start()
	}, "unrecorded")
	toldAfter(func() { plant.StartPublisher("boiler.temp") }, "resolved bad_value boiler.temp")
	got := monitor.stop(syscall.SIGTERM)
	if got.code != 0 || hook.count(overheated) != 1 || strings.Contains(got.stderr, "SECRET") {
		t.Errorf("the fault was told %d times, and the monitor ended with %v", hook.count(overheated), got)
	}
}
