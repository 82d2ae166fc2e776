// Aimpipe is an MCP server and a command line for AimDB. Run it with --help for its flags.
package main

import (
	"os"

	"aimpipe/cmd/cli"
)

// version is set by the release build.
var version string

func main() {
	os.Exit(cli.Program{Version: version}.Run(os.Args[1:]))
}
