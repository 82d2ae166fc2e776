package live_test

import (
	"testing"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/ops/internal/opstest"
)

func TestLineage(t *testing.T) {
	onEveryPeer(t, aimxtest.Options{}, func(_ *testing.T, c *opstest.Client, _ *aimxtest.Server) {
		c.Call("lineage", `{"record_name":"sensor.temp"}`).Is("@this", `{"upstream":[{"kind":"source","name":"temp_source","via":"sensor.temp"}],`+
			`"downstream":[{"kind":"record","name":"sensor.temp_f","via":"sensor.temp"},`+
			`{"kind":"tap","name":"temp_logger","via":"sensor.temp"},{"kind":"tap","name":"tap[1]","via":"sensor.temp"}]}`)
		c.Call("lineage", `{"record_name":"sensor.temp_f"}`).Is("upstream.#.name", `["sensor.temp","temp_source"]`)
		c.Call("lineage", `{"record_name":"app.settings"}`).Is("@this", `{"upstream":[],"downstream":[]}`)
	})
}

func TestLineageThroughADiamondWithLinks(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, version sim.Config) {
		instance, c := simulate(t, sim.Config{Wire: version.Wire, Released: version.Released, Records: []sim.Record{
			{Key: "in", Inbound: "mqtt://plant/temp"}, derived("left", "in"), derived(`r"]<b>`, "in"), {Key: "apart"},
			with(derived("end", "left", `r"]<b>`), func(r *sim.Record) { r.Outbound = []sim.Tap{{Name: "uplink"}} }),
		}})
		c.Call("lineage", `{"record_name":"end"}`).Is("upstream.#.name", `["left","r\"]<b>","in","mqtt://plant/temp"]`)
		answer := c.Call("lineage", `{"record_name":"in","mermaid":true}`).Is("downstream.#.name", `["left","r\"]<b>","end","uplink"]`)
		const want = `flowchart LR
n0["in"]
n1(["link mqtt://plant/temp"])
n1 --> n0
n2["left"]
n0 --> n2
n3["r#34;#93;#60;b#62;"]
n0 --> n3
n4["end"]
n2 --> n4
n3 --> n4
n5(["link uplink"])
n4 --> n5
`
		if got := answer.Get("mermaid").Str; got != want {
			t.Errorf("the diagram is\n%s", got)
		}
		instance.Close()
		c.Call("lineage", `{"record_name":"in"}`).Has("@this", "unreachable")
	})
}

func TestLineageDrawsMarkupAndControlsAsText(t *testing.T) {
	t.Parallel()
	_, c := simulate(t, sim.Config{Records: []sim.Record{{Key: "_a_"}, derived("b\x1b", "_a_")}})
	c.Call("lineage", `{"record_name":"_a_","mermaid":true}`).Has("mermaid", `["#95;a_"]`, `["b#92;u{1b}"]`)
}
