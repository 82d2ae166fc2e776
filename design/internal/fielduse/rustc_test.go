//go:build aimdb

package fielduse

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// The first lines of the cases are held to the compiler here, so that the other test needs none.
func TestRustcRefusesWhatTheCasesSay(t *testing.T) {
	for _, c := range changes {
		// Each case is a module on one line, so that an error's line tells its case.
		source := testdata(t, "prelude.rs")
		firstLine := strings.Count(source, "\n") + 1
		for i, code := range cases(t) {
			_, code, _ = strings.Cut(code, "\n")
			source += fmt.Sprintf("mod case%d { use super::*; %s }\n", i, strings.ReplaceAll(code, "\n", " "))
		}
		for name, fields := range c.records() {
			source += "#[derive(Clone)] pub struct " + name + " {"
			for _, field := range fields {
				source += field.Name + ": " + field.Type + ","
			}
			source += "}\n"
		}
		rustc := exec.Command("rustc", "-", "--edition=2021", "--crate-type=lib", "--emit=metadata", "--error-format=short", "--out-dir", t.TempDir())
		rustc.Stdin = strings.NewReader(source)
		errors, _ := rustc.CombinedOutput() // it fails after every change but the first
		for i, code := range cases(t) {
			refused, _ := verdicts(code)
			if isRefused := strings.Contains(string(errors), fmt.Sprintf("<anon>:%d:", firstLine+i)); isRefused != slices.Contains(refused, c.name) {
				t.Errorf("after the change %s, rustc refuses case %d: %t\n%s", c.name, i, isRefused, code)
			}
		}
	}
}
