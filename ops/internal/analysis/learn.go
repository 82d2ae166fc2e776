package analysis

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/health/expect"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

// Learn watches the instances side by side, and drafts expectations that they all pass.
func (d *Diagnoser) Learn(ctx context.Context, endpoints []string, length time.Duration) (string, error) {
	runs, failures := make([]expect.Run, len(endpoints)), make([]error, len(endpoints))
	var all sync.WaitGroup
	for i, endpoint := range endpoints {
		all.Go(func() { runs[i], failures[i] = d.learnOne(ctx, endpoint, length) })
	}
	all.Wait()
	if err := cmp.Or(failures...); err != nil {
		return "", err
	}
	return expect.Draft(runs, length)
}

// learnOne runs as an op of a registry of its own, since only an op has a call, and no client is to see this one.
func (d *Diagnoser) learnOne(ctx context.Context, endpoint string, length time.Duration) (run expect.Run, err error) {
	registry := pipeline.NewRegistry(pipeline.Options{})
	registry.Add(pipeline.Define(pipeline.Op[instance.Target, bool]{Name: "learn", Summary: "Watches an instance.",
		Run: instance.Reading(d.Instances, func(c *pipeline.Call, client aimx.Client, _ instance.Target) (bool, error) {
			l, err := d.gather(gatherer{call: c, client: client.Sparing(), plan: plan{duration: length, learning: true}})
			if errors.Is(err, errInterrupted) {
				return false, pipeline.Errorf(pipeline.Conflict, "%s: %v", endpoint, err).WithHint("learn from an undisturbed run")
			}
			if err == nil {
				run = l.learnt(endpoint)
			}
			return true, err
		})}))
	name, _ := json.Marshal(endpoint) // any text can be written
	report := registry.Execute(ctx, pipeline.Request{Arguments: fmt.Appendf(nil, `[{"op":"learn","params":{"endpoint":%s}}]`, name), Literal: true})
	if report.Err != nil {
		return run, report.Err
	}
	if failure := report.Steps[0].Err; failure != nil {
		return run, failure
	}
	return run, nil
}

func (l *look) learnt(name string) (run expect.Run) {
	var unseen []string
	for _, f := range l.feeds {
		s := f.summary
		s.Values, s.Unseen = f.fresh, !f.sensed()
		if f.followed {
			s.Gap = max(s.Gap, l.after.asked.Sub(later(f.newest, l.before.got)))
		}
		filters := slices.ContainsFunc(l.inputs(f), func(input *feed) bool { return input.fresh >= expect.FrozenValues })
		s.Idle = f.fresh == 0 && (filters || f.counted() && f.Count == 0 || f.stamped() && f.Stamp.IsZero())
		if s.Unseen {
			unseen = append(unseen, s.Key)
		}
		run.Records = append(run.Records, s)
	}
	if unseen != nil {
		run.Remarks = append(run.Remarks, fmt.Sprintf("%s: not watched: %s", name, pipeline.Join(unseen, namesShown)))
	}
	for _, f := range l.judge().verdict().Findings {
		if f.Severity != "info" {
			run.Remarks = append(run.Remarks, fmt.Sprintf("%s was not healthy: %s %s: %s", name, f.Kind, f.RecordKey, f.Message))
		}
	}
	return run
}
