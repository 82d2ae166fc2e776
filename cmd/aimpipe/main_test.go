package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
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

	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/pipeline/mcpserve"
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

// build compiles a main package once, and returns the program's path. A benchmark measures a static
// program, as a release is. A test does not, since every package would have to be compiled again without cgo.
func build(t testing.TB, dir string) string {
	t.Helper()
	folder, env := "tested", os.Environ()
	if _, isBenchmark := t.(*testing.B); isBenchmark {
		folder, env = "static", append(env, "CGO_ENABLED=0")
	}
	path := filepath.Join(binDir, folder, filepath.Base(dir))
	once, _ := builds.LoadOrStore(path, sync.OnceValue(func() error {
		command := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./"+dir)
		command.Dir, command.Env = root, env
		if out, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, out)
		}
		return nil
	}))
	if err := once.(func() error)(); err != nil {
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

// serveDemo serves the demo inside the test, for one that runs on the fake clock of rig.InMemory.
func serveDemo(t *testing.T) (requests io.Writer, replies *bufio.Reader) {
	catalog, err := ops.Open(ops.Config{Demo: true, AllowWrites: true, Dial: rig.Dialer(t), Listen: rig.Listener(t)})
	if err != nil {
		t.Fatal(err)
	}
	stdin, requests := io.Pipe()
	answers, stdout := io.Pipe()
	var serving sync.WaitGroup
	serving.Go(func() {
		defer catalog.Close()
		// A failure shows in the replies.
		_ = mcpserve.New(catalog.Registry, mcpserve.Options{Name: "aimpipe"}).ServeStdio(t.Context(), stdin, stdout)
	})
	t.Cleanup(serving.Wait)
	return requests, bufio.NewReader(answers)
}

func (got outcome) mustBe(t *testing.T, code int, pattern string) {
	t.Helper()
	if got.code != code || !regexp.MustCompile(pattern).MatchString(got.stdout+got.stderr) {
		t.Errorf("exit %d with\n%.2000s%.1000s\nwant exit %d and %s", got.code, got.stdout, got.stderr, code, pattern)
	}
}
