package fleet_test

import (
	"testing"
	"time"

	"aimpipe/aimx"
	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/fault"
	"aimpipe/internal/fleet"
	"aimpipe/internal/rig"
)

func TestASlowQueryStopsEveryHistoryButTheDemos(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		var endpoints []aimx.Endpoint
		for range 2 {
			slow := sim.Config{Records: []sim.Record{}, Archive: sim.Archive{Names: []string{"a"}, Rows: 10_000_000, Span: 24 * time.Hour}}
			endpoint, _ := aimx.ParseEndpoint(aimxtest.Sim(t, slow).Endpoint())
			endpoints = append(endpoints, endpoint)
		}
		f, err := fleet.New(fleet.Config{Dial: rig.Dialer(t), Simulated: endpoints[:1]})
		if err != nil {
			t.Fatal(err)
		}
		defer f.Close()
		for i, wantRefused := range []bool{false, true} {
			refused := false
			var notes fault.NoteList
			for range 2 {
				for _, err := range f.Client(endpoints[i]).Noting(&notes).WalkStored(t.Context(), aimx.Query{Name: "a", Limit: 1}) {
					refused = err != nil
				}
			}
			if warned := len(notes.All()) > 0; refused != wantRefused || warned != wantRefused {
				t.Errorf("the second query of instance %d was refused: %v, with the notes %v", i, refused, notes.All())
			}
		}
	})
}
