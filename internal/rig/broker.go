package rig

import (
	"os"
	"strings"
	"testing"
)

// Broker is a real MQTT broker on 127.0.0.1, which lasts until the test ends.
type Broker struct {
	// Address is its host and port.
	Address string

	t         testing.TB
	mosquitto *mosquitto
}

// Mosquitto starts a broker. Any settings are added to its configuration, one to a line.
func Mosquitto(t testing.TB, settings ...string) *Broker {
	t.Helper()
	m := newMosquitto(t)
	usual, err := os.ReadFile(m.config)
	if err == nil {
		err = os.WriteFile(m.config, append(usual, strings.Join(settings, "\n")+"\n"...), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.stop)
	broker := &Broker{Address: m.address(), t: t, mosquitto: m}
	broker.Start()
	return broker
}

// Kill ends the broker, which forgets its sessions and its retained messages.
func (b *Broker) Kill() { b.mosquitto.stop() }

// Start starts the broker again, on the same port.
func (b *Broker) Start() {
	b.t.Helper()
	if err := b.mosquitto.start(); err != nil {
		b.t.Fatal(err)
	}
}
