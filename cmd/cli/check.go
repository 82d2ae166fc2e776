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
	flags:   []string{"seconds", "tag", "set", "format"},
	formats: []string{"text", "json", "junit", "prometheus"},
	run:     process.check,
	refuse:  func(p process, s *settings, err error) int { return p.printCheck(s, monitor.Refusal(err)) },
}

func (p process) check(s *settings) int {
	if err := s.validateCheck(); err != nil {
		return p.refuse(s, err)
	}
	s.guardBoard()
	if len(s.args) == 1 {
		return p.checkList(s)
	}
	return p.withCatalog(s, func(ctx context.Context, catalog *ops.Catalog) int {
		look := monitor.Look{Seconds: s.seconds}
		return p.printCheck(s, s.diagnoseAll(ctx, catalog, look))
	})
}

func (s *settings) validateCheck() error {
	const shortest, longest = 0.1, 3600
	switch {
	case len(s.args) > 1:
		return usageError("check takes one runbook or file at most")
	case len(s.args) == 1 && (s.flags.Changed("seconds") || s.tag != ""):
		return usageError("--seconds and --tag are not for a list").WithHint("give its input with --set")
	case len(s.args) == 0 && s.inputs != nil:
		return usageError("--set is for a list, and check was given none")
	case s.flags.Changed("seconds") && !(s.seconds >= shortest && s.seconds <= longest):
		return usageError("--seconds cannot be %v", s.seconds).WithHint("write a number from %v to %v", shortest, longest)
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
		return p.printCheck(s, monitor.OfList(report))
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
