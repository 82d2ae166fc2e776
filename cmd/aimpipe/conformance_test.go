//go:build aimdb

package main

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// conformanceScenarios are those of the MCP conformance suite that apply. Left out:
//   - logging-set-level, completion-complete, resources-subscribe and resources-unsubscribe, which
//     need capabilities that aimpipe does not declare;
//   - all others, which need the tools, resources and prompts of the suite's own sample server.
var conformanceScenarios = []string{"server-initialize", "ping", "tools-list", "resources-list", "prompts-list",
	"server-sse-multiple-streams", "dns-rebinding-protection"}

// outsideCheckers runs the MCP project's own programs, which `npm ci` installs in .ci/node.
type outsideCheckers struct {
	packages string
	binary   string
}

func TestOutsideCheckers(t *testing.T) {
	if out, err := exec.Command("node", "--eval", `console.log(process.version); process.exit(+(parseInt(process.versions.node) < 22))`).Output(); err != nil {
		t.Fatalf("the MCP checkers need Node 22 or later on PATH, and found %q: %v", strings.TrimSpace(string(out)), err)
	}
	c := outsideCheckers{packages: filepath.Join("..", "..", ".ci", "node", "node_modules", "@modelcontextprotocol"),
		binary: filepath.Join(t.TempDir(), "aimpipe")}
	for _, name := range []string{"conformance", "inspector"} {
		if _, err := os.Stat(filepath.Join(c.packages, name)); err != nil {
			t.Fatalf("%v; run `npm ci` in .ci/node", err)
		}
	}
	if out, err := exec.Command("go", "build", "-o", c.binary, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	t.Run("conformance", c.conformance)
	t.Run("inspector", c.inspector)
}

func (outsideCheckers) flags(t *testing.T, more ...string) []string {
	return append([]string{"--demo", "--discover-dir", t.TempDir(), "--workspace", t.TempDir()}, more...)
}

// node runs a checker away from the user's home and keychain, and returns its stdout and its stderr.
func (c outsideCheckers) node(t *testing.T, script string, args ...string) (string, string, error) {
	var stderr strings.Builder
	node := exec.CommandContext(t.Context(), "node", append([]string{filepath.Join(c.packages, script)}, args...)...)
	node.Env, node.Stderr = append(os.Environ(), "HOME="+t.TempDir(), "NO_COLOR=1", "MCP_INSPECTOR_SECRET_STORE=memory"), &stderr
	stdout, err := node.Output()
	return string(stdout), stderr.String(), err
}

// serveHTTP starts the binary on a free port, and returns its URL.
func (c outsideCheckers) serveHTTP(t *testing.T) string {
	server := exec.CommandContext(t.Context(), c.binary, c.flags(t, "--http", "127.0.0.1:0")...)
	server.Env = append(os.Environ(), "AIMPIPE_HTTP_TOKEN=")
	server.Cancel = func() error { return server.Process.Signal(os.Interrupt) }
	stderr, err := server.StderrPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		rest, _ := io.ReadAll(stderr)
		if err := server.Wait(); !server.ProcessState.Success() {
			t.Errorf("the server ended with %v\n%s", err, rest)
		}
	})
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if url := regexp.MustCompile(`http://127\.0\.0\.1:\d+/mcp`).FindString(lines.Text()); url != "" {
			return url
		}
		t.Log(lines.Text())
	}
	t.Fatal("the server did not give its address")
	return ""
}

func (c outsideCheckers) conformance(t *testing.T) {
	url := c.serveHTTP(t)
	run := func(t *testing.T, scenario string) (string, error) {
		stdout, stderr, err := c.node(t, "conformance/dist/index.js", "server", "--url", url, "--scenario", scenario)
		return stdout + stderr, err
	}
	for _, scenario := range conformanceScenarios {
		t.Run(scenario, func(t *testing.T) {
			t.Parallel()
			if out, err := run(t, scenario); err != nil || !regexp.MustCompile(`Passed: [1-9]\d*/\d+, 0 failed, 0 warnings`).MatchString(out) {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
	t.Run("a scenario that does not apply fails", func(t *testing.T) {
		t.Parallel()
		if out, err := run(t, "logging-set-level"); err == nil || !strings.Contains(out, "-32601") {
			t.Errorf("%v\n%s", err, out)
		}
	})
}

func (c outsideCheckers) inspector(t *testing.T) {
	const chain = `{"steps":[{"op":"list_records","where":"record_key == 'app.settings'"},` +
		`{"op":"get_record","params":{"record_name":"$prev.0.record_key"}}]}`
	listing, calling := []string{"--method", "tools/list", "--strict"}, []string{"--method", "tools/call", "--tool-name", "inspect", "--tool-args-json", chain}
	for name, check := range map[string]struct {
		tools, era string
		args       []string
		path       string // must find something in what the inspector prints
	}{
		"composite tools":     {"composite", "legacy", listing, `tools.#(name=="mutate")`},
		"strict tools":        {"strict", "modern", listing, `tools.#(name=="design")`},
		"classic tools":       {"classic", "legacy", listing, `tools.#(name=="set_record")`},
		"steps":               {"composite", "legacy", calling, `content.0.text.@fromstr.steps.1.result.log_level`},
		"steps, no handshake": {"composite", "modern", calling, `content.0.text.@fromstr.steps.1.result.log_level`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			type server struct {
				Command string   `json:"command"`
				Args    []string `json:"args"`
			}
			config := filepath.Join(t.TempDir(), "mcp.json")
			text, _ := json.Marshal(server{c.binary, c.flags(t, "--allow-writes", "--tools", check.tools)})
			if err := os.WriteFile(config, []byte(`{"mcpServers":{"aimpipe":`+string(text)+`}}`), 0o600); err != nil {
				t.Fatal(err)
			}
			stdout, stderr, err := c.node(t, "inspector/clients/launcher/build/index.js",
				append([]string{"--cli", "--config", config, "--server", "aimpipe", "--protocol-era", check.era}, check.args...)...)
			if err != nil || !gjson.Get(stdout, check.path).Exists() {
				t.Errorf("%v; looked for %s in\n%s\n%s", err, check.path, stdout, stderr)
			}
		})
	}
}
