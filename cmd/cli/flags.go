package cli

import (
	"io"
	"time"

	"github.com/spf13/pflag"

	"aimpipe/internal/fault"
	"aimpipe/pipeline/mcpserve"
)

func (s *settings) declare() *pflag.FlagSet {
	f := pflag.NewFlagSet("aimpipe", pflag.ContinueOnError)
	f.SortFlags = false
	f.SetOutput(io.Discard)
	f.StringVar(&s.Connect, "connect", "", "the default instance, an `ENDPOINT`; else $AIMDB_CONNECT")
	f.StringVar(&s.socket, "socket", "", "the older name of --connect; else $AIMDB_SOCKET")
	f.BoolVar(&s.Demo, "demo", false, "start a simulated instance and use it")
	f.StringVar(&s.fleetFile, "fleet", "", "a `FILE` that names the instances which must exist; with --demo, the word demo")
	f.BoolVar(&s.AllowWrites, "allow-writes", false, "allow the ops that change a running instance")
	f.BoolVar(&s.Public, "public", false, "only list and get, on an instance that callers cannot choose")
	f.StringVar(&s.Workspace, "workspace", "", "the `DIR` that holds .aimdb; else $AIMDB_WORKSPACE, the client's roots or the working directory")
	f.StringVar(&s.ExpectFile, "expect", "", "the `FILE` that says what good data is; else .aimdb/expect.toml in the workspace")
	f.StringArrayVar(&s.DiscoverDirs, "discover-dir", nil, "a `DIR` to search for sockets in place of /tmp and /var/run/aimdb; repeatable")
	f.StringArrayVar(&s.AllowEndpoints, "allow-endpoint", nil, "a TCP, WebSocket or serial `ENDPOINT` that callers may name; * allowed; repeatable")
	f.StringVar(&s.Recordings, "recordings", "", "the `DIR` of recordings, from which the past is read")
	f.StringVar(&s.Timezone, "timezone", "", "the IANA `ZONE` of local times and days, such as Europe/Berlin; else the fleet file's, or this machine's")
	f.StringVar(&s.History, "history", "", "the SQLite `FILE` in which the instance of --connect stores its history; on a unix socket under Linux it is found without this")
	f.BoolVar(&s.SlowHistory, "slow-history", false, "go on asking an instance for history after a query was slow enough to cost it values")
	f.StringArrayVar(&s.recorded, "record", nil, "while serving, record the keys that match `PATTERN` into --recordings; # is all; repeatable")
	f.StringVar(&s.to, "to", "", "for record and monitor: the `DIR` to record into")
	f.StringVar(&s.keep, "keep", "", "the `SIZE` of the recorded files together, past which the oldest are removed; else the folder's last, or 1GiB")
	f.StringArrayVar(&s.notify, "notify", nil, "for monitor: a webhook's `URL`, to which events are posted; else $AIMPIPE_NOTIFY; repeatable")
	f.StringVar(&s.notifyCommand, "notify-command", "", "for monitor: a `PROGRAM` that is started for each event, with the event on stdin")
	f.StringArrayVar(&s.heartbeats, "heartbeat", nil, "for monitor: a `URL` that is fetched once a minute while the monitor is sound; repeatable")
	f.StringVar(&s.tools, "tools", string(mcpserve.Composite), "the `LISTING` of tools: composite, strict or classic")
	f.IntVar(&s.Budget, "budget", 2500, "the size of an MCP answer, in `TOKENS`")
	f.DurationVar(&s.Timeout, "timeout", 5*time.Second, "the wait for each reply from an instance, a `DURATION`")
	f.StringVar(&s.maxMemory, "max-memory", "", "the `SIZE` of the whole process; else half of the machine's memory, at most 1GiB, and 128MiB with --public")
	f.StringVar(&s.http, "http", "", "serve MCP on `HOST:PORT` at /mcp, and /metrics (for monitor, only that); it needs $AIMPIPE_HTTP_TOKEN or --public, except that on Linux your own user may read on loopback")
	f.StringVar(&s.AuditFile, "audit", "", "add a JSON line to `FILE` for every change")
	f.StringVar(&s.PromptsDir, "prompts-dir", "", "serve the files PROMPT-NAME.md in `DIR` as prompts")
	f.StringVar(&s.level, "log-level", "", "the `LEVEL` of the log on stderr: debug, info, warn (default), error or off; else $RUST_LOG")
	f.StringArrayVar(&s.inputs, "set", nil, "for run and check: `NAME=TEXT` or NAME:=JSON fills $input.NAME; repeatable")
	f.BoolVar(&s.dryRun, "dry-run", false, "for run and call: show what each write would change, and send none")
	f.BoolVar(&s.rollback, "rollback", false, "for run and call: if a step fails, put back the records that were set")
	f.StringVar(&s.reason, "reason", "", "for run and call: a `TEXT` that says why the changes are made, for the file of --audit")
	f.StringVar(&s.output, "output", "", "for run and call: write the picture of a plot to `FILE`, which ends in .png or .svg")
	f.StringVar(&s.StateFile, "state", "", "for check: keep what was seen in `FILE`, so that the next check need not wait for a slow feed; for monitor: keep open faults and unsent messages there")
	f.StringVar(&s.since, "since", "", "for check: judge the past from `TIME` on, an age such as 7d or a time")
	f.Float64Var(&s.learn, "learn", 0, "for check: watch for `SECONDS`, and print an expect.toml to start from")
	f.StringVar(&s.format, "format", "", "the `FORMAT` of the output: for run, call and tail json or csv; for check text, json, junit or prometheus")
	f.Float64Var(&s.seconds, "seconds", 0, "for check, tail, record and monitor: go on for `N` seconds")
	f.StringVar(&s.tag, "tag", "", "for check, tail, record and monitor: only the fleet's members that have this `TAG`")
	f.StringVar(&s.where, "where", "", "for tail: only the values for which an `EXPRESSION` holds")
	f.BoolVar(&s.json, "json", false, "the same as --format json")
	f.BoolVarP(&s.version, "version", "V", false, "print the version")
	f.BoolVarP(&s.help, "help", "h", false, "print this help")
	f.Lookup("socket").Hidden = true
	return f
}

func (s *settings) flagError(err error) error {
	switch e := err.(type) { //nolint:errorlint // pflag returns these unwrapped
	case *fault.Error:
		return e
	case *pflag.NotExistError:
		var names []string
		s.flags.VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
		return usageError("%v", e).WithHint("%s", fault.Suggest("--"+e.GetSpecifiedName(), names, "flags"))
	case *pflag.InvalidValueError:
		want := map[string]string{"duration": "a time with its unit, such as 5s or 500ms", "int": "a whole number", "float64": "a number", "bool": "true or false"}
		return usageError("--%s cannot be %q", e.GetFlag().Name, e.GetValue()).WithHint("write %s", want[e.GetFlag().Value.Type()])
	}
	return usageError("%v", err)
}
