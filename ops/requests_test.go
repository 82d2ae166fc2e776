package ops_test

import (
	"strings"
	"testing"

	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

// A request is an everyday question, the steps that answer it from the listing alone, and a part of the answer's last result.
// The steps are scripted, not a model's.
var requests = []struct{ question, tool, steps, says string }{
	{"mean flow for each of the last five minutes", "inspect", `{"op":"stats","params":{"record_name":"pump.flow","since":"5m","field":"lpm","every":"1m"}}`, `"mean":3`},
	{"mean flow over the last hour", "inspect", `{"op":"stats","params":{"record_name":"pump.flow","since":"1h","field":"lpm"}}`, `"mean":31.`},
	{"how often was the motor above 65, and for how long", "inspect", `{"op":"episodes","params":{"record_name":"pump.motor","since":"1h","when":"celsius>65"}}`, `"seconds":27`},
	{"do flow and current move together", "inspect", `{"op":"correlate","params":{"record_name":"pump.*","since":"30m"}}`, `"lag":10,`},
	{"did anything go wrong lately, and what came first", "inspect", `{"op":"anomalies","params":{"record_name":"pump.*","since":"15m"}}`, "lpm fell from 32 to 21"},
	{"show me the pump's last half hour", "inspect", `{"op":"plot","params":{"record_name":"pump.*","since":"30m"}}`, `"field":"amps"`},
	{"what was the flow ten minutes ago", "inspect", `{"op":"get_record","params":{"record_name":"pump.flow","at":"10m"}}`, `"lpm":2`},
	{"how many litres in the last hour", "inspect", `{"op":"stats","params":{"record_name":"pump.flow","since":"1h","field":"litres","counter":true}}`, `"increase":186`},
	{"which states was the motor in", "inspect", `{"op":"stats","params":{"record_name":"pump.motor","since":"1h","field":"state"}}`, `"straining":300`},
	{"the current in each state", "inspect", `{"op":"stats","params":{"record_name":"pump.motor","since":"1h","field":"amps","by":"state"}}`, `"mean":5.`},
	{"the hottest minute of the last hour", "inspect", `{"op":"stats","params":{"record_name":"pump.motor","since":"1h","field":"celsius","every":"1m"},"sort":"-mean","top":1}`, `"mean":71.`},
	{"when did it last strain", "inspect", `{"op":"episodes","params":{"record_name":"pump.motor","since":"1h","when":"state=='straining'"}}`, `"seconds":300`},
	{"is the temperature rising", "inspect", `{"op":"stats","params":{"record_name":"sensor.temp","since":"20s","field":"celsius"}}`, `"trend":`},
	{"which record is the busiest", "inspect", `{"op":"list_records","params":{"seconds":1},"sort":"-per_second","top":1,"select":"record_key,per_second"}`, "fast.ticks"},
	{"what changed in the last ten minutes", "inspect", `{"op":"snapshot","id":"a","params":{"record_key":"pump","at":"10m"}},{"op":"snapshot","params":{"record_key":"pump"}},` +
		`{"op":"diff","params":{"a":"$a","b":"$prev"}}`, `"from":"straining"`},

	{"is it healthy", "inspect", `{"op":"diagnose"}`, "slow_worker"},
	{"why does work.jobs lag", "inspect", `{"op":"diagnose","params":{"record_key":"work.jobs"}}`, "slow_consumer"},
	{"which records are there", "inspect", `{"op":"list_records","select":"record_key"}`, "pump.motor"},
	{"what is the log level", "inspect", `{"op":"get_record","params":{"record_name":"app.settings"}}`, `"info"`},
	{"which records drop values", "inspect", `{"op":"list_records","where":"dropped_count>0","select":"record_key,dropped_count"}`, "work.jobs"},
	{"what can be written", "inspect", `{"op":"list_records","where":"writable","select":"record_key"}`, "cmd.inbox"},
	{"where does sensor.temp_f come from", "inspect", `{"op":"lineage","params":{"record_name":"sensor.temp_f"}}`, "temp_source"},
	{"which fields has sys.status", "inspect", `{"op":"query_schema","params":{"record_name":"sys.status"}}`, "uptime_s"},
	{"which version runs", "inspect", `{"op":"get_instance_info"}`, "3.0"},
	{"how many values were dropped in all", "inspect", `{"op":"list_records"},{"op":"eval","params":{"expr":"{dropped:sum($prev.#.dropped_count)}"}}`, "dropped"},
	{"what are the pump's values now", "inspect", `{"op":"snapshot","params":{"record_key":"pump"}}`, `"running"`},
	{"set the log level to debug", "mutate", `{"op":"set_record","params":{"record_name":"app.settings","value":{"log_level":"debug"},"merge":true}}`, `"to":"debug"`},
	{"allow 200 connections if it is under that", "mutate", `{"op":"get_record","params":{"record_name":"app.settings"}},` +
		`{"op":"set_record","if":"$prev.max_connections<200","params":{"record_name":"app.settings","value":{"max_connections":200},"merge":true}}`, `"to":200`},
	{"does it match the design", "inspect", `{"op":"validate_against_instance"}`, "in_sync"},
	{"why is Command a mailbox", "inspect", `{"op":"search_memory","params":{"query":"Command mailbox"}}`, "results"},
}

func TestThirtyRequestsTakeOneCallEachAnd6500Tokens(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		const picture = 473
		c := opstest.Connect(t, ops.Config{Demo: true, AllowWrites: true})
		listed, asked, answered := tokens(t, listing(c)), 0, picture
		for _, r := range requests {
			answer := c.Steps(r.tool, "["+r.steps+"]").OK()
			if result := answer.Get("steps.@reverse.0.result").Raw; !strings.Contains(result, r.says) {
				t.Errorf("%s: the answer lacks %s: %s", r.question, r.says, answer.Raw)
			}
			asked += tokens(t, `{"name":"`+r.tool+`","arguments":{"steps":[`+r.steps+`]}}`)
			answered += tokens(t, answer.Raw)
		}
		t.Logf("%d requests: %d tokens of listing, %d of calls, %d of answers", len(requests), listed, asked, answered)
		if total := listed + asked + answered; total > 6500 {
			t.Errorf("they take %d tokens", total)
		}
	})
}
