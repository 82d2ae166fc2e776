package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/fleet"
	"aimpipe/internal/health/expect"
	"aimpipe/internal/monitor"
	"aimpipe/internal/notify"
	"aimpipe/internal/recording"
	"aimpipe/internal/watch"
	"aimpipe/ops"
)

var monitorCommand = command{
	name: "monitor", arguments: "[PATTERN...]", summary: "judge every value and tell someone, until a signal",
	flags:     []string{"to", "keep", "notify", "notify-command", "heartbeat", "http", "state", "seconds", "tag", "format"},
	formats:   []string{"json"},
	run:       process.monitor,
	gcPercent: 40,
}

// notifyVariable gives a webhook's URL without showing it in the list of processes.
const notifyVariable = "AIMPIPE_NOTIFY"

func (p process) monitor(s *settings) int {
	config := monitor.Config{StateFile: s.StateFile, Say: p.say}
	config.Host, _ = os.Hostname() // Messages do without it.
	s.StateFile = ""               // The catalog would take it for the state of a check.
	if err := s.validateMonitor(); err != nil {
		return p.refuse(s, err)
	}
	if err := p.readReceivers(s, &config); err != nil {
		return p.refuse(s, err)
	}
	return p.withCatalog(s, func(ctx context.Context, catalog *ops.Catalog) int {
		var err error
		config.Instances, err = s.followed(ctx, catalog)
		if err != nil {
			return p.fail(exitInvalid, err)
		}
		calendar, err := catalog.Fleet().Calendar("")
		if err != nil {
			return p.fail(exitInvalid, err)
		}
		config.Zone = calendar.ResultZone()
		config.Rules = func(instance watch.Instance) (expect.Rules, error) {
			member := fleet.Member{Name: instance.Name, Endpoint: instance.Client.Endpoint(), Tags: instance.Tags}
			return catalog.Checker().RulesFor(member, s.workspaceDir())
		}
		if s.to != "" {
			folder, err := recording.Lock(s.to, s.keepBytes)
			if err != nil {
				return p.fail(exitOfLock(err), err)
			}
			defer folder.Close()
			config.Recorder = &watch.Recorder{Folder: folder, Say: p.say, MayStayEmpty: true}
		}
		return p.runMonitor(ctx, s, config)
	})
}

func (s *settings) validateMonitor() error {
	if s.blank != "" {
		return usageError("%s is empty, or holds a ${variable} that was not filled in", s.blank).WithHint("give it a value, or leave it out")
	}
	if s.keep != "" && s.to == "" {
		return usageError("--keep limits a recording, and there is none").WithHint("add --to DIR")
	}
	if s.Public {
		return usageError("--public is only for serving MCP").WithHint("to serve /metrics to other machines, set AIMPIPE_HTTP_TOKEN")
	}
	if err := s.validateSeconds(); err != nil {
		return err
	}
	return s.findExpectations()
}

// refuseStrayURL refuses a URL that stands anywhere but after --notify or --heartbeat. It is most likely a
// webhook's, and the error about an unknown record, flag or program would repeat it.
func (s *settings) refuseStrayURL(args []string) error {
	if s.command.name != monitorCommand.name {
		return nil
	}
	takesURL := func(flag string) bool { return flag == "--notify" || flag == "--heartbeat" }
	for i, arg := range args {
		flag, _, _ := strings.Cut(arg, "=")
		if !webURL.MatchString(arg) || takesURL(flag) || i > 0 && takesURL(args[i-1]) {
			continue
		}
		return usageError("argument %d holds a URL, which is not shown", i+1).
			WithHint("give each URL its own --notify or --heartbeat; --notify-command takes one program, without arguments")
	}
	return nil
}

var webURL = regexp.MustCompile(`(?i)https?://`)

// readReceivers checks whom to tell. No error repeats a URL, since that is a secret.
func (p process) readReceivers(s *settings, config *monitor.Config) error {
	transport := http.DefaultTransport
	if p.dial != nil {
		transport = &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return p.dial(ctx, aimx.Endpoint{Scheme: aimx.TCP, Address: address})
		}}
	}
	urls, setting := s.notify, "--notify"
	if fromEnvironment := p.getenv(notifyVariable); urls == nil && fromEnvironment != "" {
		if hostVariable.MatchString(fromEnvironment) {
			return unfilledSafeguard(notifyVariable)
		}
		urls, setting = []string{fromEnvironment}, notifyVariable
	}
	config.Receivers = map[string]notify.Receiver{}
	for i, url := range urls {
		webhook, err := notify.NewWebhook(url, transport)
		if err != nil {
			return usageError("%s cannot be used: %v", setting, err).WithHint("give the whole URL of the webhook")
		}
		config.Receivers[fmt.Sprint("webhook", i+1)] = webhook
	}
	for _, url := range s.heartbeats {
		heartbeat, err := notify.NewWebhook(url, transport)
		if err != nil {
			return usageError("--heartbeat cannot be used: %v", err).WithHint("give the whole URL")
		}
		config.Heartbeats = append(config.Heartbeats, heartbeat)
	}
	if s.notifyCommand != "" {
		program, err := notify.NewProgram(s.notifyCommand)
		if err != nil {
			return usageError("--notify-command cannot be started: %v", err).
				WithHint("give the path of one program, such as ./page.sh; it gets no shell and no arguments, so put those in a script")
		}
		config.Receivers["command"] = program
	}
	return nil
}

func (p process) runMonitor(ctx context.Context, s *settings, config monitor.Config) int {
	var listener net.Listener
	if s.http != "" {
		var code int
		listener, code = p.listenHTTP(s)
		if listener == nil {
			return code
		}
		defer listener.Close()
	}
	ctx, stop := s.forSeconds(ctx)
	defer stop()
	output := p.newMonitorOutput(s)
	defer output.close()
	config.Print = output.print
	m, err := monitor.New(config)
	if fault.Is(err, fault.CodeConflict) || errors.Is(err, syscall.ENOSPC) {
		return p.fail(exitFailed, err) // It may pass, so a service manager should try again.
	}
	if err != nil {
		return p.fail(exitInvalid, err)
	}
	defer m.Close()

	var beside sync.WaitGroup
	if listener != nil {
		fmt.Fprintf(p.stderr, "aimpipe serves metrics at http://%s/metrics\n", listener.Addr())
		beside.Go(func() { p.serveMonitorMetrics(ctx, listener, s.httpToken, m, config.Recorder) })
	}
	onlyPrints := listener == nil && config.Recorder == nil && len(config.Receivers)+len(config.Heartbeats) == 0
	if onlyPrints {
		beside.Go(func() {
			if awaitClosedPipe(ctx, p.stdout) {
				stop()
			}
		})
	}
	if s.ExpectFile == "" {
		p.say("no expectations were given, so no value is judged, and a silence can pass for a rest; aimpipe check --learn 60 drafts some")
	}
	service := watch.Service{Patterns: orEveryRecord(s.args), Strict: len(config.Instances) == 1 && len(s.args) > 0, Say: p.say, HangAfter: s.hangAfter()}
	if config.Recorder != nil {
		service.Sinks = append(service.Sinks, config.Recorder.Sink)
	}
	err = m.Run(ctx, service)
	stop()
	beside.Wait()
	return p.exitOfWatch(err)
}
