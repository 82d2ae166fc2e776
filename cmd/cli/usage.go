package cli

import "strings"

const usageHead = `aimpipe reads, diagnoses and designs AimDB systems, over MCP or from a shell.

Usage:
  aimpipe [flags]                     serve MCP on stdio, or with --http on a port
  aimpipe run [flags] FILE|-          run a list of steps, in JSON or TOML
  aimpipe call [flags] OP [k=v ...]   run one op; k=v is text, k:=v is JSON
  aimpipe config HOST [flags]         print the settings for claude-desktop, claude-code, vscode or cursor

Examples:
  aimpipe call --demo describe
  aimpipe call --demo diagnose
  aimpipe call --demo watch record_name=sensor.temp seconds=1
  aimpipe call --demo --allow-writes set_record record_name=app.settings merge=true 'value:={"alpha":true}'
  echo '{"runbook":"trend"}' | aimpipe run --demo --set record_name=sensor.temp --set seconds=1 -
  aimpipe config claude-desktop --connect /tmp/aimdb.sock

Flags:
`

const usageTail = `
An ENDPOINT is a socket's path, unix://PATH, tcp://HOST:PORT or serial://DEVICE?baud=N.
$AIMDB_TOKEN is the AimX 1.0 token of the default instance.
run and call exit with 0 if all went well, 1 if a step failed, and 2 if nothing ran.
`

func usage() string {
	const width = 100
	const switchValue = "[=true|false]"
	flags := new(settings).declare().FlagUsagesWrapped(width)
	return usageHead + strings.ReplaceAll(flags, switchValue, strings.Repeat(" ", len(switchValue))) + usageTail
}
