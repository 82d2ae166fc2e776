package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"aimpipe/internal/fault"
)

var configCommand = command{
	name: "config", arguments: "HOST", summary: "set up claude-desktop, claude-code, vscode or cursor",
	flags: []string{"record", "keep"}, run: process.config,
}

// host is how one MCP host wants its servers declared.
type host struct {
	member    string
	transport string
	// workspace is the host's variable for the project's folder, if it has one.
	workspace string
	file      string
}

var hosts = map[string]host{
	"claude-desktop": {member: "mcpServers", file: "claude_desktop_config.json (Settings, Developer, Edit Config), then restart Claude Desktop"},
	"claude-code":    {member: "mcpServers", transport: "stdio", file: ".mcp.json in your project"},
	"vscode":         {member: "servers", transport: "stdio", workspace: "${workspaceFolder}", file: ".vscode/mcp.json in your project"},
	"cursor":         {member: "mcpServers", workspace: "${workspaceFolder}", file: ".cursor/mcp.json in your project"},
}

type serverEntry struct {
	Type    string   `json:"type,omitempty"`
	Command string   `json:"command"`
	Args    []string `json:"args"`
}

// config spells every path out, since a host has another PATH, environment and working directory than a shell.
func (p process) config(s *settings) int {
	name := strings.Join(s.args, " ")
	h, known := hosts[name]
	if !known {
		return p.fail(exitInvalid, usageError("config needs the name of one host").
			WithHint("%s", fault.Suggest(name, slices.Sorted(maps.Keys(hosts)), "hosts")))
	}
	catalog, err := p.openCatalog(s) // wrong settings are easier to mend here than in the host's log
	if err != nil {
		return p.fail(exitInvalid, err)
	}
	catalog.Close()
	command, err := os.Executable()
	if err != nil {
		return p.fail(exitFailed, err)
	}
	if s.Workspace == "" && !s.Demo && !s.Public {
		s.Workspace = h.workspace
		if _, err := os.Stat(".aimdb"); err == nil && h.workspace == "" {
			s.Workspace, _ = os.Getwd() // it has just been read
		}
	}
	encoder := json.NewEncoder(p.stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(map[string]map[string]serverEntry{h.member: {"aimpipe": {h.transport, command, s.serverArgs()}}}); err != nil {
		return p.fail(exitFailed, err)
	}
	fmt.Fprintf(p.stderr, "Add this to %s.\n", h.file)
	if s.Token != "" {
		fmt.Fprintln(p.stderr, `The token is left out: add "env": {"AIMDB_TOKEN": "..."} beside "args".`)
	}
	if strings.Contains(filepath.Dir(command), "go-build") {
		fmt.Fprintln(p.stderr, "This program is a temporary build of go run: use go install ./cmd/aimpipe, then run aimpipe config.")
	}
	return exitOK
}

// serverArgs returns the flags that differ from their defaults, whether a flag or the environment set them.
func (s *settings) serverArgs() []string {
	args := []string{}
	s.flags.VisitAll(func(f *pflag.Flag) {
		if f.Value.String() == f.DefValue || f.Hidden || f.Name == "json" {
			return
		}
		list, isList := f.Value.(pflag.SliceValue)
		switch {
		case isList:
			for _, value := range list.GetSlice() {
				args = append(args, "--"+f.Name, value)
			}
		case f.NoOptDefVal != "":
			args = append(args, "--"+f.Name)
		default:
			args = append(args, "--"+f.Name, f.Value.String())
		}
	})
	return args
}
