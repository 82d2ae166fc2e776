package rig

import (
	"encoding/json"
	"fmt"
	"strings"
)

func (p *Plant) startReal() (application, error) {
	program, err := plantProgram(p.options.NoCounters)
	if err != nil {
		return nil, err
	}
	app, err := startDaemon(append([]string{program}, p.flags()...)...)
	if err != nil {
		return nil, err
	}
	line, err := app.ReadLine()
	if err != nil {
		return nil, err
	}
	var endpoints map[string]string
	if err := json.Unmarshal([]byte(line), &endpoints); err != nil {
		app.kill()
		return nil, err
	}
	setEndpoint(&p.TCP, endpoints["tcp"])
	setEndpoint(&p.ReadOnlyTCP, endpoints["read_only_tcp"])
	setEndpoint(&p.WebSocket, endpoints["websocket"])
	return app, nil
}

func (p *Plant) flags() []string {
	o := p.options
	address := func(endpoint string) string { return strings.Split(endpoint, "/")[2] }
	flags := []string{
		"--dir=" + p.dir, "--broker=mqtt://" + p.broker.(*Broker).Address,
		"--tcp=" + address(p.TCP), "--read-only-tcp=" + address(p.ReadOnlyTCP), "--websocket=" + address(p.WebSocket),
		fmt.Sprint("--rows=", o.Rows), fmt.Sprint("--names=", o.Names), fmt.Sprint("--span-ms=", o.Span.Milliseconds()),
		fmt.Sprint("--extra=", o.Extra), fmt.Sprint("--large=", o.Large), fmt.Sprint("--max-connections=", o.MaxConnections),
	}
	if o.Token != "" {
		flags = append(flags, "--token="+o.Token)
	}
	if o.NoPersistence {
		flags = append(flags, "--no-persistence")
	}
	return flags
}
