package rig

import "testing"

// Mosquitto starts a real broker that lasts until the test ends, and returns its host and port.
func Mosquitto(t testing.TB) string {
	t.Helper()
	m := newMosquitto(t)
	t.Cleanup(m.stop)
	if err := m.start(); err != nil {
		t.Fatal(err)
	}
	return m.address()
}
