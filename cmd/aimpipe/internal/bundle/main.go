// Bundle packs built aimpipe binaries as an MCPB bundle for Claude Desktop. GoReleaser runs it:
//
//	bundle --version VERSION --output FILE TARGET=BINARY...
//
// One of the binaries must run on this machine, since the manifest's tools are taken from it.
package main

import (
	"archive/zip"
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/spf13/pflag"
)

//go:embed launch.sh
var launcher []byte

// entryPoint is the launcher's place. Hosts add .exe to it on Windows, which names the binary itself.
const entryPoint = "server/aimpipe"

// target is a kind of machine that the bundle can hold a binary for.
type target struct {
	platform string // as Node.js names it
	suffix   string // follows entryPoint in the binary's name; launch.sh looks for these
}

var targets = map[string]target{
	"darwin":      {"darwin", "-darwin"},
	"linux-amd64": {"linux", "-linux-amd64"},
	"linux-arm64": {"linux", "-linux-arm64"},
	"linux-arm":   {"linux", "-linux-arm"},
	"windows":     {"win32", ".exe"},
}

func nativeTarget() string {
	if runtime.GOOS == "linux" {
		return "linux-" + runtime.GOARCH
	}
	return runtime.GOOS
}

func main() {
	version := pflag.String("version", "", "the release's semantic `VERSION`")
	output := pflag.String("output", "", "the `FILE` to write")
	pflag.Parse()
	if err := run(*version, *output, pflag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "bundle:", err)
		os.Exit(1)
	}
}

func run(version, output string, args []string) error {
	if version == "" || output == "" {
		return errors.New("give both --version and --output")
	}
	binaries := map[string]string{}
	for _, arg := range args {
		name, path, _ := strings.Cut(arg, "=")
		if _, known := targets[name]; !known || path == "" {
			return fmt.Errorf("%q is not TARGET=BINARY; the targets are %s", arg, strings.Join(slices.Sorted(maps.Keys(targets)), ", "))
		}
		binaries[name] = path
	}
	native, found := binaries[nativeTarget()]
	if !found {
		return fmt.Errorf("give %s=BINARY: the tools are listed by running it", nativeTarget())
	}
	tools, err := listTools(native)
	if err != nil {
		return fmt.Errorf("listing the tools of %s: %w", native, err)
	}
	return pack(output, newManifest(version, tools), binaries)
}

// listTools asks for every tool that the bundle's settings can turn on. The demo keeps real instances out of it.
func listTools(binary string) ([]tool, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	session, err := client.NewStdioMCPClientWithOptions(binary, nil, []string{"--demo", "--allow-writes"}, transport.WithCommandStderrWriter(os.Stderr))
	if err != nil {
		return nil, err
	}
	defer session.Close()
	if _, err := session.Initialize(ctx, mcp.InitializeRequest{}); err != nil {
		return nil, err
	}
	return toolsOf(ctx, session)
}

func toolsOf(ctx context.Context, session *client.Client) ([]tool, error) {
	listed, err := session.ListTools(ctx, mcp.ListToolsRequest{})
	if err != nil {
		return nil, err
	}
	var tools []tool
	for _, t := range listed.Tools {
		tools = append(tools, tool{t.Name, t.Description})
	}
	return tools, nil
}

// pack writes the zip file. The keys of binaries are those of targets, and its values are paths.
func pack(output string, m manifest, binaries map[string]string) error {
	files := map[string][]byte{entryPoint: launcher}
	platforms := map[string]bool{}
	for name, path := range binaries {
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		files[entryPoint+targets[name].suffix] = data
		platforms[targets[name].platform] = true
	}
	m.Compatibility.Platforms = slices.Sorted(maps.Keys(platforms))
	text, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	files["manifest.json"] = text

	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Now()}
		header.SetMode(0o644)
		if strings.HasPrefix(name, entryPoint) {
			header.SetMode(0o755)
		}
		w, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := w.Write(files[name]); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return os.WriteFile(output, packed.Bytes(), 0o644)
}
