package ops

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/aimx/sim"
	"aimpipe/internal/fleet"
	"aimpipe/internal/rawjson"
	"aimpipe/ops/internal/demoplant"
	"aimpipe/ops/internal/designops"
)

// demoUptime is how long the instances have run when the demo starts.
const demoUptime = 30 * time.Second

// demo is simulated instances in a temporary folder.
type demo struct {
	dir       string
	instances []*sim.Instance
}

// startDemo points config at the demo.
func startDemo(config *Config) (stop func(), err error) {
	dir, err := os.MkdirTemp("", "aimpipe-demo")
	if err != nil {
		return nil, fmt.Errorf("the demo needs a temporary folder: %w", err)
	}
	d := &demo{dir: dir}
	if err := d.setUp(config); err != nil {
		d.stop()
		return nil, fmt.Errorf("starting the demo: %w", err)
	}
	return d.stop, nil
}

func (d *demo) setUp(config *Config) error {
	if config.Workspace == "" {
		config.Workspace = d.dir
		if err := designops.WriteDemo(d.dir); err != nil {
			return err
		}
	}
	config.Connect = d.endpoint("demo")
	config.Fleet.Timezone = cmp.Or(config.Fleet.Timezone, demoplant.Timezone)
	sites := demoplant.Sites(time.Now())
	simulated := []sim.Config{{Endpoint: config.Connect, Records: append(sim.Demo(), sites["gw3"].Records()...), Uptime: demoUptime}}
	if config.DemoFleet {
		config.Fleet.Instances = []fleet.Member{
			{Name: "gw1", Endpoint: d.socket("gw1"), Tags: []string{"north", "new"}},
			{Name: "gw2", Endpoint: d.socket("gw2"), Tags: []string{"north", "new"}},
			{Name: "gw3", Endpoint: d.socket("demo"), Tags: []string{"north"}},
			{Name: "gw4", Endpoint: d.socket("gw4"), Tags: []string{"south"}}, // it is down
		}
		simulated = append(simulated,
			sim.Config{Endpoint: d.endpoint("gw1"), Records: healthyRecords(sites["gw1"], "info"), Uptime: demoUptime},
			sim.Config{Endpoint: d.endpoint("gw2"), Records: healthyRecords(sites["gw2"], "debug"), Uptime: demoUptime})
	}
	for _, c := range simulated {
		c.Listen = config.Listen
		instance, err := sim.Start(c)
		if err != nil {
			return err
		}
		d.instances = append(d.instances, instance)
		endpoint, _ := aimx.ParseEndpoint(c.Endpoint) // The simulator listens on it.
		config.simulated = append(config.simulated, endpoint.Place())
	}
	return nil
}

func (d *demo) endpoint(name string) string { return "unix://" + filepath.Join(d.dir, name+".sock") }

// healthyRecords are the demo's without its slow consumer.
func healthyRecords(site *demoplant.Site, logLevel string) []sim.Record {
	records := slices.DeleteFunc(append(sim.Demo(), site.Records()...), func(r sim.Record) bool { return r.Key == "work.jobs" })
	settings := &records[slices.IndexFunc(records, func(r sim.Record) bool { return r.Key == "app.settings" })]
	settings.Initial = json.RawMessage(rawjson.With(gjson.ParseBytes(settings.Initial), "log_level", rawjson.Quote(logLevel)))
	return records
}

func (d *demo) stop() {
	for _, instance := range d.instances {
		_ = instance.Close()
	}
	_ = os.RemoveAll(d.dir)
}

// socket is like endpoint, for a member of the demo's fleet.
func (d *demo) socket(name string) aimx.Endpoint {
	endpoint, _ := aimx.ParseEndpoint(d.endpoint(name)) // if it is not valid, the simulator fails to listen on it
	return endpoint
}
