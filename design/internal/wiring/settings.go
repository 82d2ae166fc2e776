package wiring

import (
	"cmp"
	"slices"
	"strings"

	"aimpipe/design/internal/model"
)

// Setting is where a program finds an address when it starts: in Variable, else in Fallback if it has one, else Default.
type Setting struct{ Variable, Fallback, Default string }

var usualSettings = map[string]Setting{
	MQTT: {Variable: "MQTT_BROKER", Default: "localhost"},
	KNX:  {Variable: "KNX_GATEWAY", Default: "224.0.23.12:3671"},
	WS:   {Variable: "WS_BIND", Default: "0.0.0.0:8080"},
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
	return &Setting{Variable: "AIMDB_SOCKET", Default: "/tmp/" + p.shortName() + ".sock"}
}

// History is the setting of the program's SQLite file, or nil if it stores nothing.
func (p *Program) History() *Setting {
	if p.Binary.PersistDays == nil {
		return nil
	}
	return &Setting{Variable: "AIMDB_HISTORY", Default: p.shortName() + ".db"}
}

// shortName is the binary's name, and for the hub the project's.
func (p *Program) shortName() string {
	if p.IsHub {
		return strings.TrimSuffix(p.Crate, "-hub")
	}
	return p.Binary.Name
}

// Counts reports whether the program is built with buffer counters and stage timings.
func (p *Program) Counts() bool { return p.Binary.Counters == nil || *p.Binary.Counters }
