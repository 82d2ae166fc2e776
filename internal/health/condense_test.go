package health_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"aimpipe/internal/health"
)

func TestANightIsCondensedByItsLengthAndKeepsItsFault(t *testing.T) {
	for _, members := range []int{20, 100} {
		fault := health.TimelineEvent{At: health.TimeOf(start), Kind: health.KindFault, Instance: "gw7", RecordKey: "temp", Message: "it is warm"}
		events := []health.TimelineEvent{fault}
		for i := range members {
			events = append(events, health.TimelineEvent{At: health.TimeOf(at(float64(i))), Kind: health.KindAnomaly, Instance: fmt.Sprint("gw", i),
				RecordKey: "temp", Finding: []string{"shift", "spike"}[i%2], Message: strings.Repeat("rose ", 30)})
		}
		rows := health.Condense(events, 4000)
		text, _ := json.Marshal(rows)
		isSummary := func(e health.TimelineEvent) bool {
			return e.Count == members && e.RecordKey == "temp" && e.Finding == ""
		}
		if len(text) > 4000 || rows[0].Message != fault.Message || !slices.ContainsFunc(rows, isSummary) {
			t.Errorf("the night of %d members is %s", members, text)
		}
	}
}

func TestNoMoreIsSummedUpThanMustBe(t *testing.T) {
	var events []health.TimelineEvent
	for i := range 43 {
		key := "door"
		if i%20 == 0 {
			key = "setpoint"
		}
		events = append(events, health.TimelineEvent{At: health.TimeOf(at(float64(i))), Kind: health.KindChanged, RecordKey: key, Message: "it changed"})
	}
	var rows []string
	for _, row := range health.Condense(events, 1000) {
		rows = append(rows, fmt.Sprint(row.RecordKey, " ", row.Count))
	}
	if want := []string{"setpoint 0", "door 40", "setpoint 0", "setpoint 0"}; !slices.Equal(rows, want) {
		t.Errorf("the rows are %q, want %q", rows, want)
	}
}
