package aimx_test

import (
	"testing"

	"aimpipe/aimx"
	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
)

// BenchmarkGet times one get on a real unix socket, the simulator's share included.
func BenchmarkGet(b *testing.B) {
	instance := aimxtest.Sim(b, sim.Config{Records: []sim.Record{{Key: "a", Initial: []byte(`{"n":1}`)}}})
	c := connect(b, instance.Endpoint(), aimx.Options{})
	b.ReportAllocs()
	for b.Loop() {
		if _, err := c.Get(b.Context(), "a", 0); err != nil {
			b.Fatal(err)
		}
	}
}
