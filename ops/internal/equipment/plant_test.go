package equipment_test

import (
	"fmt"
	"strings"
	"testing"

	"aimpipe/internal/rig"
)

func TestTwoThousandRecordsOverTCP(t *testing.T) {
	each(t, func(t *testing.T, kind rig.Kind) {
		plant := kind.Plant(t, rig.PlantOptions{Extra: 2000, Rows: 1000})
		c := connect(t, plant.TCP)
		before := plant.Settled()
		do(c, "discover_instances", "").Is("result.0.record_count", "2019")
		get(c, "extra.1999").Is("result.n", "1999")
		get(c, "sensor.ring").Is("error", "")
		get(c, "extra.2000").Is("error.code", `"not_found"`)
		do(c, "set_record", `"record_name":"plain.value","value":{"n":3}`).Is("result.value.n", "3")
		do(c, "set_record", `"record_name":"plain.value","value":{"n":4},"merge":true`).Is("result.changed.0.from", "3")
		ring := watch(c, "sensor.ring", 5).Is("result.count", "5")
		if kind == rig.Sim4 { // its refusal of a get shows that the record is a ring
			ring.Is("result.lost", "0")
		} else {
			ring.Is("result.lost", "null").Has("note", "polled")
		}
		watch(c, "jobs.mailbox", 3).Is("result.count", "3")
		wantCounting(t, do(c, "history", `"record_name":"steady.ring","since":"1h","limit":500`).Get("result.values.#.n"), 500)
		c.Steps("inspect", `[{"op":"list_records"},{"op":"eval","params":{"expr":"len($prev)"}}]`).Is("steps.1.result", "2019").Has("steps.0.note", "missing")

		stated := watch(connect(t, plant.TCP+"?rings=sensor.ring"), "sensor.ring", 5).Is("result.lost", "0")
		wantCounting(t, stated.Get("result.values.#.n"), 5)
		wantUnharmed(t, before, plant.Settled())
	})
}

func TestALargeValueFailsAloneOverTCP(t *testing.T) {
	each(t, func(t *testing.T, kind rig.Kind) {
		plant := kind.Plant(t, rig.PlantOptions{Large: 70_000})
		c := connect(t, plant.TCP)
		get(c, "plain.value")
		c.Call("inspect", `{"continueOnError":true,"steps":[`+getSteps("plain.value", "data.large", "plain.value", "data.any")+`]}`).
			Is("failed", "[2]").Is("steps.1.error.code", `"limit"`).Has("steps.1.error.message", "64 KiB")

		const drain = `"record_name":"sensor.ring"`
		do(c, "drain_record", drain)
		watch(c, "data.large", 1).Is("error.code", `"limit"`)
		do(c, "snapshot", `"record_key":"data."`).Is("result", `{"data.any":null}`).Is("partial", "true").Has("note", "data.large")
		do(c, "drain_record", drain).Is("result.lost", "0")

		do(c, "set_record", `"record_name":"data.large","value":"small"`).Is("result.value", `"small"`)
		// It grows while it is followed, beside the drain.
		do(c, "drain_record", `"record_name":"data.large"`).Is("result.values", `["small"]`)
		do(connect(t, plant.Unix), "set_record", `"record_name":"data.large","value":%q`, strings.Repeat("x", 70_000)).Is("error", "")
		do(c, "drain_record", drain).Is("result.lost", "null").Has("note", "64 KiB")
		do(c, "drain_record", `"record_name":"data.large"`).Is("error.code", `"limit"`)
		wantCounting(t, watch(c, "sensor.ring", 3).Get("result.values.#.n"), 3)
	})
}

func getSteps(keys ...string) string {
	steps := make([]string, len(keys))
	for i, key := range keys {
		steps[i] = fmt.Sprintf(`{"op":"get_record","params":{"record_name":%q}}`, key)
	}
	return strings.Join(steps, ",")
}

func TestWhatAListingHides(t *testing.T) {
	each(t, func(t *testing.T, kind rig.Kind) {
		plant := kind.Plant(t, rig.PlantOptions{})
		c := connect(t, plant.Unix)
		watch(c, "raw.mailbox", 1).Is("error.code", `"unsupported"`).Has("error.message", "mailbox")
		do(c, "drain_record", `"record_name":"raw.mailbox"`).Is("error.code", `"unsupported"`)
		watch(c, "derived.join", 3)
		do(c, "get_stage_profiling", `"record_key":"derived.join"`).Is("result.records.0.stages.#", "1").Is("result.records.0.bottleneck", "null")

		readOnly := connect(t, plant.ReadOnlyTCP)
		do(readOnly, "get_instance_info", "").Is("result.writable_records", "[]")
		do(readOnly, "set_record", `"record_name":"plain.value","value":{"n":1}`).Has("@dig:message", "read-only")
	})
}

func TestOneFreeConnectionIsNamed(t *testing.T) {
	each(t, func(t *testing.T, kind rig.Kind) {
		c := connect(t, kind.Plant(t, rig.PlantOptions{MaxConnections: 1}).TCP)
		get(c, "plain.value").Is("result.n", "0")
		watch(c, "sensor.ring", 1).Is("error.code", `"limit"`).Has("error.message", "limit of connections")
	})
}
