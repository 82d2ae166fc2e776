package monitor

import (
	"context"
	"encoding/json"
	"sync"

	"aimpipe/ops"
	"aimpipe/pipeline"
)

// Look is how diagnose is to look at each instance.
type Look struct {
	Look     string  `json:"look,omitempty"`
	Seconds  float64 `json:"seconds,omitempty"`
	Counters bool    `json:"counters,omitempty"`
}

// diagnosis is the result of diagnose.
type diagnosis struct {
	Status    Status    `json:"status"`
	Findings  []Finding `json:"findings"`
	Unchecked []string  `json:"unchecked"`
	Records   []record  `json:"records"`
}

// Discover returns the instances that answer. It also returns an error if a socket did not, since that may be one too.
func Discover(ctx context.Context, registry *pipeline.Registry) ([]ops.Member, error) {
	var rows []struct {
		Endpoint string `json:"endpoint"`
	}
	params := struct {
		Required bool `json:"required"`
	}{true}
	notes, err := runOp(ctx, registry, "discover_instances", params, &rows)
	if err != nil {
		return nil, err
	}
	instances := make([]ops.Member, len(rows))
	for i, row := range rows {
		instances[i] = ops.Member{Name: row.Endpoint, Endpoint: row.Endpoint}
	}
	if len(notes) > 0 {
		return instances, pipeline.Errorf(pipeline.Unreachable, "%s", notes[0]).
			WithHint("if that is no instance, name the ones to check with --connect, --fleet or --discover-dir")
	}
	return instances, nil
}

// Diagnose judges the instances side by side, so that all the dead ones cost one timeout.
func Diagnose(ctx context.Context, registry *pipeline.Registry, instances []ops.Member, look Look) Report {
	subjects := make([]Subject, len(instances))
	var all sync.WaitGroup
	for i, instance := range instances {
		all.Go(func() { subjects[i] = diagnose(ctx, registry, instance, look) })
	}
	all.Wait()
	return Report{Instances: subjects}.summarized()
}

func diagnose(ctx context.Context, registry *pipeline.Registry, instance ops.Member, look Look) Subject {
	params := struct {
		Look
		Endpoint string `json:"endpoint"`
	}{look, instance.Endpoint}
	var found diagnosis
	notes, err := runOp(ctx, registry, "diagnose", params, &found)
	s := Subject{Name: instance.Name, Endpoint: instance.Endpoint, Status: OK, Findings: []Finding{}, Notes: notes}
	switch {
	case err == nil:
		s.up, s.records = new(true), found.Records
		s.take(found)
	case ctx.Err() == nil && (err.Code == pipeline.Unreachable || err.Code == pipeline.Timeout):
		s.up = new(false)
		s.find(Finding{Severity: Critical, Kind: "unreachable", Message: wording(err)})
	default:
		s.cannotJudge(wording(err))
	}
	return s
}

func (s *Subject) take(d diagnosis) {
	s.Status = worse(s.Status, d.Status)
	s.Findings = append(s.Findings, d.Findings...)
	s.Unchecked = append(s.Unchecked, d.Unchecked...)
}

// runOp runs one op as a call of its own, and decodes its result.
func runOp(ctx context.Context, registry *pipeline.Registry, op string, params, result any) (notes []string, err *pipeline.Error) {
	list, _ := json.Marshal([]struct { // plain data
		Op     string `json:"op"`
		Params any    `json:"params"`
	}{{op, params}})
	report := registry.Execute(ctx, pipeline.Request{Arguments: list, Literal: true})
	if report.Err != nil {
		return nil, report.Err
	}
	step := report.Steps[0]
	if step.Err != nil {
		return step.Notes, step.Err
	}
	if err := json.Unmarshal([]byte(step.Value), result); err != nil {
		return step.Notes, pipeline.Errorf(pipeline.Unsupported, "the result of %s cannot be read: %v", op, err)
	}
	return step.Notes, nil
}
