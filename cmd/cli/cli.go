// Package cli is the aimpipe program: its flags, its commands, and MCP on stdio and HTTP. Import it
// to build the same program with ops of your own.
package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"aimpipe/aimx"
	"aimpipe/cmd/cli/internal/render"
	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
	"aimpipe/ops"
)

// The exit codes.
const (
	exitOK      = 0
	exitFailed  = 1 // a step failed
	exitInvalid = 2 // the list or the flags are wrong, and nothing ran
)

// Program is aimpipe, and what a binary adds to it.
type Program struct {
	// Version is what --version prints and MCP clients are told. The default is the main module's.
	Version string
	// AddOps, if set, adds your ops to the built-in ones before anything runs.
	AddOps func(*ops.Catalog)
}

// Run does what the arguments ask, and returns the exit code. It takes charge of the process: its
// standard streams, its signals, the default logger and the garbage collector's settings.
func (program Program) Run(args []string) int {
	// A closed pipe must end the program through its clean-up, which releases serial ports.
	signal.Ignore(syscall.SIGPIPE)
	p := process{Program: program, stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, getenv: os.Getenv, untilSignal: untilSignal}
	return p.main(args)
}

// process holds what the program is given, so that tests can run all of it.
type process struct {
	Program
	stdin          io.Reader
	stdout, stderr io.Writer
	getenv         func(string) string
	// untilSignal returns the context within which a command runs.
	untilSignal func() (context.Context, context.CancelFunc)
	// dial, if set, stands in for the network, so that a test can run a command on a fake clock.
	dial aimx.Dialer
	// listen, if set, does the same for the sockets of the demo.
	listen func(network, address string) (net.Listener, error)
}

func (p process) main(args []string) int {
	s, err := parseSettings(args, p.getenv)
	if err != nil {
		return p.refuse(s, err)
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(p.stderr, &slog.HandlerOptions{Level: s.logLevel})))
	for _, ignored := range s.ignored {
		slog.Warn("ignored a setting "+ignored.why, "setting", ignored.name, "value", ignored.value)
	}
	switch {
	case s.help && s.command.help != nil && len(s.args) > 0:
		return s.command.help(p, s)
	case s.help:
		fmt.Fprint(p.stdout, usage())
		return exitOK
	case s.version:
		fmt.Fprintln(p.stdout, "aimpipe", p.version())
		return exitOK
	}
	memory.SetLimit(s.memoryLimit)
	if s.command.gcPercent > 0 && p.getenv("GOGC") == "" {
		debug.SetGCPercent(s.command.gcPercent)
	}
	return s.command.run(p, s)
}

// refuse reports settings that are wrong.
func (p process) refuse(s *settings, err error) int {
	if s.command.refuse != nil {
		return s.command.refuse(p, s, err)
	}
	return p.fail(exitInvalid, err)
}

func usageError(format string, args ...any) *fault.Error {
	return fault.Invalid(format, args...).WithHint("see aimpipe --help")
}

func (p process) fail(code int, err error) int {
	p.say(err.Error())
	if hint := fault.From(err).Hint; hint != "" {
		fmt.Fprintln(p.stderr, "  "+render.Text(hint))
	}
	return code
}

// openCatalog opens the ops. The demo and a fleet stand alone, so they do not bring in the machine's instances.
func (p process) openCatalog(s *settings) (*ops.Catalog, error) {
	config := s.Config
	config.Dial, config.Listen = p.dial, p.listen
	if config.DiscoverDirs == nil && !config.Demo && s.fleetFile == "" {
		config.DiscoverDirs = []string{"/tmp", "/var/run/aimdb"}
	}
	catalog, err := ops.Open(config)
	if err == nil && p.AddOps != nil {
		p.AddOps(catalog)
		catalog.Ops() // describes their results too, so that a bad one panics now and not in a call
	}
	return catalog, err
}

func (p process) version() string {
	if p.Version != "" {
		return p.Version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
