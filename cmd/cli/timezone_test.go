package cli

import (
	"strconv"
	"testing"

	"aimpipe/internal/rig"
)

func TestTheZoneIsTheStepsThenTheFlagsThenTheFleets(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		member := "[[instances]]\nname = 'gw1'\nendpoint = '" + hourly(t, strconv.Itoa) + "'\n"
		fleet := rig.WriteFile(t, "fleet.toml", "timezone = 'America/New_York'\n"+member)
		run := func(args ...string) outcome {
			return runInMemory(t, "", append([]string{"--fleet", fleet, "--connect", "gw1"}, args...)...)
		}
		run("call", "history", "a", "during=yesterday", "timed=true").mustBe(t, 0, `"values":\[\{"at":"1999-12-30T00:00:00.000-05:00"`)
		run("call", "--timezone", "asia/tokyo", "history", "a", "during=yesterday", "timed=true").mustBe(t, 0, `"values":\[\{"at":"1999-12-31T00:00:00.000\+09:00"`)
		run("call", "--timezone", "Asia/Tokyo", "get_record", "a", "at=yesterday 22:00", "tz=Europe/Berlin").mustBe(t, 0, `is from 1999-12-31T22:00:00.000\+01:00`)
		run("call", "watch", "a", "seconds=1", "timed=true", "tz=Asia/Kolkata").mustBe(t, 0, `"at":"2000-01-01T05:30:0[.\d]+\+05:30"`)
		run("tail", "a", "--seconds", "1", "--format", "csv").mustBe(t, 0, `\n1999-12-31T19:00:0[.\d]+-05:00,gw1,a,`)

		run("call", "--timezone", "Berlin", "get_record", "a").mustBe(t, 2, `did you mean Europe/Berlin`)
		fleet = rig.WriteFile(t, "fleet.toml", "# The plant.\ntimezone = 'Europe/Berln'\n"+member)
		run("call", "get_record", "a").mustBe(t, 2, `fleet.toml.*2(?s:.*)did you mean Europe/Berlin`)
	})
}
