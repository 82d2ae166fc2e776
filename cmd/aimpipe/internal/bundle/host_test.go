//go:build aimdb && unix

package main

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"aimpipe/aimx/aimxtest"
)

const moduleRoot = "../../../.."

// output runs a program in a folder of the repository.
func output(t *testing.T, dir, program string, args ...string) []byte {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stderr = filepath.Join(moduleRoot, dir), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return out
}

// node runs where npm ci has installed the mcpb package.
func node(t *testing.T, args ...string) []byte {
	t.Helper()
	return output(t, ".ci/node", "node", args...)
}

// installation is an unpacked bundle.
type installation struct {
	dir string
	manifest
}

// install unpacks and validates a release's bundle, named by $AIMPIPE_BUNDLE, or else one for this machine alone.
func install(t *testing.T) installation {
	bundle := os.Getenv("AIMPIPE_BUNDLE")
	if bundle == "" {
		binary := filepath.Join(t.TempDir(), "aimpipe")
		output(t, ".", "go", "build", "-ldflags", "-s -X main.version=1.2.3", "-o", binary, "./cmd/aimpipe")
		bundle = binary + ".mcpb"
		check(t, run("1.2.3", bundle, []string{nativeTarget() + "=" + binary}))
	}
	const mcpb = "node_modules/.bin/mcpb"
	in := installation{dir: filepath.Join(t.TempDir(), "Claude Extensions", "it's aimpipe")}
	node(t, mcpb, "unpack", bundle, in.dir)
	node(t, mcpb, "validate", filepath.Join(in.dir, "manifest.json"))
	text, err := os.ReadFile(filepath.Join(in.dir, "manifest.json"))
	check(t, err)
	check(t, json.Unmarshal(text, &in.manifest))
	return in
}

// values are the settings as a user has filled them in.
type values struct {
	Endpoint    *string `json:"endpoint,omitempty"`
	Workspace   *string `json:"workspace,omitempty"`
	AllowWrites *bool   `json:"allow_writes,omitempty"`
	Token       *string `json:"token,omitempty"`
}

// resolve fills in the manifest's command with the code that the mcpb package offers to hosts.
func (in installation) resolve(t *testing.T, platform string, v values) (c command) {
	script, err := os.ReadFile("testdata/host.mjs")
	check(t, err)
	filled, err := json.Marshal(v)
	check(t, err)
	check(t, json.Unmarshal(node(t, "--input-type=module", "--eval", string(script), in.dir, platform, string(filled)), &c))
	return c
}

// start runs the command as Claude Desktop does, in / and with none of a shell's environment.
func (in installation) start(t *testing.T, v values, discoverDir string) (*client.Client, []tool) {
	dropExecuteBits(t, in.dir)
	c := in.resolve(t, runtime.GOOS, v)
	spawn := func(ctx context.Context, program string, _, args []string) (*exec.Cmd, error) {
		cmd := exec.CommandContext(ctx, program, args...)
		cmd.Dir, cmd.Env = "/", []string{"PATH="}
		for name, value := range c.Env {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
		return cmd, nil
	}
	session, err := client.NewStdioMCPClientWithOptions(c.Command, nil, append(c.Args, "--discover-dir", discoverDir),
		transport.WithCommandFunc(spawn), transport.WithCommandStderrWriter(os.Stderr))
	check(t, err)
	t.Cleanup(func() { session.Close() })
	hello, err := session.Initialize(t.Context(), mcp.InitializeRequest{})
	check(t, err)
	if hello.ServerInfo.Version != in.Version {
		t.Errorf("the server is version %q and the manifest %q", hello.ServerInfo.Version, in.Version)
	}
	tools, err := toolsOf(t.Context(), session)
	check(t, err)
	return session, tools
}

// call runs a step list that must succeed, with want in its answer.
func call(t *testing.T, session *client.Client, name, steps, want string) {
	t.Helper()
	result, err := session.CallTool(t.Context(), mcp.CallToolRequest{
		Params: mcp.CallToolParams{Name: name, Arguments: json.RawMessage(`{"steps":` + steps + `}`)}})
	check(t, err)
	if answer := mcp.GetTextFromContent(result.Content[0]); result.IsError || !strings.Contains(answer, want) {
		t.Errorf("%s answered %s\nwant %s in it", name, answer, want)
	}
}

// realPeer starts AimDB on a unix socket, with the wire version that has tokens.
func realPeer(t *testing.T, options aimxtest.Options) *aimxtest.Server {
	peers := aimxtest.Peers()
	return peers[slices.IndexFunc(peers, func(p aimxtest.Peer) bool { return p.Real && p.Wire == "1.0" })].Start(t, options)
}

func TestBundle(t *testing.T) {
	in := install(t)

	t.Run("settings filled", func(t *testing.T) {
		const token = "a secret"
		instance, workspace := realPeer(t, aimxtest.Options{Token: token}), filepath.Join(t.TempDir(), "my project")
		runbooks := filepath.Join(workspace, ".aimdb", "runbooks")
		check(t, os.MkdirAll(runbooks, 0o755))
		check(t, os.WriteFile(filepath.Join(runbooks, "morning-round.json"), []byte(`{"steps":[{"op":"list_records"}]}`), 0o644))
		session, tools := in.start(t, values{&instance.Endpoint, &workspace, new(true), new(token)}, t.TempDir())
		if len(tools) != 3 || !slices.Equal(tools, in.Tools) {
			t.Errorf("the server lists %v\nand the manifest %v", tools, in.Tools)
		}
		call(t, session, "mutate", `[
			{"op":"set_record","params":{"record_name":"app.settings","value":{"max_connections":321},"merge":true}},
			{"op":"get_record","params":{"record_name":"app.settings"}},
			{"op":"eval","params":{"expr":"$prev.max_connections * 1000"}}]`, "321000")
		call(t, session, "inspect", `[{"op":"describe"}]`, "morning-round")
	})

	for name, v := range map[string]values{"settings unfilled": {}, "settings cleared": {new(""), new(""), new(false), new("")}} {
		t.Run(name, func(t *testing.T) {
			socket := strings.TrimPrefix(realPeer(t, aimxtest.Options{}).Endpoint, "unix://")
			session, tools := in.start(t, v, filepath.Dir(socket))
			if slices.ContainsFunc(tools, func(t tool) bool { return t.Name == "mutate" }) {
				t.Error("mutate is offered, though writes were not allowed")
			}
			call(t, session, "inspect", `[
				{"op":"discover_instances"},
				{"op":"get_record","params":{"record_name":"app.settings"}}]`, "max_connections")
		})
	}

	t.Run("windows starts its binary with the same settings", func(t *testing.T) {
		v := values{new("tcp://127.0.0.1:1"), new(`C:\my project`), new(true), new("a secret")}
		windows, unix := in.resolve(t, "win32", v), in.resolve(t, runtime.GOOS, v)
		if windows.Command != in.dir+"/server/aimpipe.exe" || !slices.Equal(windows.Args, unix.Args[1:]) || windows.Env["AIMDB_TOKEN"] != *v.Token {
			t.Errorf("Windows runs %s %q with %v", windows.Command, windows.Args, windows.Env)
		}
		if _, err := os.Stat(windows.Command); (err == nil) != slices.Contains(in.Compatibility.Platforms, "win32") {
			t.Errorf("the platforms are %v, but looking for the binary gave %v", in.Compatibility.Platforms, err)
		}
	})
}
