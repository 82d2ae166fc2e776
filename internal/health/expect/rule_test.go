package expect_test

import (
	"os"
	"path/filepath"
	"testing"

	"aimpipe/internal/health/expect"
)

func TestOnlyAValueThatBreaksACriticalHoldsMayNotBeWritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "expect.toml")
	const text = `expect = [
		{record = "app.*", holds = "max <= 200", for = "1m"},
		{record = "app.settings", holds = "max <= 100", severity = "warning"},
		{record = "other", holds = "misspelt > 0"},
		{record = ["pump.state", "pump.flow"], holds = "!running || lpm > 1"},
		{record = ["left", "right"], holds = "value < 5"}]`
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	source, err := expect.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	rules, _ := source.Rules("")
	for _, c := range []struct {
		key, value string
		isRefused  bool
	}{
		{"app.settings", `{"max":5000}`, true},
		{"app.settings", `{"max":null}`, true},
		{"app.settings", `{"max":"5000"}`, true},
		{"app.settings", `{"max":150}`, false},
		{"unnamed", `{"max":5000}`, false},
		{"other", `{"level":0}`, false},
		{"pump.state", `{"running":true}`, false},
		{"right", `7`, true},
		{"right", `4`, false},
	} {
		if err := rules.CheckWrite(t.Context(), c.key, []byte(c.value)); (err != nil) != c.isRefused {
			t.Errorf("%s = %s gives %v", c.key, c.value, err)
		}
	}
}
