package rig

import (
	"cmp"
	"encoding/json"
	"fmt"
	"testing"
	"time"
)

// PlantOptions vary a plant.
type PlantOptions struct {
	// Rows is how many values are stored at the start. They are dealt out to Names names, by
	// default 1: steady.ring, archive.1, archive.2, ... Each name's are {"n":1}, {"n":2}, ...,
	// evenly spaced over the last Span, by default 50 minutes. The ring counts on from its last.
	Rows  int
	Names int
	Span  time.Duration
	// Extra adds that many single_latest records extra.0, extra.1, ..., each holding {"n":INDEX}.
	Extra int
	// Large is how many letters the string in data.large starts with.
	Large int
	// Token is the bearer token that the WebSocket listener demands.
	Token string
	// MaxConnections is for each listener, by default 16.
	MaxConnections int
}

// Plant is a running gateway, with the records in examples/aimdb-app/plant/README.md.
// It stops when its test ends.
type Plant struct {
	viewer
	// The endpoints, written as a user would. The unix socket is alone in its folder.
	Unix        string `json:"unix"`
	TCP         string `json:"tcp"`
	ReadOnlyTCP string `json:"read_only_tcp"`
	WebSocket   string `json:"websocket"`

	broker        broker
	stopPublisher func()
}

// Plant starts a plant with its broker and its publisher, and waits until every source and
// MQTT link has brought a value.
func (k Kind) Plant(t testing.TB, options PlantOptions) *Plant {
	t.Helper()
	options.Names = cmp.Or(options.Names, 1)
	options.Span = cmp.Or(options.Span, 50*time.Minute)
	options.MaxConnections = cmp.Or(options.MaxConnections, 16)
	p := &Plant{stopPublisher: func() {}}
	p.t, p.steady = t, []string{"steady.ring", "jobs.mailbox", "raw.mailbox"}
	if err := p.startReal(options); err != nil {
		t.Fatalf("starting the %s plant: %v", k, err)
	}
	t.Cleanup(p.StopPublisher)
	p.StartPublisher()
	p.Await("the first values", func(view View) bool {
		r := view.Records
		return r["steady.ring"].Stored > 0 && r["sensor.renamed"].Stored > 0 &&
			r["sensor.ring"].Received > 0 && r["boiler.temp"].Received > 0 && r["tank.level"].Received > 0
	})
	return p
}

func (p *Plant) startReal(options PlantOptions) error {
	program, err := Application("plant")
	if err != nil {
		return err
	}
	server, err := newMosquitto(p.t)
	if err != nil {
		return err
	}
	p.broker = server
	flags := append(options.flags(), "--dir", Dir(p.t), "--broker", "mqtt://"+server.address())
	app, err := StartProcess(program, flags...)
	if err != nil {
		return err
	}
	endpoints, err := app.ReadLine()
	if err != nil {
		return err
	}
	p.t.Cleanup(func() {
		if err := app.Close(); err != nil {
			p.t.Errorf("stopping the plant: %v", err)
		}
	})
	p.look = app.view
	return json.Unmarshal([]byte(endpoints), p)
}

func (o PlantOptions) flags() []string {
	flags := []string{
		fmt.Sprint("--rows=", o.Rows), fmt.Sprint("--names=", o.Names), fmt.Sprint("--span-ms=", o.Span.Milliseconds()),
		fmt.Sprint("--extra=", o.Extra), fmt.Sprint("--large=", o.Large), fmt.Sprint("--max-connections=", o.MaxConnections),
	}
	if o.Token != "" {
		flags = append(flags, "--token="+o.Token)
	}
	return flags
}
