package search

import "testing"

func TestRankToleratesCaseWordFormsAndNames(t *testing.T) {
	texts := []string{"The CO2Level record is buffered in a ring.", "Sensors publish over MQTT.", "max_connections was lowered"}
	for query, best := range map[string]int{"buffering": 0, "co2 level": 0, "co2level": 0, "SENSOR mqtt": 1, "MaxConnections": 2, "connection": 2} {
		if matches := Rank(query, texts); len(matches) != 1 || matches[0].Index != best {
			t.Errorf("%q matches %v, want only text %d", query, matches, best)
		}
	}
}
