package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"aimpipe/cmd/cli/internal/render"
	"aimpipe/internal/health"
	"aimpipe/internal/health/check"
	"aimpipe/ops"
	"aimpipe/pipeline"
)

// longestCheck bounds the observation of a check without --seconds. With the waits for an instance's
// replies, it ends within the 30 s after which some monitoring systems stop a plugin.
const longestCheck = 20 * time.Second

var checkCommand = command{
	name: "check", arguments: "[RUNBOOK|FILE]", summary: "judge the instances, or a list, as a monitoring plugin",
	flags:   []string{"seconds", "since", "tag", "state", "learn", "set", "format"},
	formats: []string{"text", "json", "junit", "prometheus"},
	run:     process.check,
	refuse:  process.refuseCheck,
}

// refuseCheck reports wrong settings as an unknown verdict, since a monitoring system would take the usual exit code 2 for critical.
func (p process) refuseCheck(s *settings, err error) int {
	if s.flags.Changed("learn") {
		return p.fail(health.Unknown.ExitCode(), err)
	}
	return p.printCheck(s, check.Verdict{}.WithProblem(err))
}

func (p process) check(s *settings) int {
	if err := s.validateCheck(); err != nil {
		return p.refuse(s, err)
	}
	if s.learn > 0 {
		return p.learn(s)
	}
	if err := s.findExpectations(); err != nil {
		return p.refuse(s, err)
	}
	if len(s.args) == 1 {
		return p.checkList(s)
	}
	return p.withCatalog(s, func(ctx context.Context, catalog *ops.Catalog) int {
		plan, err := s.planCheck(catalog)
		if err != nil {
			return p.refuse(s, err)
		}
		verdict := s.checkInstances(ctx, catalog, plan)
		if verdict.Status == health.OK && s.ExpectFile == "" {
			verdict.Summary += "; no expectations were given" // as when cron starts in another folder
		}
		return p.finishCheck(s, catalog, verdict)
	})
}

// planCheck says for how long each instance is observed. Without --seconds that is one second, and
// longer only while more time would settle an open question.
func (s *settings) planCheck(catalog *ops.Catalog) (check.Plan, error) {
	plan := check.Plan{SinceLastRun: s.Recordings != "" && s.StateFile != ""}
	plan.Request.Length = time.Duration(s.seconds * float64(time.Second))
	if s.seconds == 0 {
		plan.Request = check.Request{Mode: check.Thorough, Length: time.Second, Until: time.Now().Add(longestCheck)}
	}
	calendar, err := catalog.Fleet().Calendar("")
	if err != nil {
		return plan, err
	}
	if s.since != "" {
		_, err = calendar.Parse("--since", s.since, time.Now())
		plan.Since = s.since
	}
	plan.Zone = calendar.ResultZone()
	return plan, err
}

func (s *settings) validateCheck() error {
	if err := cmp.Or(s.validateLength("seconds", s.seconds), s.validateLength("learn", s.learn)); err != nil {
		return err
	}
	switch {
	case s.blank != "":
		return usageError("%s is empty, or holds a ${variable} that was not filled in", s.blank).WithHint("give it a value, or leave it out")
	case len(s.args) > 1:
		return usageError("check takes one runbook or file at most")
	case s.learn > 0 && (len(s.args) > 0 || s.seconds > 0 || s.format != "" || s.ExpectFile != "" || s.StateFile != ""):
		return usageError("--learn judges nothing, so it takes no list, --seconds, --format, --expect or --state")
	case s.since != "" && (len(s.args) > 0 || s.seconds > 0 || s.learn > 0 || s.StateFile != ""):
		return usageError("--since judges the past, so it takes no list, --seconds, --learn or --state").
			WithHint("with --recordings and --state, a check judges everything since its last run")
	case len(s.args) == 1 && (s.seconds > 0 || s.tag != ""):
		return usageError("--seconds and --tag are not for a list").WithHint("give its input with --set")
	case len(s.args) == 0 && s.inputs != nil:
		return usageError("--set is for a list, and check was given none")
	}
	return nil
}

// validateLength checks a flag that says for how many seconds a check observes.
func (s *settings) validateLength(flag string, seconds float64) error {
	const shortest, longest = 0.1, 3600
	if inRange := seconds >= shortest && seconds <= longest; s.flags.Changed(flag) && !inRange {
		return usageError("--%s cannot be %v", flag, seconds).WithHint("write a number from %v to %v", shortest, longest)
	}
	return nil
}

func (p process) checkList(s *settings) int {
	input, err := p.assignments(s.inputs)
	if err != nil {
		return p.refuse(s, err)
	}
	steps, err := p.readList(s.args[0])
	if err != nil {
		return p.refuse(s, err)
	}
	return p.withCatalog(s, func(ctx context.Context, catalog *ops.Catalog) int {
		list := p.execute(ctx, s, catalog, pipeline.Request{Arguments: steps, Input: []byte(input), Strict: true})
		return p.finishCheck(s, catalog, verdictOfList(list))
	})
}

// checkInstances judges the instances that the settings name, or else those that are discovered.
func (s *settings) checkInstances(ctx context.Context, catalog *ops.Catalog, plan check.Plan) check.Verdict {
	members, err := s.members(ctx, catalog)
	verdict := catalog.Checker().CheckAll(ctx, members, plan)
	if err != nil {
		return verdict.WithProblem(err)
	}
	return verdict
}

// finishCheck saves the state first, since the next check would be blind without it.
func (p process) finishCheck(s *settings, catalog *ops.Catalog, verdict check.Verdict) int {
	if err := catalog.Checker().Store.Save(); err != nil {
		verdict = verdict.WithProblem(err)
	}
	return p.printCheck(s, verdict)
}

func (p process) printCheck(s *settings, verdict check.Verdict) int {
	if _, err := fmt.Fprint(p.stdout, render.Verdict(verdict, s.format)); err != nil {
		return p.fail(cmp.Or(verdict.Status.ExitCode(), health.Unknown.ExitCode()), fmt.Errorf("the report could not be printed: %w", err))
	}
	if verdict.Problem != nil && s.format == "prometheus" {
		p.fail(0, verdict.Problem) // the metrics have no place for its words
	}
	return verdict.Status.ExitCode()
}
