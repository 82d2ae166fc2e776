//go:build aimdb

package equipment_test

import (
	"testing"

	"aimpipe/internal/rig"
)

// On a slow or busy machine even the smallest query of this table outlasts the ring. Not parallel, as it takes a core.
func TestALongHistoryLosesTheApplicationNoValueUnwarned(t *testing.T) {
	wantNoLoss(t, rig.Real.Plant(t, rig.PlantOptions{Rows: 3_000_000}), true)
}
