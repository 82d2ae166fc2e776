package cli

import (
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestSettings(t *testing.T) {
	t.Setenv("HOME", "/home/user")
	for _, c := range []struct {
		args, env          string
		connect, workspace string
		level              slog.Level
	}{
		{"--connect /a --socket /b", "AIMDB_CONNECT=/c", "/a", "", slog.LevelWarn},
		{"--socket /b", "AIMDB_CONNECT=/c AIMDB_WORKSPACE=/w", "/b", "/w", slog.LevelWarn},
		{"--workspace /v", "AIMDB_CONNECT=/c AIMDB_SOCKET=/d AIMDB_WORKSPACE=/w", "/c", "/v", slog.LevelWarn},
		{"", "AIMDB_SOCKET=/d RUST_LOG=warn,aimdb_mcp=debug", "/d", "", slog.LevelDebug},
		{"--demo --log-level error", "AIMDB_CONNECT=/c RUST_LOG=trace", "", "", slog.LevelError},
		{"--connect unix://~/a.sock --workspace ~", "RUST_LOG=nonsense", "unix:///home/user/a.sock", "/home/user", slog.LevelWarn},
		{"--connect ${user_config.endpoint} --allow-writes=${x} --workspace=", "AIMDB_SOCKET=~/d AIMDB_WORKSPACE=${workspaceFolder}/w", "/home/user/d", "", slog.LevelWarn},
	} {
		env := map[string]string{}
		for _, pair := range strings.Fields(c.env) {
			name, value, _ := strings.Cut(pair, "=")
			env[name] = value
		}
		s, err := parseSettings(strings.Fields(c.args), func(name string) string { return env[name] })
		if err != nil || s.Connect != c.connect || s.Workspace != c.workspace || s.logLevel != c.level || s.AllowWrites {
			t.Errorf("%s with %s gives %+v (%v)", c.args, c.env, s, err)
		}
	}
}

func TestExampleHostSettingsParse(t *testing.T) {
	for _, name := range []string{"claude_desktop_config.json", "vscode-mcp.json"} {
		text, err := os.ReadFile("../../examples/hosts/" + name)
		if err != nil {
			t.Fatal(err)
		}
		var args []string
		for arg := range gjson.GetBytes(text, "*.aimpipe.args").Values() {
			args = append(args, arg.Str)
		}
		if s, err := parseSettings(args, func(string) string { return "" }); err != nil || s.Connect == "" {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAnUnfilledTokenDoesNotLeaveTheServerOpen(t *testing.T) {
	env := map[string]string{"AIMPIPE_HTTP_TOKEN": "${input:token}"}
	_, err := parseSettings([]string{"--http", "127.0.0.1:0"}, func(name string) string { return env[name] })
	if err == nil || !strings.Contains(err.Error(), "AIMPIPE_HTTP_TOKEN") {
		t.Errorf("the settings give %v", err)
	}
}

func TestTheSecretOfAnEndpointIsShownNowhere(t *testing.T) {
	for _, endpoint := range []string{"ws://127.0.0.1:1/ws?token=hush", "ws://user:hush@127.0.0.1:1/ws", "ws://127.0.0.1:1/ws?token=hush&site=${site}"} {
		for _, args := range []string{"check --connect URL", "check URL", "run URL", "call get_record a --connect URL --connect none.sock", "call describe --allow-endpoint URL",
			"URL", "call URL", "call list_records URL", "call get_record a URL", "call get_record a endpoint=URL", "-connect=URL", "check --fleet URL", "--http URL"} {
			got := runProgram(t, "", strings.Fields(strings.Replace(args, "URL", endpoint, 1))...)
			if strings.Contains(got.stdout+got.stderr, "hush") {
				t.Errorf("%s with %s gives %.500v", args, endpoint, got)
			}
		}
	}
}

func TestASecretIsNotShownWhereAnEndpointIsTakenForAFile(t *testing.T) {
	for _, name := range []string{"127.0.0.1:1/ws?token=hush", "user:hush@127.0.0.1:1/ws", "https://127.0.0.1:1/ws?token=hush"} {
		if got := runProgram(t, "", "run", name); got.code != 2 || strings.Contains(got.stdout+got.stderr, "hush") {
			t.Errorf("run %s gave %+v", name, got)
		}
	}
}

func TestAWebhookInTheWrongPlaceIsNotShown(t *testing.T) {
	const url = "http://127.0.0.1:1/hooks/hush"
	for _, args := range [][]string{{"--notify", url, url}, {"-notify=" + url}, {"--notify-command", "curl -d @- " + url}} {
		got := runProgram(t, "", append([]string{"monitor", "--demo", "--seconds", "1"}, args...)...)
		if got.code != 2 || !strings.Contains(got.stderr, "its own --notify") || strings.Contains(got.stdout+got.stderr, "hush") {
			t.Errorf("%q gave %+v", args, got)
		}
	}
}
