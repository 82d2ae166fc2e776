// Aimpipe is an MCP server and a command line for AimDB. Run it with --help for its flags.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"aimpipe/cmd/aimpipe/internal/terminal"
	"aimpipe/pipeline"
)

// version is set by the release build.
var version string

// The exit codes.
const (
	exitOK      = 0
	exitFailed  = 1 // a step failed
	exitInvalid = 2 // the list or the flags are wrong, and nothing ran
)

func main() {
	// A closed pipe must end the program through its clean-up, which releases serial ports.
	signal.Ignore(syscall.SIGPIPE)
	if os.Getenv("GOGC") == "" {
		// Little stays live between calls, so collecting early is cheap, and it saves 2.5 MB.
		debug.SetGCPercent(40)
	}
	os.Exit(program{os.Stdin, os.Stdout, os.Stderr, os.Getenv}.main(os.Args[1:]))
}

// program holds what the process is given, so that tests can run all of it.
type program struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	getenv         func(string) string
}

func (p program) main(args []string) int {
	s, err := parseSettings(args, p.getenv)
	if err != nil {
		return p.fail(exitInvalid, err)
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(p.stderr, &slog.HandlerOptions{Level: s.logLevel})))
	for _, name := range s.unfilled {
		slog.Warn("ignored a setting that holds a variable which the host did not fill in", "setting", name)
	}
	switch {
	case s.help:
		fmt.Fprint(p.stdout, usage())
		return exitOK
	case s.version:
		fmt.Fprintln(p.stdout, "aimpipe", currentVersion())
		return exitOK
	case len(s.args) == 0:
		return p.serve(s)
	}
	switch command, args := s.args[0], s.args[1:]; command {
	case "run":
		return p.run(s, args)
	case "call":
		return p.call(s, args)
	case "config":
		return p.config(s, args)
	default:
		return p.fail(exitInvalid, usageError("there is no command %q", command).
			WithHint("%s", pipeline.Suggest(command, []string{"run", "call", "config"}, "commands")))
	}
}

func usageError(format string, args ...any) *pipeline.Error {
	return pipeline.Errorf(pipeline.Invalid, format, args...).WithHint("see aimpipe --help")
}

func (p program) fail(code int, err error) int {
	fmt.Fprintln(p.stderr, "aimpipe:", terminal.Text(err.Error()))
	if e, ok := errors.AsType[*pipeline.Error](err); ok && e.Hint != "" {
		fmt.Fprintln(p.stderr, "  "+terminal.Text(e.Hint))
	}
	return code
}

// untilSignal returns a context that ends at the first signal. A second one ends the process.
func untilSignal() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

func currentVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
