package cli

import (
	"fmt"
	"strings"
)

const usageHead = `aimpipe reads, diagnoses and designs AimDB systems, over MCP or from a shell.

Usage:
`

const usageExamples = `
Examples:
  aimpipe call --demo describe
  aimpipe call --demo diagnose
  aimpipe call --demo watch sensor.temp seconds=1
  aimpipe call --demo --allow-writes set_record record_name=app.settings merge=true 'value:={"alpha":true}'
  aimpipe run --demo trend --set record_name=sensor.temp --set seconds=1
  aimpipe check --demo --fleet demo --tag new --format json
  aimpipe tail --connect /tmp/aimdb.sock 'sensor.*' --where 'celsius > 21'
  aimpipe record --connect /tmp/aimdb.sock --to recordings --keep 500MB
  aimpipe monitor --demo --seconds 3
  aimpipe config claude-desktop --connect /tmp/aimdb.sock

Flags:
`

const usageTail = `
An ENDPOINT is a socket's path, unix://PATH, tcp://HOST:PORT, ws://HOST:PORT/ws (or wss://), or
serial://DEVICE?baud=N. file://PATH is a recording.
$AIMDB_TOKEN is the WebSocket or AimX 1.0 token of the default instance, and goes to no other.
aimpipe call OP --help lists an op's params.
run and call exit with 0 if all went well, 1 if a step failed or is partial, and 2 if nothing ran.
check exits with 0 (ok), 1 (warning), 2 (critical) or 3 (unknown).
`

func usage() string {
	const width = 100
	const switchValue = "[=true|false]"
	flags := new(settings).declare().FlagUsagesWrapped(width)
	var synopses strings.Builder
	for _, c := range commands() {
		fmt.Fprintf(&synopses, "  %-44s %s\n", c.synopsis(), c.summary)
	}
	return usageHead + synopses.String() + usageExamples + strings.ReplaceAll(flags, switchValue, strings.Repeat(" ", len(switchValue))) + usageTail
}
