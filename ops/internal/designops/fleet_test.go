package designops_test

import (
	"path/filepath"
	"testing"

	"aimpipe/aimx"
	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/fleet"
	"aimpipe/ops"
)

func endpointAt(t *testing.T, text string) aimx.Endpoint {
	endpoint, err := aimx.ParseEndpoint(text)
	if err != nil {
		t.Fatal(err)
	}
	return endpoint
}

func TestAFleetIsHeldToItsBinaries(t *testing.T) {
	t.Parallel()
	demo := endpointAt(t, aimxtest.Sim(t, sim.Config{}).Endpoint())
	withFleet := func(members ...fleet.Member) project {
		p := open(t, ops.Config{Fleet: fleet.File{Instances: members}, DiscoverDirs: []string{t.TempDir()}})
		p.put(statePath, `meta = { aimdb_version = "0.5.0", created_at = "", last_modified = "" }
records = [
  { name = "Status", buffer = "SingleLatest", key_prefix = "sys.", key_variants = ["status"] },
  { name = "Order", buffer = "Mailbox", key_variants = ["order"] },
]
tasks = [{ name = "report", outputs = [{ record = "Status" }] }, { name = "obey", inputs = [{ record = "Order" }] }]
binaries = [{ name = "station", tasks = ["report"] }, { name = "pump", tasks = ["obey"] }]
`)
		return p
	}
	const problems = `conflicts.#(severity!="info")#.[member,conflict_type]`
	gone := fleet.Member{Name: "mast-2", Endpoint: endpointAt(t, filepath.Join(t.TempDir(), "gone.sock")), Tags: []string{"station"}}
	p := withFleet(fleet.Member{Name: "station", Endpoint: demo}, gone, fleet.Member{Name: "printer", Endpoint: endpointAt(t, filepath.Join(t.TempDir(), "other.sock"))})
	p.Call("validate_against_instance", `{}`).Is("in_sync", "false").Is("members.#.in_sync", "[true,false]").Is("error_count", "1").
		Is(problems, `[["mast-2","unreachable"],["missing_in_fleet"]]`).Has("unchecked", "printer")
	p.Call("validate_against_instance", `{"endpoint":"station"}`).Is("in_sync", "true").Is("binary", `"station"`).Is("members", "")
	p.Call("validate_against_instance", `{"binary":"pump"}`).Has("message", `named after the binary "pump"`)
	p.Call("validate_against_instance", `{"binary":"pum"}`).Has("hint", `did you mean "pump"`)

	// The name decides, though the instance fits the other binary.
	p = withFleet(fleet.Member{Name: "pump", Endpoint: demo})
	p.Call("validate_against_instance", `{"endpoint":"pump"}`).Is("in_sync", "false").Is("binary", `"pump"`)
	p.Call("validate_against_instance", `{"binary":"pump"}`).Is(problems, `[["pump","missing_in_instance"],["pump","missing_in_state"]]`)
}
