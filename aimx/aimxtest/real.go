package aimxtest

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"aimpipe/aimx/internal/terminal"
)

// readyTimeout only ends a hang: the application is ready in milliseconds.
const readyTimeout = time.Minute

// packageDir is where the test began: it may change folder before it starts a peer.
var packageDir, _ = os.Getwd()

// buildApps builds examples/aimdb-app and returns the folder of its programs.
var buildApps = sync.OnceValues(func() (string, error) {
	list := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "aimpipe")
	list.Dir = packageDir
	found, err := list.Output()
	if err != nil {
		return "", fmt.Errorf("finding the aimpipe module: %w", err)
	}
	root := strings.TrimSpace(string(found))
	target, err := filepath.Abs(cmp.Or(os.Getenv("CARGO_TARGET_DIR"), filepath.Join(root, ".cache", "cargo")))
	if err != nil {
		return "", err
	}
	cargo := exec.Command("cargo", "build", "--locked", "--ignore-rust-version", "--target-dir", target)
	cargo.Dir = filepath.Join(root, "examples", "aimdb-app")
	if output, err := cargo.CombinedOutput(); err != nil {
		return "", fmt.Errorf("the build tag aimdb needs cargo to build %s: %w\n%s", cargo.Dir, err, output)
	}
	return filepath.Join(target, "debug"), nil
})

// app is a running real application.
type app struct {
	command *exec.Cmd
	stdin   io.Closer
	stderr  bytes.Buffer
	unplug  func()
}

func (s *Server) startReal() error {
	dir, err := buildApps()
	if err != nil {
		return err
	}
	program := filepath.Join(dir, "aimdb-app-v2")
	if s.Wire == "1.0" {
		program = filepath.Join(dir, "aimdb-app-v1")
	}
	a := &app{command: exec.Command(program, s.options.flags()...), unplug: func() {}}
	_, address, _ := strings.Cut(s.Endpoint, "://")
	flag := "--" + s.Transport
	switch s.Transport {
	case "unix":
		flag = "--socket"
	case "serial":
		if address, a.unplug, err = s.cable.plugDevice(); err != nil {
			return err
		}
	}
	a.command.Args = append(a.command.Args, flag, address)
	endpoint, err := a.start()
	if err != nil {
		a.unplug()
		return err
	}
	s.running = a
	if s.cable == nil {
		s.setEndpoint(endpoint)
	}
	return nil
}

func (o Options) flags() []string {
	flags := []string{"--scenario", o.Scenario, "--extra", strconv.Itoa(o.Extra), "--fast-rate", strconv.Itoa(o.FastRate)}
	if o.ReadOnly {
		flags = append(flags, "--read-only")
	}
	if o.NoPersistence {
		flags = append(flags, "--no-persistence")
	}
	if o.Token != "" {
		flags = append(flags, "--token="+o.Token)
	}
	return flags
}

// start returns the endpoint that the application names in its ready line.
func (a *app) start() (endpoint string, err error) {
	a.command.Stderr = &a.stderr
	if a.stdin, err = a.command.StdinPipe(); err != nil {
		return "", err
	}
	stdout, err := a.command.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := a.command.Start(); err != nil {
		return "", err
	}
	defer time.AfterFunc(readyTimeout, func() { _ = a.command.Process.Kill() }).Stop()
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	endpoint, ready := strings.CutPrefix(strings.TrimSpace(line), "ready ")
	if !ready {
		return "", errors.Join(fmt.Errorf("the application printed %q, not its ready line", line), a.wait())
	}
	return endpoint, nil
}

// wait ends the application by closing its input.
func (a *app) wait() error {
	a.stdin.Close()
	if err := a.command.Wait(); err != nil {
		return fmt.Errorf("%w\n%s", err, &a.stderr)
	}
	return nil
}

func (a *app) Close() error {
	defer a.unplug()
	return a.wait()
}

// plugDevice plugs in a second terminal, for an instance that opens a device by name.
func (c *cable) plugDevice() (device string, unplug func(), err error) {
	pty, err := terminal.Open()
	if err != nil {
		return "", nil, err
	}
	plug := c.plug()
	c.copies.Go(func() { _, _ = io.Copy(plug, pty.Line) })
	c.copies.Go(func() { _, _ = io.Copy(pty.Line, plug) })
	return pty.Device.Name(), func() {
		plug.Close()
		pty.Close()
	}, nil
}
