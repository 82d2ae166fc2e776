package cli

import (
	"cmp"
	"log/slog"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"aimpipe/aimx"
	"aimpipe/cmd/cli/internal/render"
	"aimpipe/internal/memory"
	"aimpipe/ops"
	"aimpipe/pipeline"
	"aimpipe/pipeline/mcpserve"
)

// settings are the flags and the environment.
type settings struct {
	ops.Config
	socket, tools    string
	http, httpToken  string
	inputs           []string
	level, maxMemory string
	format           string
	fleetFile, tag   string
	since            string
	seconds, learn   float64
	json             bool
	dryRun, rollback bool
	reason           string
	output           string
	recorded         []string
	to, keep, where  string
	notifyCommand    string
	// The URLs of webhooks are secret. They may be repeated, so that none is logged as overridden.
	notify, heartbeats []string
	help, version      bool

	flags       *pflag.FlagSet
	command     command
	args        []string // after the command's name
	logLevel    slog.Level
	memoryLimit int64
	keepBytes   int64
	table       render.Table // the rows of --format csv
	ignored     []ignored
	// mayBeWriting is set while steps run that may change an instance, or put it back.
	mayBeWriting atomic.Bool
	// blank is a flag that was left out for being empty or unfilled, which a server must bear and a check must not.
	blank string
}

// ignored is a setting that was given and has no effect, which the log says.
type ignored struct{ name, value, why string }

const (
	unfilled   = "that holds a variable which the host did not fill in"
	overridden = "that another one overrides"
)

// hostVariable is text such as ${workspaceFolder}, which a host was meant to replace.
var hostVariable = regexp.MustCompile(`\$\{[^}]*\}`)

// safeguards are the flags without which a command would do more, or judge less, than was meant. They are refused
// if they are empty, as after "$UNSET" in a script, or hold a host's variable. Any other flag is then left out.
var safeguards = []string{"--audit", "--public", "--dry-run", "--rollback", "--fleet", "--tag", "--expect", "--state", "--learn", "--since",
	"--notify", "--notify-command", "--heartbeat"}

// parseSettings returns the settings that it has read so far with any error.
func parseSettings(args []string, getenv func(string) string) (*settings, error) {
	s := &settings{}
	err := s.read(args, getenv)
	return s, cmp.Or(refuseSecrets(args), s.refuseStrayURL(args), err)
}

func (s *settings) read(args []string, getenv func(string) string) error {
	s.flags = s.declare()
	if err := s.flags.ParseAll(args, s.setFlag); err != nil {
		s.guessCommand(args)
		return s.flagError(err)
	}
	for _, read := range []func() error{
		s.chooseCommand,
		func() error { return s.readEnvironment(getenv) },
		s.readMemoryLimit,
		func() error { return s.readFleet(getenv) },
		s.resolvePaths,
		s.readRecording,
		s.validate,
	} {
		if err := read(); err != nil {
			return err
		}
	}
	return nil
}

// endpointArgument matches an argument, or a --flag=, that holds the URL of an instance on the network.
var endpointArgument = regexp.MustCompile(`(?is)^(?:-[\w-]+=)?((?:wss?|tcp)://.*)`)

// refuseSecrets refuses an endpoint with a password or a token, wherever it stands. If --connect was forgotten or
// misspelt, it would be taken for a command, an op or a file, and the error about that would repeat it.
func refuseSecrets(args []string) error {
	for _, arg := range args {
		match := endpointArgument.FindStringSubmatch(arg)
		if match == nil || aimx.Redact(match[1]) == match[1] {
			continue
		}
		if _, err := aimx.ParseEndpoint(match[1]); err != nil {
			return err
		}
	}
	return nil
}

func (s *settings) setFlag(flag *pflag.Flag, value string) error {
	name := "--" + flag.Name
	if flag.Name == "set" || flag.Name == "reason" {
		return s.flags.Set(flag.Name, value) // Its text is the user's own data, whatever it looks like.
	}
	switch {
	case hostVariable.MatchString(value) && slices.Contains(safeguards, name):
		return unfilledSafeguard(name)
	case hostVariable.MatchString(value):
		s.ignored = append(s.ignored, ignored{name, aimx.Redact(value), unfilled})
		s.blank = name
		return nil
	case value == "" && slices.Contains(safeguards, name):
		return usageError("%s is empty", name).WithHint("give it a value, or leave it out")
	case value == "":
		s.blank = name
		return nil
	}
	_, repeatable := flag.Value.(pflag.SliceValue)
	repeated, earlier := flag.Changed, flag.Value.String()
	err := s.flags.Set(flag.Name, value)
	if repeated && !repeatable && earlier != flag.Value.String() {
		s.ignored = append(s.ignored, ignored{name, aimx.Redact(earlier), overridden})
	}
	return err
}

func (s *settings) readEnvironment(getenv func(string) string) error {
	env := func(name string) string {
		if variable := hostVariable.FindString(getenv(name)); variable != "" {
			s.ignored = append(s.ignored, ignored{name, variable, unfilled}) // the rest may be a secret
			return ""
		}
		return getenv(name)
	}
	s.Connect = cmp.Or(s.Connect, s.socket)
	if s.socket != "" && s.socket != s.Connect {
		s.ignored = append(s.ignored, ignored{"--socket", aimx.Redact(s.socket), overridden})
	}
	if s.Demo && s.Connect != "" {
		return usageError("--demo and --connect both name the instance").WithHint("give one of them")
	}
	if !s.Demo {
		s.Connect = cmp.Or(s.Connect, env("AIMDB_CONNECT"), env("AIMDB_SOCKET"))
		s.Token = env("AIMDB_TOKEN")
	}
	s.Workspace = cmp.Or(s.Workspace, env("AIMDB_WORKSPACE"))
	if s.Workspace == "" {
		s.UnfilledWorkspace = cmp.Or(s.unfilled("--workspace"), s.unfilled("AIMDB_WORKSPACE"))
	}
	s.httpToken = strings.TrimSpace(env("AIMPIPE_HTTP_TOKEN")) // No header can carry the CR of a file from Windows.
	if s.http != "" && s.unfilled("AIMPIPE_HTTP_TOKEN") != "" {
		return unfilledSafeguard("AIMPIPE_HTTP_TOKEN")
	}
	s.HideEndpoints = s.http != ""
	return s.readLogLevel(env("RUST_LOG"))
}

// unfilled returns the text of a setting that was ignored for holding a variable, or "".
func (s *settings) unfilled(name string) string {
	for _, setting := range s.ignored {
		if setting.name == name && setting.why == unfilled {
			return setting.value
		}
	}
	return ""
}

func unfilledSafeguard(name string) error {
	return usageError("%s holds a ${variable} that the host did not fill in", name).WithHint("write its value out")
}

// readLogLevel takes the most verbose level in a RUST_LOG such as "warn,aimdb_mcp=debug".
func (s *settings) readLogLevel(rustLog string) error {
	const off = slog.LevelError + 1
	levels := map[string]slog.Level{"trace": slog.LevelDebug, "debug": slog.LevelDebug, "info": slog.LevelInfo,
		"warn": slog.LevelWarn, "warning": slog.LevelWarn, "error": slog.LevelError, "off": off}
	var named []slog.Level
	for word := range strings.FieldsFuncSeq(strings.ToLower(cmp.Or(s.level, rustLog)), func(r rune) bool { return r == ',' || r == '=' }) {
		if level, ok := levels[strings.TrimSpace(word)]; ok {
			named = append(named, level)
		}
	}
	s.logLevel = slog.LevelWarn
	if named != nil {
		s.logLevel = slices.Min(named)
	} else if s.level != "" {
		return usageError("--log-level cannot be %q", s.level).WithHint("write debug, info, warn, error or off")
	}
	return nil
}

func (s *settings) readMemoryLimit() error {
	if s.maxMemory == "" {
		s.memoryLimit = memory.Default()
		if s.Public {
			s.memoryLimit = min(s.memoryLimit, memory.Public)
		}
		return nil
	}
	bytes, err := humanize.ParseBytes(s.maxMemory)
	if err != nil || bytes < memory.Least || bytes > math.MaxInt {
		return usageError("--max-memory cannot be %q", s.maxMemory).WithHint("write a size of %dMiB or more, such as 256MiB", memory.Least>>20)
	}
	s.memoryLimit = int64(bytes)
	return nil
}

func (s *settings) validate() error {
	listings := []mcpserve.Listing{mcpserve.Composite, mcpserve.Strict, mcpserve.Classic}
	switch {
	case !slices.Contains(listings, mcpserve.Listing(s.tools)):
		return usageError("--tools cannot be %q", s.tools).WithHint("write composite, strict or classic")
	case s.Budget < 1 || s.Budget > pipeline.MaxBudget:
		return usageError("--budget cannot be %d", s.Budget).WithHint("write a number from 1 to the limit of %d", pipeline.MaxBudget)
	case s.Timeout <= 0:
		return usageError("--timeout cannot be %s", s.Timeout).WithHint("write a time above zero, such as 5s")
	}
	return nil
}
