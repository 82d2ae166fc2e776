package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"aimpipe/cmd/cli/internal/monitor"
	"aimpipe/ops"
	"aimpipe/pipeline"
)

var checkCommand = command{
	name: "check", arguments: "[RUNBOOK|FILE]", summary: "judge the instances, or a list, as a monitoring plugin",
	flags:   []string{"seconds", "tag", "state", "learn", "set", "format"},
	formats: []string{"text", "json", "junit", "prometheus"},
	run:     process.check,
	refuse:  process.refuseCheck,
}

func (p process) refuseCheck(s *settings, err error) int {
	if s.flags.Changed("learn") {
		return p.fail(monitor.Unknown.ExitCode(), err)
	}
	return p.printCheck(s, monitor.Refusal(err))
}

func (p process) check(s *settings) int {
	if err := s.validateCheck(); err != nil {
		return p.refuse(s, err)
	}
	s.guardBoard()
	if s.learn > 0 {
		return p.learn(s)
	}
	if err := s.findExpectations(); err != nil {
		return p.refuse(s, err)
	}
	if len(s.args) == 1 {
		return p.checkList(s)
	}
	look := monitor.Look{Seconds: s.seconds, Counters: s.format == "prometheus"}
	if s.seconds == 0 {
		look.Look = "thorough"
	}
	return p.withCatalog(s, func(ctx context.Context, catalog *ops.Catalog) int {
		report := s.diagnoseAll(ctx, catalog, look)
		if report.Status == monitor.OK && s.ExpectFile == "" {
			report.Summary += "; no expectations were given" // as when cron starts in another folder
		}
		return p.finishCheck(s, catalog, report)
	})
}

func (s *settings) validateCheck() error {
	const shortest, longest = 0.1, 3600
	for name, seconds := range map[string]float64{"seconds": s.seconds, "learn": s.learn} {
		if inRange := seconds >= shortest && seconds <= longest; s.flags.Changed(name) && !inRange {
			return usageError("--%s cannot be %v", name, seconds).WithHint("write a number from %v to %v", shortest, longest)
		}
	}
	switch {
	case s.blank != "":
		return usageError("%s is empty, or holds a ${variable} that was not filled in", s.blank).WithHint("give it a value, or leave it out")
	case len(s.args) > 1:
		return usageError("check takes one runbook or file at most")
	case s.learn > 0 && (len(s.args) > 0 || s.seconds > 0 || s.format != "" || s.ExpectFile != "" || s.StateFile != ""):
		return usageError("--learn judges nothing, so it takes no list, --seconds, --format, --expect or --state")
	case len(s.args) == 1 && (s.seconds > 0 || s.tag != ""):
		return usageError("--seconds and --tag are not for a list").WithHint("give its input with --set")
	case len(s.args) == 0 && s.inputs != nil:
		return usageError("--set is for a list, and check was given none")
	}
	return nil
}

func (p process) checkList(s *settings) int {
	input, err := p.assignments(s.inputs)
	if err != nil {
		return p.refuse(s, err)
	}
	list, err := p.readList(s.args[0])
	if err != nil {
		return p.refuse(s, err)
	}
	return p.withCatalog(s, func(ctx context.Context, catalog *ops.Catalog) int {
		report := p.execute(ctx, s, catalog, pipeline.Request{Arguments: list, Input: []byte(input), Strict: true})
		return p.finishCheck(s, catalog, monitor.OfList(report))
	})
}

// diagnoseAll judges the instances that the settings name, or else those that are discovered.
func (s *settings) diagnoseAll(ctx context.Context, catalog *ops.Catalog, look monitor.Look) monitor.Report {
	instances, err := s.instances(ctx, catalog)
	report := monitor.Diagnose(ctx, catalog.Registry, instances, look)
	if err != nil {
		return report.With(err)
	}
	return report
}

// instances may return some of them beside an error.
func (s *settings) instances(ctx context.Context, catalog *ops.Catalog) ([]ops.Member, error) {
	named, err := catalog.Required(s.tag)
	// A server's default instance, or the environment's, must not hide the rest of the fleet.
	i := slices.IndexFunc(named, func(m ops.Member) bool { return m.Name == s.Connect })
	if i >= 0 && s.fleetFile != "" && s.http == "" && s.flags.Changed("connect") {
		return named[i : i+1], nil
	}
	if err != nil || named != nil {
		return named, err
	}
	return monitor.Discover(ctx, catalog.Registry)
}

// finishCheck saves the state first, since the next check would be blind without it.
func (p process) finishCheck(s *settings, catalog *ops.Catalog, report monitor.Report) int {
	if err := catalog.SaveState(); err != nil {
		report = report.With(err)
	}
	return p.printCheck(s, report)
}

func (p process) printCheck(s *settings, report monitor.Report) int {
	format := monitor.Formats[s.format]
	if format == nil {
		format = monitor.Formats["text"]
	}
	if _, err := fmt.Fprint(p.stdout, format(report)); err != nil {
		return p.fail(cmp.Or(report.Status.ExitCode(), monitor.Unknown.ExitCode()), fmt.Errorf("the report could not be printed: %w", err))
	}
	if report.Problem != nil && s.format == "prometheus" {
		p.fail(0, report.Problem) // the metrics have no place for its words
	}
	return report.Status.ExitCode()
}
