package sim_test

import (
	"encoding/json"
	"testing"
	"time"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
)

// No server of AimX 4.0 can be run, so these tests hold the simulator to the frames that AimDB's source shows.

// eachFormOf4 gives test a greeted connection to an instance that has run for 2 s, and a function
// that picks what is expected of its form.
func eachFormOf4(t *testing.T, test func(w *wire, pick func(latest, released string) string)) {
	t.Parallel()
	for name, released := range map[string]bool{"latest": false, "released": true} {
		t.Run(name, func(t *testing.T) {
			rig.InMemory(t, func(t *testing.T) {
				instance := aimxtest.Sim(t, sim.Config{Wire: "4.0", Released: released, Name: "gw", NoPersistence: true, Records: []sim.Record{
					{Key: "level", Writable: true, Initial: json.RawMessage("1")},
					{Key: "ring", Buffer: sim.Ring, Writable: true, Type: "u8", Outbound: []sim.Tap{{URL: "mqtt://cloud/ring"}}},
				}})
				time.Sleep(2 * time.Second)
				w := connect(t, instance.Endpoint())
				w.want(w.call("hello", `{"version":"3.0"}`), `"version_mismatch"`)
				w.want(w.call("hello", `{"version":"4.0"}`).Get("[version,instance_name]"), `["4.0","gw"]`)
				test(w, func(latest, ifReleased string) string {
					if released {
						return ifReleased
					}
					return latest
				})
			})
		})
	}
}

func TestRepliesOf4HaveStamps(t *testing.T) {
	eachFormOf4(t, func(w *wire, pick func(latest, released string) string) {
		w.want(w.call("record.get", on("level")), `{"value":1,"ts":0}`)
		w.want(w.set("level", "2"), `{"status":"success","ts":2000000000,"value":2}`)
		w.want(w.call("record.drain", on("level")).Get("values"), `[{"value":2,"ts":2000000000}]`)
		w.want(w.call("record.get", on("ring")), pick(`"unsupported"`, `"not_found"`))
		w.want(w.set("ring", "3"), `{"status":"success"}`)
		w.want(w.call("record.get", on("ring")), pick(`"unsupported"`, `{"value":3,"ts":2000000000}`))
		w.want(w.call("record.query", "{}"), pick(`"not_found"`, `"internal"`))
		w.want(w.call("instance.info", "{}").Get("[aimdb_version,instance.name,build.format]"), `["3.0.0","gw",1]`)
		w.want(w.call("graph.nodes", "{}").Get("1.[schema,outbound_links]"), `["u8",["mqtt://cloud/ring"]]`)
	})
}

func TestSubscriptionsOf4(t *testing.T) {
	eachFormOf4(t, func(w *wire, pick func(latest, released string) string) {
		w.send(sub(1, "level"))
		w.want(w.event(), pick(`{"t":"snap","seq":1,"last":true,"topic":"level","sub":"1","ts":0,"data":1}`, `{"t":"event","seq":1,"sub":"1","ts":0,"data":1}`))
		w.set("level", "2")
		w.want(w.event(), `{"t":"event","seq":2,"sub":"1","ts":2000000000,"data":2}`)

		// A second hello ends the first subscription.
		w.call("hello", `{"version":"4.0"}`)
		w.send(sub(2, "#"))
		w.want(w.event().Get("[t,data]"), `["snap",2]`)
		time.Sleep(time.Second)
		w.set("level", "3")
		w.want(w.event().Get("[t,sub,data]"), pick(`["event","2",3]`, `["event","2",2]`))
	})
}
