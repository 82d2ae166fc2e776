package designops_test

import (
	"testing"
	"time"

	"aimpipe/internal/rig"
	"aimpipe/ops"
)

// This board would die of a full listing, and has few reader slots.
func TestABoardIsImportedAndComparedUnharmed(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, kind rig.Kind) {
		board := kind.Board(t, rig.BoardOptions{})
		p := open(t, ops.Config{Connect: board.Endpoint, Timeout: 30 * time.Second})
		before := board.View()
		p.confirm(p.Steps("design", `[{"op":"propose_import"}]`).Is("steps.0.result.keys.#", "8").
			Has("steps.0.note", "Rust types could not be listed").Has("steps.0.result.skipped", "fields of Jobs", "fields of Quick")).OK()
		p.Call("validate_against_instance", `{}`).Is("in_sync", "true")
		p.confirm(p.Steps("design", `[{"op":"propose_edit","each":["Setting"],"params":{"table":"records.fields","name":"$item","item":"n","set":{"name":"m"}}},
			{"op":"propose_edit","each":["Jobs","Quick"],"params":{"table":"records.fields","name":"$item","set":{"name":"m","type":"u8"}}}]`)).OK()
		p.Call("validate_against_instance", `{}`).Is(`conflicts.#(severity=="warning")#.record_key`, `["setting"]`).Has("unchecked", "Jobs", "Quick")
		after := board.Settled()
		if after.Panicked || after.Records["jobs"].Missed > before.Records["jobs"].Missed {
			t.Errorf("the board was %+v, and is %+v", before, after)
		}
	})
}
