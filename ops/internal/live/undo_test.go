package live_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
	"aimpipe/pipeline"
)

// fleet is three instances of one kind, and a client that may write to them.
type fleet struct {
	*opstest.Client
	endpoints []string
	audit     string
}

func onEveryFleet(t *testing.T, test func(*testing.T, fleet)) {
	t.Parallel()
	for _, peer := range aimxtest.Peers() {
		if peer.Transport != "unix" {
			continue
		}
		t.Run(peer.Name, func(t *testing.T) {
			t.Parallel()
			peer.Run(t, func(t *testing.T) {
				f := fleet{audit: filepath.Join(t.TempDir(), "audit")}
				for range 3 {
					f.endpoints = append(f.endpoints, peer.Start(t, aimxtest.Options{}).Endpoint)
				}
				f.Client = opstest.Connect(t, ops.Config{AllowWrites: true, AuditFile: f.audit})
				test(t, f)
			})
		})
	}
}

// rollout sets each instance's log level, and then runs the steps that follow.
func (f fleet) rollout(steps string) string {
	return fmt.Sprintf(`{"rollback":true,"steps":[{"each":[{"name":"north","endpoint":%q},{"name":"east","endpoint":%q},{"name":"south","endpoint":%q}],"steps":[
		{"op":"set_record","endpoint":"$item.endpoint","record_name":"app.settings","merge":true,"value":{"log_level":"debug"}},%s]}]}`,
		f.endpoints[0], f.endpoints[1], f.endpoints[2], steps)
}

func (f fleet) settings() opstest.Answer {
	each, _ := json.Marshal(f.endpoints)
	return f.Steps("inspect", `[{"op":"get_record","each":`+string(each)+`,"endpoint":"$item","record_name":"app.settings"}]`).OK()
}

const levels = "steps.0.result.#.result.log_level"

func TestARolloutWhoseThirdCheckFailsLeavesAllAsTheyWere(t *testing.T) {
	onEveryFleet(t, func(t *testing.T, f fleet) {
		const check = `{"op":"wait","seconds":0.01},{"op":"get_record","endpoint":"$item.endpoint","record_name":"app.settings"},
			{"op":"assert","expr":"$prev.log_level == 'debug' && $prev.max_connections == 100"}`
		limit := func(n int) {
			f.Call("set_record", fmt.Sprintf(`{"endpoint":%q,"record_name":"app.settings","merge":true,"value":{"max_connections":%d}}`, f.endpoints[2], n)).OK()
		}
		limit(7)
		before := f.settings()
		f.Call("mutate", f.rollout(check)).Is("[ok,failed]", "[false,[1]]").Is("steps.0.errors.#.[label,code]", `[["south","assertion"]]`).
			Is("rolled_back.#.endpoint", fmt.Sprintf("[%q,%q,%q]", f.endpoints[2], f.endpoints[1], f.endpoints[0])).
			Is("rolled_back.#.outcome", `["restored","restored","restored"]`).Is("rolled_back.0.record_key", `"app.settings"`)
		f.settings().Is("steps", before.Get("steps").Raw)
		if lines, _ := os.ReadFile(f.audit); gjson.GetBytes(lines, "..#(change.rollback==true)#.outcome").Raw != `["applied","applied","applied"]` {
			t.Errorf("the audit file is %s", lines)
		}

		limit(100)
		f.Call("mutate", f.rollout(check)).OK().Is("rolled_back", "")
		f.settings().Is(levels, `["debug","debug","debug"]`)
	})
}

func TestARolloutThatIsCancelledLeavesAllAsTheyWere(t *testing.T) {
	onEveryFleet(t, func(t *testing.T, f fleet) {
		rollout := f.rollout(`{"op":"wait","seconds":30,"if":"$item.name == 'east'"},{"op":"get_instance_info","endpoint":"$item.endpoint"}`)
		halfWay := func() bool { return f.settings().Get(levels).Raw == `["debug","debug","info"]` }

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		answered := make(chan pipeline.Answer)
		go func() { answered <- f.Catalog.Run(ctx, pipeline.Request{Arguments: []byte(rollout)}) }()
		rig.Eventually(t, "two are written", halfWay)
		cancel()
		answer := <-answered
		if got := gjson.Get(answer.Text, "[steps.0.errors.0.code,rolled_back.#.outcome]").Raw; got != `["cancelled",["restored","restored"]]` {
			t.Errorf("the answer is %s", answer.Text)
		}
		f.settings().Is(levels, `["info","info","info"]`)

		// Over MCP a cancelled call has no answer.
		go func() {
			_, _ = f.GetTransport().SendRequest(t.Context(), transport.JSONRPCRequest{JSONRPC: "2.0", ID: mcp.NewRequestId("rollout"), Method: "tools/call",
				Params: mcp.CallToolParams{Name: "mutate", Arguments: json.RawMessage(rollout)}})
		}()
		rig.Eventually(t, "two are written again", halfWay)
		notice := mcp.Notification{Method: "notifications/cancelled", Params: mcp.NotificationParams{AdditionalFields: map[string]any{"requestId": "rollout"}}}
		if err := f.GetTransport().SendNotification(t.Context(), mcp.JSONRPCNotification{JSONRPC: "2.0", Notification: notice}); err != nil {
			t.Fatal(err)
		}
		rig.Eventually(t, "all are put back", func() bool { return f.settings().Get(levels).Raw == `["info","info","info"]` })
	})
}

const (
	toDebug = `{"op":"set_record","record_name":"app.settings","merge":true,"value":{"log_level":"debug"}}`
	fail    = `{"op":"assert","expr":"false"}`
)

func withRollback(steps ...string) string {
	return `{"rollback":true,"steps":[` + strings.Join(steps, ",") + `]}`
}

func setStep(key, value string) string { return `{"op":"set_record","params":` + set(key, value) + `}` }

func TestRollbackOfOneInstance(t *testing.T) {
	onEveryPeer(t, aimxtest.Options{Extra: 1}, func(t *testing.T, c *opstest.Client, _ *aimxtest.Server) {
		before := c.Call("get_record", named("data.f32")).Raw
		c.Call("mutate", withRollback(setStep("data.f32", "0.1"), setStep("data.f32", "0.7"), setStep("data.any", "18446744073709551615"), fail)).
			Is("rolled_back.#.outcome", `["restored","restored","restored"]`)
		c.Call("get_record", named("data.f32")).Is("@this", before)
		c.Call("get_record", named("data.any")).Is("@this", "null")

		// A write that reads back differently is a failure, and was applied.
		c.Call("mutate", withRollback(setStep("app.settings", `{"log_level":"x","max_connections":1,"alpha":true,"other":1}`))).
			Is("steps.0.error.code", `"conflict"`).Is("rolled_back.#.outcome", `["restored"]`)
		c.Call("mutate", withRollback(setStep("app.settings", "1"))).Is("rolled_back", "[]")

		c.Call("mutate", withRollback(toDebug, setStep("cmd.parked", `{"n":1,"op":"go"}`))).
			Is("steps.1.error.[code,applied]", `["not_allowed","no"]`).Has("steps.1.error.message", "mailbox").Is("rolled_back", "[]")
		c.Call("mutate", withRollback(toDebug, `"reset_buffer_metrics"`)).Is("error.code", `"not_allowed"`)
		c.Call("mutate", withRollback(`{"op":"drain_record","record_name":"cmd.parked","take":true}`)).Is("error.code", `"not_allowed"`)
		c.Call("get_record", named("app.settings")).Is("[log_level,note]", `["info","initial"]`)
	})
}

func oneRecord(t *testing.T) string {
	return aimxtest.Sim(t, sim.Config{Records: []sim.Record{{Key: "r", Writable: true, Initial: json.RawMessage("1")}, {Key: "empty", Writable: true}}}).Endpoint()
}

func TestRollbackLeavesWhatAnotherHasWrittenSince(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		endpoint := oneRecord(t)
		c, other := pinned(t, endpoint), pinned(t, endpoint)
		answered := make(chan opstest.Answer)
		go func() {
			answered <- c.Call("mutate", withRollback(setStep("r", "2"), `{"op":"watch","record_name":"r","seconds":30,"until":"value == 3"}`, fail))
		}()
		rig.Eventually(t, "the write", func() bool { return other.Call("get_record", named("r")).Raw == "2" })
		other.Call("set_record", set("r", "3")).OK()
		(<-answered).Is("rolled_back.#.[outcome,before]", `[["changed_since",1]]`).Has("note", "1 of 1 writes were not put back")
		c.Call("get_record", named("r")).Is("@this", "3")
	})
}

func TestRollbackTellsAnotherFloatFromAnotherSpelling(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		endpoint := oneRecord(t)
		c, other := pinned(t, endpoint), pinned(t, endpoint)
		answered := make(chan opstest.Answer)
		go func() {
			answered <- c.Call("mutate", withRollback(setStep("r", "1234567.89"), `{"op":"watch","record_name":"r","seconds":30,"until":"value == 1234567.875"}`, fail))
		}()
		rig.Eventually(t, "the write", func() bool { return other.Call("get_record", named("r")).Raw == "1234567.89" })
		other.Call("set_record", set("r", "1234567.875")).OK() // the same in 32 bits
		(<-answered).Is("rolled_back.#.outcome", `["changed_since"]`)
	})
}

func TestRollbackKnowsANarrowedFloatWhoseReplyWasLost(t *testing.T) {
	t.Parallel()
	endpoint := aimxtest.Peers()[0].Start(t, aimxtest.Options{Extra: 1}).Endpoint
	var seen atomic.Int64
	cut := relay(t, endpoint, func(reply string) bool { return !strings.Contains(reply, ":0.123456") || seen.Add(1) > 1 })
	pinned(t, cut).Call("mutate", withRollback(setStep("data.f32", "0.123456789"))).
		Is("steps.0.error.applied", `"unknown"`).Is("rolled_back.#.outcome", `["restored"]`)
}

func TestRollbackNeedsTheOldValue(t *testing.T) {
	t.Parallel()
	c := pinned(t, oneRecord(t))
	c.Call("mutate", withRollback(setStep("empty", "1"))).Has("steps.0.error.message", "no value yet")
	c.Call("get_record", named("empty")).Is("code", `"no_value"`)
}

func TestRollbackAfterALostReply(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name          string
		lost          int64 // how many replies with the new value
		outcome, left string
	}{
		{"of the write", 1, `["restored"]`, "1"},
		{"and of every read", 99, `["failed"]`, "2468"},
	} {
		t.Run(c.name, func(t *testing.T) {
			endpoint := oneRecord(t)
			var seen atomic.Int64
			cut := relay(t, endpoint, func(reply string) bool { return !strings.Contains(reply, ":2468") || seen.Add(1) > c.lost })
			pinned(t, cut).Call("mutate", withRollback(setStep("r", "2468"))).
				Is("steps.0.error.applied", `"unknown"`).Is("rolled_back.#.outcome", c.outcome)
			pinned(t, endpoint).Call("get_record", named("r")).Is("@this", c.left)
		})
	}
}

func TestADryRunSendsNothing(t *testing.T) {
	onEveryPeer(t, aimxtest.Options{}, func(t *testing.T, c *opstest.Client, _ *aimxtest.Server) {
		dry := func(steps ...string) opstest.Answer {
			return c.Call("mutate", `{"dry_run":true,"steps":[`+strings.Join(steps, ",")+`]}`)
		}
		c.Call("set_record", set("cmd.parked", `{"n":1,"op":"go"}`)).OK()
		dry(toDebug, toDebug, setStep("cmd.parked", `{"n":2,"op":"stop"}`), `"reset_buffer_metrics"`, `{"op":"drain_record","record_name":"cmd.parked","take":true}`).OK().
			Is("steps.#.dry_run", "[true,true,true,true,true]").Is("steps.0.result.status", `"not_sent"`).
			Is("steps.#.result.changed", `[[{"path":"log_level","from":"info","to":"debug"}],[]]`)
		dry(setStep("app.settings", `{"log_level":1}`)).Has("steps.0.error.message", "log_level must be text", "alpha is missing")
		dry(`{"op":"set_record","params":`+replacing("app.settings", `{"log_level":1}`)+`}`).Has("steps.0.note", "log_level must be text", "alpha is missing")
		dry(setStep("sensor.temp", "1")).Is("steps.0.error.[code,applied]", `["denied","no"]`)
		c.Call("get_record", named("app.settings")).Is("log_level", `"info"`)
		c.Call("get_record", named("cmd.parked")).Is("n", "1")
	})
}

func TestAnInstanceThatTimedOutIsNotWaitedForAgain(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		healthy := oneRecord(t)
		var greetings atomic.Int64
		hung := relay(t, healthy, func(string) bool {
			greetings.Add(1)
			<-t.Context().Done()
			return false
		})
		c := opstest.Connect(t, ops.Config{Connect: healthy, AllowWrites: true, Timeout: 2 * time.Second})
		get := `{"op":"get_record","record_name":"r","endpoint":"` + hung + `"},`
		c.Call("mutate", `{"continueOnError":true,"steps":[`+strings.Repeat(get, 10)+`{"op":"set_record","record_name":"r","value":2,"endpoint":"`+hung+`"},
		{"op":"watch","record_name":"r","seconds":0.1,"until":"value == 9"},{"op":"get_record","record_name":"r"}]}`).
			Is("steps.10.error.[code,applied]", `["timeout","no"]`).Has("steps.9.error.message", "not asked again").
			Is("steps.11.error.code", `"timeout"`).Is("steps.12.result", "1")
		if n := greetings.Load(); n > 1 {
			t.Errorf("the hung instance was dialled %d times", n)
		}
	})
}
