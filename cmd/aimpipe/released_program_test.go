//go:build unix

package main

import (
	"os/exec"
	"strings"
	"testing"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
)

func TestAProgramWrittenAgainstAReleaseKeepsWorking(t *testing.T) {
	t.Parallel()
	program := build(t, "cmd/aimpipe/"+corpusDir+"/program")
	live := aimxtest.Sim(t, sim.Config{Records: []sim.Record{{Key: "limit", Writable: true, Initial: []byte("100")}}}).Endpoint()
	recorded := "file://" + corpusDir + "/stored/recordings/gw1"
	const putAndFail = `[{"op":"put","record_name":"limit","value":5},{"op":"assert","expr":"false"}]`
	for _, c := range []struct{ endpoint, args, says string }{
		{live, "call record_size key=limit times=2", `"result":6`},
		{live, "call record_size limit times=10", `"code":"invalid"`},
		{recorded, "call record_size app.settings", `"ok":true`},
		{live, "call put limit value:=7", `"code":"not_allowed"`},
		{live, "call --allow-writes --dry-run put limit value:=7", `"dry_run":true`},
		{live, "call get_record limit", `"result":100`},
		{live, "run --allow-writes --rollback -", `"outcome":"forgotten"`},
		{live, "call get_record limit", `"result":5`},
	} {
		args := append(strings.Fields(c.args), "--connect", c.endpoint, "--discover-dir", t.TempDir())
		got := finish(t, exec.Command(program, args...), putAndFail)
		if !strings.Contains(got.stdout, c.says) {
			t.Errorf("%s gives %+v, want %s", c.args, got, c.says)
		}
	}
}
