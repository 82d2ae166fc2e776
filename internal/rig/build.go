package rig

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// packageDir is where the test began: it may change folder before it starts a rig.
var packageDir, _ = os.Getwd()

var moduleRoot = sync.OnceValues(func() (string, error) {
	list := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "aimpipe")
	list.Dir = packageDir
	found, err := list.Output()
	if err != nil {
		return "", fmt.Errorf("finding the aimpipe module: %w", err)
	}
	return strings.TrimSpace(string(found)), nil
})

var (
	buildApplications = sync.OnceValues(func() (string, error) { return cargoBuild() })
	// Features are shared across the workspace, so none of its programs may ask for counters.
	buildPlainPlant = sync.OnceValues(func() (string, error) {
		return cargoBuild("--no-default-features", "--features", "plant/plain", "--bin", "plant-plain")
	})
)

// cargoTarget is the folder in which all tests build their Rust, so that a dependency is compiled once.
func cargoTarget() (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	return filepath.Abs(cmp.Or(os.Getenv("CARGO_TARGET_DIR"), filepath.Join(root, ".cache", "cargo")))
}

// Cargo prepares a cargo command for a generated project in dir, and returns the folder of the programs that it builds.
func Cargo(t testing.TB, dir string, args ...string) (cargo *exec.Cmd, programs string) {
	t.Helper()
	target, err := cargoTarget()
	if err != nil {
		t.Fatal(err)
	}
	cargo = exec.CommandContext(t.Context(), "cargo", append(args, "--quiet", "--ignore-rust-version")...)
	cargo.Dir = dir
	cargo.Env = append(os.Environ(), "CARGO_TARGET_DIR="+target, "CARGO_PROFILE_DEV_DEBUG=false", "CARGO_INCREMENTAL=0")
	return cargo, filepath.Join(target, "debug")
}

// cargoBuild builds examples/aimdb-app and returns the folder of its programs.
func cargoBuild(flags ...string) (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	target, err := cargoTarget()
	if err != nil {
		return "", err
	}
	cargo := exec.Command("cargo", "build", "--locked", "--ignore-rust-version", "--target-dir", target)
	cargo.Args = append(cargo.Args, flags...)
	cargo.Dir = filepath.Join(root, "examples", "aimdb-app")
	if output, err := cargo.CombinedOutput(); err != nil {
		return "", fmt.Errorf("the build tag aimdb needs cargo to build %s: %w\n%s", cargo.Dir, err, output)
	}
	return filepath.Join(target, "debug"), nil
}

// Application returns the path of a program of examples/aimdb-app, which it builds first.
func Application(name string) (string, error) {
	dir, err := buildApplications()
	return filepath.Join(dir, name), err
}

func plantProgram(noCounters bool) (string, error) {
	if !noCounters {
		return Application("plant")
	}
	dir, err := buildPlainPlant()
	return filepath.Join(dir, "plant-plain"), err
}

// buildFirmware builds examples/board and returns the script that boots it.
var buildFirmware = sync.OnceValues(func() (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	if _, err := exec.LookPath("qemu-system-arm"); err != nil {
		return "", fmt.Errorf("%w: run .ci/equipment", err)
	}
	if output, err := exec.Command(filepath.Join(root, ".ci", "equipment"), "firmware").CombinedOutput(); err != nil {
		return "", fmt.Errorf("building examples/board: %w\n%s", err, output)
	}
	return filepath.Join(root, "examples", "board", "run"), nil
})

// installed returns the path of a program that .ci/equipment installs.
func installed(name string) (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	path, err := exec.LookPath(filepath.Join(root, ".cache", "bin", name))
	if err != nil {
		return "", fmt.Errorf("%w: run .ci/equipment", err)
	}
	return path, nil
}
