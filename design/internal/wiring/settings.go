package wiring

import (
	"cmp"
	"slices"
	"strings"

	"aimpipe/design/internal/model"
)

// Setting is where a program finds an address when it starts: in Variable, else in Fallback if it has one, else Default.
type Setting struct {
	Variable, Fallback, Default string
	// PerDevice is set if {variant} in Default stands for the variant that the program runs for.
	PerDevice bool
}

var usualSettings = map[string]Setting{
	MQTT: {Variable: "MQTT_BROKER", Default: "localhost"},
	KNX:  {Variable: "KNX_GATEWAY", Default: "224.0.23.12:3671"},
	WS:   {Variable: "WS_BIND", Default: "127.0.0.1:8080"},
}

// Connector is the setting of the program's connector for a scheme, or nil if no link needs one.
func (p *Program) Connector(scheme string) *Setting {
	needs := func(k *Key) bool {
		return slices.ContainsFunc(k.Links, func(l Link) bool { return l.Wired() && l.Scheme == scheme })
	}
	if !slices.ContainsFunc(p.Keys, needs) {
		return nil
	}
	setting := usualSettings[scheme]
	external := p.Binary.ExternalConnectors
	if i := slices.IndexFunc(external, func(c model.ExternalConnector) bool { return strings.EqualFold(c.Protocol, scheme) }); i >= 0 {
		setting.Default = cmp.Or(external[i].Default, setting.Default)
		if variable := external[i].EnvVar; variable != "" && variable != setting.Variable {
			setting.Variable, setting.Fallback = variable, setting.Variable
		}
	}
	return &setting
}

// Socket is the setting of the program's AimX socket.
func (p *Program) Socket() *Setting {
	return &Setting{Variable: "AIMDB_SOCKET", Default: "/tmp/" + p.fileName() + ".sock", PerDevice: p.Variants != nil}
}

// History is the setting of the program's SQLite file, or nil if it stores nothing.
func (p *Program) History() *Setting {
	if p.Binary.PersistDays == nil {
		return nil
	}
	return &Setting{Variable: "AIMDB_HISTORY", Default: p.fileName() + ".db", PerDevice: p.Variants != nil}
}

// fileName is the binary's name, and for the hub the project's. Each device has its own, so that several can share a machine.
func (p *Program) fileName() string {
	name := p.Binary.Name
	if p.IsHub {
		name = strings.TrimSuffix(p.Crate, "-hub")
	}
	if p.Variants != nil {
		name += "-{variant}"
	}
	return name
}

// HasCounters reports whether the program is built with buffer counters and stage timings.
func (p *Program) HasCounters() bool { return p.Binary.Counters == nil || *p.Binary.Counters }
