//go:build unix

package main

import (
	"archive/zip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// dropExecuteBits leaves an unpacked bundle as some hosts do.
func dropExecuteBits(t *testing.T, dir string) {
	t.Helper()
	programs, err := filepath.Glob(filepath.Join(dir, entryPoint+"*"))
	check(t, err)
	if len(programs) < 2 {
		t.Fatalf("the bundle holds %v, not a launcher and a binary", programs)
	}
	for _, path := range programs {
		check(t, os.Chmod(path, 0o644))
	}
}

func TestLauncherPicksTheMachinesBinary(t *testing.T) {
	scratch := t.TempDir()
	binaries := map[string]string{}
	for name := range targets {
		binaries[name] = filepath.Join(scratch, name)
		check(t, os.WriteFile(binaries[name], []byte("#!/bin/sh\nprintf '[%s]' "+name+` "$@"`), 0o644))
	}
	check(t, os.WriteFile(filepath.Join(scratch, "uname"), []byte("#!/bin/sh\necho \"$MACHINE\""), 0o755))
	bundle, dir := filepath.Join(scratch, "aimpipe.mcpb"), filepath.Join(scratch, "Application Support")
	check(t, pack(bundle, newManifest("1.0.0", nil), binaries))
	archive, err := zip.OpenReader(bundle)
	check(t, err)
	defer archive.Close()
	check(t, os.CopyFS(dir, archive))

	for machine, want := range map[string]string{
		"Darwin arm64":  "[darwin][a b][]",
		"Darwin x86_64": "[darwin][a b][]",
		"Linux x86_64":  "[linux-amd64][a b][]",
		"Linux aarch64": "[linux-arm64][a b][]",
		"Linux armv6l":  "[linux-arm][a b][]",
		"Linux armv7l":  "[linux-arm][a b][]",
		"Linux riscv64": "no program for Linux riscv64",
	} {
		dropExecuteBits(t, dir)
		launch := exec.Command("/bin/sh", filepath.Join(dir, entryPoint), "a b", "")
		launch.Env = []string{"PATH=" + scratch, "MACHINE=" + machine}
		got, err := launch.CombinedOutput()
		if !strings.Contains(string(got), want) || (err != nil) != strings.HasPrefix(want, "no program") {
			t.Errorf("%s: got %q and error %v, want %q", machine, got, err, want)
		}
	}
}

func TestBadArgumentsWriteNothing(t *testing.T) {
	output := filepath.Join(t.TempDir(), "aimpipe.mcpb")
	missing := filepath.Join(t.TempDir(), "missing")
	for _, c := range []struct{ version, binary, want string }{
		{"", "windows=" + missing, "--version"},
		{"1.0.0", "plan9=" + missing, "the targets are darwin, linux-amd64"},
		{"1.0.0", "windows", "is not TARGET=BINARY"},
		{"1.0.0", "windows=" + missing, "give " + nativeTarget() + "=BINARY"},
		{"1.0.0", nativeTarget() + "=" + missing, "listing the tools of " + missing},
	} {
		if err := run(c.version, output, []string{c.binary}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q %q: got %v, want %q", c.version, c.binary, err, c.want)
		}
		if _, err := os.Stat(output); err == nil {
			t.Fatalf("%q %q left a bundle", c.version, c.binary)
		}
	}
}
