package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"aimpipe/aimx/aimxtest"
	"aimpipe/internal/rig"
)

const root = "../.."

// binDir holds the programs that the tests build.
var binDir string

func TestMain(m *testing.M) {
	rig.Overlap(4)
	// The settings of whoever runs the tests must not lead them to a real instance.
	for _, name := range []string{"AIMDB_CONNECT", "AIMDB_SOCKET", "AIMDB_TOKEN", "AIMDB_WORKSPACE", "AIMPIPE_HTTP_TOKEN", "RUST_LOG", "NO_COLOR"} {
		os.Unsetenv(name)
	}
	var err error
	if binDir, err = os.MkdirTemp("", "aimpipe-test"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

var builds sync.Map

// build compiles a main package once, and returns the program's path.
func build(t testing.TB, dir string) string {
	t.Helper()
	once, _ := builds.LoadOrStore(dir, sync.OnceValues(func() (string, error) {
		path := filepath.Join(binDir, filepath.Base(dir))
		command := exec.Command("go", "build", "-buildvcs=false", "-o", path, "./"+dir)
		command.Dir, command.Env = root, append(os.Environ(), "CGO_ENABLED=0")
		if out, err := command.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%w\n%s", err, out)
		}
		return path, nil
	}))
	path, err := once.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func binary(t testing.TB) string { return build(t, "cmd/aimpipe") }

// command prepares the binary in an empty folder, which is also the only one that it searches.
func command(t testing.TB, args ...string) *exec.Cmd {
	dir := t.TempDir()
	c := exec.CommandContext(t.Context(), binary(t), append([]string{"--discover-dir", dir}, args...)...)
	c.Dir = dir
	return c
}

type outcome struct {
	code           int
	stdout, stderr string
}

func finish(t testing.TB, c *exec.Cmd, stdin string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	c.Stdin, c.Stdout, c.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := c.Run(); c.ProcessState == nil {
		t.Fatal(err)
	}
	return outcome{c.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// mcpClient is mcp-go's client, talking to a program on its stdio.
type mcpClient struct {
	*client.Client
	t *testing.T
}

func connect(t *testing.T, program string, env []string, args ...string) mcpClient {
	t.Helper()
	c, err := client.NewStdioMCPClient(program, env, args...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	if _, err := c.Initialize(t.Context(), mcp.InitializeRequest{}); err != nil {
		t.Fatal(err)
	}
	return mcpClient{c, t}
}

// call ends the test unless the tool succeeds.
func (c mcpClient) call(tool, arguments string) gjson.Result {
	c.t.Helper()
	result, err := c.CallTool(c.t.Context(), mcp.CallToolRequest{Params: mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)}})
	if err != nil || result.IsError || len(result.Content) != 1 {
		c.t.Fatalf("%s %s gives %+v (%v)", tool, arguments, result, err)
	}
	return gjson.Parse(mcp.GetTextFromContent(result.Content[0]))
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// serveHTTP starts a prepared server on a free port, and returns its address without a path.
func serveHTTP(t *testing.T, c *exec.Cmd) string {
	c.Args = append(c.Args, "--http", "127.0.0.1:0")
	log, err := c.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := c.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Wait() }) // the test's context has killed it
	line, _ := bufio.NewReader(log).ReadString('\n')
	_, address, found := strings.Cut(strings.TrimSpace(line), " at ")
	if !found {
		t.Fatalf("the server says %q", line)
	}
	return strings.TrimSuffix(address, "/mcp")
}

// hungInstance accepts connections, as the system does for a stopped process, and never answers.
func hungInstance(t testing.TB) string {
	path := filepath.Join(aimxtest.Dir(t), "hung.sock")
	listener, err := net.Listen("unix", path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return "unix://" + path
}

func (got outcome) mustBe(t *testing.T, code int, pattern string) {
	t.Helper()
	if got.code != code || !regexp.MustCompile(pattern).MatchString(got.stdout+got.stderr) {
		t.Errorf("exit %d with\n%.2000s%.1000s\nwant exit %d and %s", got.code, got.stdout, got.stderr, code, pattern)
	}
}
