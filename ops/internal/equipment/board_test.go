package equipment_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

const roomy = 256 << 10

func TestTheDemoBoardNeedsNoSetting(t *testing.T) {
	each(t, func(t *testing.T, kind rig.Kind) {
		board := kind.Board(t, rig.BoardOptions{})
		c := connect(t, board.Endpoint)
		before := board.View()
		answer := c.Steps("mutate", `[
			{"op":"get_record","params":{"record_name":"setting"},"show":true},
			{"op":"set_record","params":{"record_name":"setting","value":{"n":5}},"show":true},
			{"op":"watch","params":{"record_name":"ring.quick","seconds":25,"count":5}}]`).OK().
			Is("steps.0.result.n", "0").Is("steps.1.result.changed.0.to", "5").Is("steps.2.result.lost", "0").Has("steps.2.note", "held a reader slot")
		wantCounting(t, answer.Get("steps.2.result.values.#.n"), 5)
		get(c, "unset").Is("error.code", `"no_value"`).Has("error.message", "no value yet")
		get(c, "latest.full").Is("error", "")
		do(c, "snapshot", "").Is("result.setting.n", "5").Has("note", "jobs (mailbox)", "ring.full", "no free reader slot")
		do(c, "get_instance_info", "").Is("result.record_count", "8")
		wantUnharmed(t, before, board.Settled())
	})
}

func TestABoardThatDiesOfAListingIsNotSentItAgain(t *testing.T) {
	each(t, func(t *testing.T, kind rig.Kind) {
		board := kind.Board(t, rig.BoardOptions{})
		c := opstest.Connect(t, ops.Config{Connect: board.Endpoint + "&heap=unlimited", Timeout: 3 * time.Second, AllowWrites: true})
		do(c, "list_records", "").Has("error.message", "probably run out of memory").Has("error.hint", "reset the board", "heap=")
		get(c, "counter").Is("error.code", `"timeout"`).Has("error.hint", "reset")
		board.Reset()
		do(c, "list_records", "").Is("result.#", "8").Is(`result.#(record_key=="jobs").buffer_type`, `"mailbox"`).Has("note", "fell silent")
		if board.View().Panicked {
			t.Error("it has panicked again")
		}
	})
}

func TestARoomyBoardIsListedOnceItsHeapIsGiven(t *testing.T) {
	each(t, func(t *testing.T, kind rig.Kind) {
		board := kind.Board(t, rig.BoardOptions{Heap: roomy, Records: 12, Counters: true})
		c := connect(t, board.Endpoint)
		do(c, "list_records", "").Is("result.#", "12").Is("result.0.name", "").Has("note", "heap=")
		c.Catalog.Close() // it holds the port
		do(connect(t, board.Endpoint+"&heap=unlimited"), "list_records", "").Is("result.#", "12").Has("result.0.name", "::")
	})
}

func TestWhatDoesNotFitTheHeapIsNamed(t *testing.T) {
	each(t, func(t *testing.T, kind rig.Kind) {
		c := connect(t, kind.Board(t, rig.BoardOptions{}).Endpoint)
		do(c, "list_records", "").Is(`result.#(record_key=="setting").[buffer_type,writable,origin]`, `["single_latest",true,"passive"]`).
			Is("result.0.produced_count", "").Is("partial", "true").Has("note", "counters and timings are missing", "10 KiB")
		do(c, "diagnose", "").Is("result.status", `"unknown"`).Has("result.unchecked.0", "heap")
		do(c, "get_buffer_metrics", "").Is("error.code", `"limit"`)
		do(c, "lineage", `"record_name":"ring.quick"`).Is("result.downstream.#.name", `["tap[0]"]`).Is("partial", "true")
		do(c, "query_schema", `"record_name":"counter"`).Is("result.schema.required", `["n"]`).Is("result.metadata.type_id", "")

		crowded := kind.Board(t, rig.BoardOptions{Records: 16})
		c = connect(t, fmt.Sprint(crowded.Endpoint, "&heap=", crowded.FreeHeap, "&latest=counter&rings=ring.*"))
		do(c, "list_records", "").Is("result.#", "16").Is(`result.#(record_key=="jobs").buffer_type`, `"unknown"`)
		watch(c, "jobs", 1).Is("error.code", `"limit"`).Has("error.message", "mailbox").Has("error.hint", "latest=")
		get(c, "setting").Is("error.code", `"limit"`)
		get(c, "counter").Is("error", "")
		wantCounting(t, watch(c, "ring.quick", 3).Get("result.values.#.n"), 3)
		do(c, "set_record", `"record_name":"setting","value":{"n":4}`).Is("result.value.n", "4")
		get(c, "setting").Is("result.n", "4") // the write has shown that it has a value
	})
}

func TestACallerCannotSayWhatABufferIs(t *testing.T) {
	each(t, func(t *testing.T, kind rig.Kind) {
		board := kind.Board(t, rig.BoardOptions{Records: 16})
		params := `"record_name":"jobs","seconds":1,"endpoint":"` + board.Endpoint + `&heap=4KiB&rings=jobs"`
		do(opstest.Connect(t, ops.Config{AllowEndpoints: []string{"*"}, AllowWrites: true}), "watch", "%s", params).Has("@dig:code", "not_allowed")
		do(connect(t, board.Endpoint+"&heap=4KiB"), "watch", "%s", params).Is("error.code", `"limit"`)
	})
}

// A refusal names heap=, and a model may try that by itself.
func TestACallerCannotSayThatABoardHasMoreHeap(t *testing.T) {
	each(t, func(t *testing.T, kind rig.Kind) {
		board := kind.Board(t, rig.BoardOptions{})
		c := connect(t, board.Endpoint)
		for _, heap := range []string{"unlimited", "64KiB"} {
			do(c, "list_records", `"endpoint":%q`, board.Endpoint+"&heap="+heap).Has("@dig:code", "not_allowed").Has("@dig:hint", "--connect")
		}
		do(c, "list_records", `"endpoint":%q`, board.Endpoint+"&heap=10KiB").Is("result.#", "8")
		if board.View().Panicked {
			t.Error("it has panicked")
		}
	})
}

func TestADeadSubscriptionIsNotTakenForAQuietRecord(t *testing.T) {
	each(t, func(t *testing.T, kind rig.Kind) {
		c := connect(t, kind.Board(t, rig.BoardOptions{}).Endpoint)
		full := do(c, "watch", `"record_name":"ring.full","seconds":0.5`)
		if kind.Wire() == "4.0" {
			full.Is("error.code", `"limit"`).Has("error.message", "no free reader slot")
		} else {
			full.Is("result.lost", "null").Has("note", "could not tell")
		}
		watch(c, "latest.full", 3).Is("result.count", "3").Is("result.lost", "null").Has("note", "no free reader slot", "polled")
		do(c, "watch", `"record_name":"unset","seconds":0.2`).Has("note", "produced nothing")

		counted := kind.Board(t, rig.BoardOptions{Heap: roomy, Counters: true})
		watch(connect(t, counted.Endpoint+"&heap=200KiB"), "ring.full", 1).Is("error.code", `"limit"`).Has("error.message", "no free reader slot")
	})
}

// A renewal that is held up for half a second meets the next value, and misses it. The cable runs in
// this process, so the test does not run beside the others, some of which keep every processor busy.
func TestASlowRingWithOneSlotSurvivesRenewals(t *testing.T) {
	rig.EachInMemory(t, func(t *testing.T, kind rig.Kind) {
		c := connect(t, kind.Board(t, rig.BoardOptions{}).Endpoint)
		wantCounting(t, watch(c, "ring.slow", 4).Get("result.values.#.n"), 4)
	})
}

func TestASlotIsFreeOnceTheOpHasEnded(t *testing.T) {
	each(t, func(t *testing.T, kind rig.Kind) {
		board := kind.Board(t, rig.BoardOptions{Heap: roomy, Records: 10})
		c := connect(t, board.Endpoint+"&heap=200KiB")
		get(c, "ring.late").Is("error", "")
		watch(c, "ring.late", 2).Is("result.count", "2")
		do(c, "get_instance_info", "") // its answer shows that the board has read all before it
		board.StartLateTap()
		if tap := board.View().Records["ring.late"]; tap.Ended {
			t.Errorf("the tap found no slot: %+v", tap)
		}
	})
}

func TestACrowdOfRequestsFitsTheReceiveBuffer(t *testing.T) {
	each(t, func(t *testing.T, kind rig.Kind) {
		board := kind.Board(t, rig.BoardOptions{Heap: roomy})
		c := connect(t, board.Endpoint+"&heap=200KiB")
		gets := strings.Repeat(`{"op":"get_record","params":{"record_name":"counter"}},`, 10)
		for range 2 {
			c.Steps("inspect", `[`+gets+`{"op":"list_records"},`+strings.TrimSuffix(gets, ",")+`]`).OK()
		}
		if lost := board.View().BytesLost; lost > 0 {
			t.Errorf("%d bytes found the buffer full", lost)
		}
	})
}

func TestABoardsRingHasItsStatedSize(t *testing.T) {
	each(t, func(t *testing.T, kind rig.Kind) {
		board := kind.Board(t, rig.BoardOptions{Heap: roomy, Records: 9, Counters: true})
		board.Await("the ring of 10 overflows", func(v rig.View) bool { return v.Records["ring.ten"].Missed > 0 })
		do(connect(t, board.Endpoint+"&heap=200KiB"), "diagnose", `"record_key":"ring.ten","seconds":0.3`).
			Is("result.findings.0.kind", `"slow_consumer"`)
	})
}
