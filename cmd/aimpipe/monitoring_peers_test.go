//go:build aimdb

package main

import (
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
)

// These tests give what check prints to the programs that are meant to read it. .ci/run monitoring installs them.

const (
	prometheusDir = root + "/.cache/prometheus/usr/bin/"
	python        = root + "/.cache/hosts/bin/python"
)

// oddFleet has a healthy member, a missing one, and one with a fault on a record whose key needs every escape.
func oddFleet(t *testing.T) string {
	const key = "a\"b\\c\n<d>&\x1b é"
	records := sim.Demo()
	for i := range records {
		if records[i].Key == "work.jobs" {
			records[i].Key = key
		}
	}
	return rig.FleetFile(t, aimxtest.Steady(t, "info").Endpoint(), filepath.Join(aimxtest.Dir(t), "gone.sock"), aimxtest.Sim(t, sim.Config{Records: records}).Endpoint())
}

func TestPrometheusAcceptsTheOutput(t *testing.T) {
	t.Parallel()
	promtool := func(metrics string) outcome {
		return finish(t, exec.Command(prometheusDir+"promtool", "check", "metrics"), metrics)
	}
	if got := promtool("aimdb_up{instance_name=gw1} 1\n"); got.code == 0 {
		t.Error("promtool accepts anything")
	}
	for _, args := range [][]string{{"--fleet", oddFleet(t)}, {"--connect", rig.Real.Plant(t, rig.PlantOptions{}).Unix}, {"--demo", "health"}, {"--tag", "none"}} {
		metrics := finish(t, command(t, append([]string{"check", "--format", "prometheus"}, args...)...), "").stdout
		if got := promtool(metrics); got != (outcome{}) || !strings.Contains(metrics, "\naimdb_check_status ") {
			t.Errorf("%v: promtool says %+v of\n%s", args, got, metrics)
		}
	}
}

func TestPrometheusScrapesAndFiresTheExampleAlerts(t *testing.T) {
	t.Parallel()
	plant := rig.Real.Plant(t, rig.PlantOptions{})
	address := strings.TrimPrefix(serveFleet(t, plant.TCP, aimxtest.Peer{Wire: "3.0", Transport: "unix", Real: true}.Start(t, aimxtest.Options{}).Endpoint), "http://")
	// Only the address and the times differ from the examples.
	quicker, dir := strings.NewReplacer("127.0.0.1:8080", address, "15s", "2s", "for: 1m", "for: 2s"), t.TempDir()
	for name, text := range map[string]string{
		"prometheus.yml": readFile(t, root+"/examples/monitoring/prometheus.yml"),
		"alerts.yml":     readFile(t, root+"/examples/monitoring/alerts.yml"),
		"token":          httpToken + "\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(quicker.Replace(text)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	_ = free.Close()
	server := exec.CommandContext(t.Context(), prometheusDir+"prometheus", "--config.file", filepath.Join(dir, "prometheus.yml"),
		"--storage.tsdb.path", filepath.Join(dir, "data"), "--web.listen-address", free.Addr().String())
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() }) // the test's context has killed it
	fires := func(alert, instance string) func() bool {
		return func() bool {
			_, body := get(t, "http://"+free.Addr().String()+"/api/v1/alerts")
			return gjson.Get(body, `data.alerts.#(state=="firing")#|#(labels.alertname=="`+alert+`")#|#(labels.instance_name=="`+instance+`")`).Exists()
		}
	}
	eventually(t, "the alert on the slow consumer", fires("AimDBFault", "gw2"))
	down := fires("AimDBDown", "gw1")
	if down() {
		t.Error("a running gateway is reported as down")
	}
	plant.Stop()
	eventually(t, "the alert on the stopped gateway", down)
	plant.Restart()
	eventually(t, "the alert's end", func() bool { return !down() })
}

func TestAJUnitParserReadsTheReport(t *testing.T) {
	t.Parallel()
	const program = `
import json, sys, junitparser
suite, = junitparser.JUnitXml.fromstring(sys.stdin.buffer.read())
print(json.dumps([suite.tests, suite.failures, suite.errors] + [[c.name] + [type(r).__name__ + " " + r.message.split()[0] for r in c.result] for c in suite]))`
	for want, args := range map[string][]string{
		`[3,2,0,["gw1"],["gw2","Failure unreachable:"],["gw3","Failure slow_consumer"]]`: {"--fleet", oddFleet(t)},
		`[1,0,1,["check","Error not"]]`: {"--fleet", "gone.toml"},
	} {
		report := finish(t, command(t, append([]string{"check", "--format", "junit"}, args...)...), "").stdout
		read := finish(t, exec.Command(python, "-c", program), report)
		if !json.Valid([]byte(read.stdout)) || gjson.Get(read.stdout, "@ugly").Raw != want {
			t.Errorf("junitparser gives %+v for\n%s", read, report)
		}
	}
}
