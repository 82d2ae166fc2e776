package aimxtest

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"aimpipe/internal/rig"
)

// app is a running real application.
type app struct {
	*rig.Process
	unplug func()
}

func (s *Server) startReal() error {
	name := "aimdb-app-v2"
	if s.Wire == "1.0" {
		name = "aimdb-app-v1"
	}
	program, err := rig.Application(name)
	if err != nil {
		return err
	}
	a := &app{unplug: func() {}}
	_, address, _ := strings.Cut(s.Endpoint, "://")
	flag := "--" + s.Transport
	switch s.Transport {
	case "unix":
		flag = "--socket"
	case "serial":
		address, a.unplug, err = s.cable.PlugDevice()
		if err != nil {
			return err
		}
	}
	endpoint, err := a.start(program, append(s.options.flags(), flag, address))
	if err != nil {
		a.unplug()
		return err
	}
	s.running = a
	if s.cable == nil {
		s.setEndpoint(endpoint)
	}
	return nil
}

func (o Options) flags() []string {
	flags := []string{"--scenario", o.Scenario, "--extra", strconv.Itoa(o.Extra), "--fast-rate", strconv.Itoa(o.FastRate)}
	if o.ReadOnly {
		flags = append(flags, "--read-only")
	}
	if o.NoPersistence {
		flags = append(flags, "--no-persistence")
	}
	if o.Token != "" {
		flags = append(flags, "--token="+o.Token)
	}
	return flags
}

// start returns the endpoint that the application names in its ready line.
func (a *app) start(program string, flags []string) (endpoint string, err error) {
	a.Process, err = rig.StartProcess(program, flags...)
	if err != nil {
		return "", err
	}
	line, err := a.ReadLine()
	if err != nil {
		return "", err
	}
	endpoint, ready := strings.CutPrefix(line, "ready ")
	if !ready {
		return "", errors.Join(fmt.Errorf("the application printed %q, not its ready line", line), a.Process.Close())
	}
	return endpoint, nil
}

func (a *app) Close() error {
	defer a.unplug()
	return a.Process.Close()
}
