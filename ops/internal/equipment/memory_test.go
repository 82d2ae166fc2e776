package equipment_test

import (
	"testing"
	"time"

	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

func TestEveryTransportWorksOnTheFakeClock(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		plant := rig.Sim.Plant(t, rig.PlantOptions{})
		board := rig.Sim.Board(t, rig.BoardOptions{Records: 4})
		for endpoint, key := range map[string]string{
			plant.Unix: "sensor.ring", plant.TCP: "sensor.ring", plant.WebSocket: "sensor.ring", board.Endpoint: "counter",
		} {
			c := opstest.Connect(t, ops.Config{Connect: endpoint})
			c.Steps("inspect", `[{"op":"watch","params":{"record_name":"`+key+`","seconds":30,"count":10}}]`).OK()
		}
		opstest.Connect(t, ops.Config{Demo: true}).Call("get_record", `{"record_name":"app.settings"}`).OK()

		plant.Pause()
		start := time.Now()
		c := opstest.Connect(t, ops.Config{Connect: plant.Unix, Timeout: 7 * time.Second})
		c.Call("get_record", `{"record_name":"plain.value"}`).Has("@this", "timeout")
		if waited := time.Since(start); waited != 7*time.Second {
			t.Errorf("a hung instance was given up after %v, want its timeout", waited)
		}
	})
}
