package cli

import (
	"cmp"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"aimpipe/ops"
	"aimpipe/pipeline"
	"aimpipe/pipeline/mcpserve"
)

// settings are the flags and the environment.
type settings struct {
	ops.Config
	socket, tools   string
	http, httpToken string
	inputs          []string
	level           string
	json            bool
	help, version   bool

	flags    *pflag.FlagSet
	args     []string
	logLevel slog.Level
	unfilled []string // the settings that were ignored for holding ${...}
}

func (s *settings) declare() *pflag.FlagSet {
	f := pflag.NewFlagSet("aimpipe", pflag.ContinueOnError)
	f.SortFlags = false
	f.SetOutput(io.Discard)
	f.StringVar(&s.Connect, "connect", "", "the default instance, an `ENDPOINT`; else $AIMDB_CONNECT")
	f.StringVar(&s.socket, "socket", "", "the older name of --connect; else $AIMDB_SOCKET")
	f.BoolVar(&s.Demo, "demo", false, "start a simulated instance and use it")
	f.BoolVar(&s.AllowWrites, "allow-writes", false, "allow the ops that change a running instance")
	f.BoolVar(&s.Public, "public", false, "only list and get, on an instance that callers cannot choose")
	f.StringVar(&s.Workspace, "workspace", "", "the `DIR` that holds .aimdb; else $AIMDB_WORKSPACE, the client's roots or the working directory")
	f.StringArrayVar(&s.DiscoverDirs, "discover-dir", nil, "a `DIR` to search for sockets in place of /tmp and /var/run/aimdb; repeatable")
	f.StringArrayVar(&s.AllowEndpoints, "allow-endpoint", nil, "a TCP or serial `ENDPOINT` that callers may name; * allowed; repeatable")
	f.StringVar(&s.tools, "tools", string(mcpserve.Composite), "the `LISTING` of tools: composite, strict or classic")
	f.IntVar(&s.Budget, "budget", 2500, "the size of an MCP answer, in `TOKENS`")
	f.DurationVar(&s.Timeout, "timeout", 5*time.Second, "the wait for each reply from an instance, a `DURATION`")
	f.StringVar(&s.http, "http", "", "serve MCP on `HOST:PORT` at /mcp; off loopback it needs $AIMPIPE_HTTP_TOKEN or --public")
	f.StringVar(&s.AuditFile, "audit", "", "add a JSON line to `FILE` for every change")
	f.StringVar(&s.PromptsDir, "prompts-dir", "", "serve the files PROMPT-NAME.md in `DIR` as prompts")
	f.StringVar(&s.level, "log-level", "", "the `LEVEL` of the log on stderr: debug, info, warn (default), error or off; else $RUST_LOG")
	f.StringArrayVar(&s.inputs, "set", nil, "for run: `NAME=TEXT` or NAME:=JSON fills $input.NAME; repeatable")
	f.BoolVar(&s.json, "json", false, "for run and call: print JSON even on a terminal")
	f.BoolVarP(&s.version, "version", "V", false, "print the version")
	f.BoolVarP(&s.help, "help", "h", false, "print this help")
	f.Lookup("socket").Hidden = true
	return f
}

var hostVariable = regexp.MustCompile(`\$\{[^}]*\}`)

func parseSettings(args []string, getenv func(string) string) (*settings, error) {
	s := &settings{}
	s.flags = s.declare()
	err := s.flags.ParseAll(args, func(flag *pflag.Flag, value string) error {
		switch {
		case flag.Name == "set":
		case (flag.Name == "audit" || flag.Name == "public") && hostVariable.MatchString(value):
			return unfilledSafeguard("--" + flag.Name)
		case s.isUnfilled("--"+flag.Name, value) || value == "":
			return nil
		}
		return s.flags.Set(flag.Name, value)
	})
	if err != nil {
		return nil, s.flagError(err)
	}
	s.args = s.flags.Args()
	env := func(name string) string {
		if s.isUnfilled(name, getenv(name)) {
			return ""
		}
		return getenv(name)
	}
	if s.Connect = cmp.Or(s.Connect, s.socket); s.Demo && s.Connect != "" {
		return nil, usageError("--demo and --connect both name the instance").WithHint("give one of them")
	}
	if !s.Demo {
		s.Connect, s.Token = cmp.Or(s.Connect, env("AIMDB_CONNECT"), env("AIMDB_SOCKET")), env("AIMDB_TOKEN")
	}
	s.Workspace, s.httpToken = cmp.Or(s.Workspace, env("AIMDB_WORKSPACE")), env("AIMPIPE_HTTP_TOKEN")
	if s.http != "" && slices.Contains(s.unfilled, "AIMPIPE_HTTP_TOKEN") {
		return nil, unfilledSafeguard("AIMPIPE_HTTP_TOKEN")
	}
	s.HideEndpoints = s.http != ""
	if err := s.readLogLevel(env("RUST_LOG")); err != nil {
		return nil, err
	}
	if err := s.resolvePaths(); err != nil {
		return nil, err
	}
	return s, s.validate()
}

// isUnfilled finds text such as ${workspaceFolder}, which a host was meant to replace.
func (s *settings) isUnfilled(name, value string) bool {
	unfilled := hostVariable.MatchString(value)
	if unfilled && !slices.Contains(s.unfilled, name) {
		s.unfilled = append(s.unfilled, name)
	}
	return unfilled
}

// unfilledSafeguard is the error for a setting that cannot be ignored, since it is there to protect.
func unfilledSafeguard(name string) error {
	return usageError("%s holds a ${variable} that the host did not fill in", name).WithHint("write its value out")
}

func (s *settings) flagError(err error) error {
	switch e := err.(type) { //nolint:errorlint // pflag returns these unwrapped
	case *pipeline.Error:
		return e
	case *pflag.NotExistError:
		var names []string
		s.flags.VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
		return usageError("%v", e).WithHint("%s", pipeline.Suggest("--"+e.GetSpecifiedName(), names, "flags"))
	case *pflag.InvalidValueError:
		want := map[string]string{"duration": "a time with its unit, such as 5s or 500ms", "int": "a whole number", "bool": "true or false"}
		return usageError("--%s cannot be %q", e.GetFlag().Name, e.GetValue()).WithHint("write %s", want[e.GetFlag().Value.Type()])
	}
	return usageError("%v", err)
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
	if s.logLevel = slog.LevelWarn; named != nil {
		s.logLevel = slices.Min(named)
	} else if s.level != "" {
		return usageError("--log-level cannot be %q", s.level).WithHint("write debug, info, warn, error or off")
	}
	return nil
}

// resolvePaths does what a shell would have, since a host starts us without one.
func (s *settings) resolvePaths() (err error) {
	paths := []*string{&s.Workspace, &s.AuditFile, &s.PromptsDir}
	for i := range s.DiscoverDirs {
		paths = append(paths, &s.DiscoverDirs[i])
	}
	for _, path := range paths {
		if *path, err = absolute(*path); err != nil {
			return err
		}
	}
	scheme, socket, hasScheme := strings.Cut(s.Connect, "://")
	if !hasScheme {
		s.Connect, err = absolute(strings.TrimSpace(s.Connect))
	} else if scheme == "unix" || scheme == "uds" {
		socket, err = absolute(socket)
		s.Connect = scheme + "://" + socket
	}
	return err
}

func absolute(path string) (string, error) {
	if rest, ok := strings.CutPrefix(path, "~"); ok && (rest == "" || os.IsPathSeparator(rest[0])) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", usageError("%s starts with ~, but the home folder is unknown", path).WithHint("write the path out")
		}
		path = home + rest
	}
	if path == "" {
		return "", nil
	}
	return filepath.Abs(path)
}

func (s *settings) validate() error {
	command := ""
	if len(s.args) > 0 {
		command = s.args[0]
	}
	listings := []mcpserve.Listing{mcpserve.Composite, mcpserve.Strict, mcpserve.Classic}
	switch {
	case !slices.Contains(listings, mcpserve.Listing(s.tools)):
		return usageError("--tools cannot be %q", s.tools).WithHint("write composite, strict or classic")
	case s.Budget < 1 || s.Budget > pipeline.MaxBudget:
		return usageError("--budget cannot be %d", s.Budget).WithHint("write a number from 1 to the limit of %d", pipeline.MaxBudget)
	case s.Timeout <= 0:
		return usageError("--timeout cannot be %s", s.Timeout).WithHint("write a time above zero, such as 5s")
	case s.inputs != nil && command != "run":
		return usageError("--set is only for aimpipe run")
	case s.http != "" && command != "":
		return usageError("--http is for serving, not for aimpipe %s", command)
	}
	return nil
}

// openCatalog opens the ops. The demo stands alone, so it does not bring in the machine's instances.
func (p process) openCatalog(s *settings) (*ops.Catalog, error) {
	config := s.Config
	if config.DiscoverDirs == nil && !config.Demo {
		config.DiscoverDirs = []string{"/tmp", "/var/run/aimdb"}
	}
	catalog, err := ops.Open(config)
	if err == nil && p.AddOps != nil {
		p.AddOps(catalog)
	}
	return catalog, err
}
