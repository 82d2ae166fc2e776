// Package check gets the evidence that package health judges: from a running instance (live.go), or from
// its past (reader.go), for a diagnosis (replay.go) or a whole span (span.go). It keeps what was learnt between
// runs, and sums up the reports on a fleet.
package check

import (
	"context"
	"os"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/fleet"
	"aimpipe/internal/health"
	"aimpipe/internal/health/expect"
)

// Checker judges the instances of a fleet. It is safe for concurrent use.
type Checker struct {
	Fleet *fleet.Fleet
	// DiscoverDirs are the folders in which the fleet looks for sockets.
	DiscoverDirs []string
	Expectations *expect.Source
	Store        *Store
}

// Mode says how long an instance is observed.
type Mode string

// The modes. With none, the observation takes [Request.Length].
const (
	// Thorough goes on past the length while that would settle a question.
	Thorough Mode = "thorough"
	// Quick takes one listing, and compares it with that of the last quick observation.
	Quick Mode = "quick"
	// Scrape is like Quick, but goes on for the length if an expectation is about values.
	Scrape Mode = "scrape"
)

// Filter picks the records that a diagnosis is about.
type Filter interface {
	Filter([]aimx.Record) []aimx.Record
	// NoMatch is the error for when it has picked none of these.
	NoMatch([]aimx.Record) *fault.Error
}

// Request says how to diagnose an instance.
type Request struct {
	Mode   Mode
	Length time.Duration
	// Until, if set, is when a thorough observation ends at the latest.
	Until time.Time
	// At, if set, is a time in the instance's recording. The length up to then is judged.
	At time.Time
	// Zone is that of the times in the findings of a recording. Without it they are in UTC.
	Zone *time.Location
	// Filter may be nil.
	Filter Filter
	// Workspace is the folder whose expectations apply, unless a file of them was named.
	Workspace string
	// Progress, if set, is called now and then during a wait.
	Progress func(done, total time.Duration)
}

func (r Request) options(rules expect.Rules) health.Options {
	options := health.Options{Rules: rules, IsOneLook: true}
	if r.Filter != nil {
		options.Filter = r.Filter.Filter
	}
	return options
}

// checkFilter fails if the request asks about none of an instance's records.
func (r Request) checkFilter(records []aimx.Record) error {
	if r.Filter != nil && len(r.Filter.Filter(records)) == 0 {
		return r.Filter.NoMatch(records)
	}
	return nil
}

// Diagnosis is the report on an instance, and its last listing.
type Diagnosis struct {
	health.Report
	Records []aimx.Record
}

// RulesFor returns the expectations for one instance, as their file has them now. workspace may be empty.
func (c *Checker) RulesFor(member fleet.Member, workspace string) (expect.Rules, error) {
	rules, err := c.Expectations.Rules(workspace)
	if err != nil {
		return nil, err
	}
	members, _ := c.Fleet.Tagged("") // only a tag can be wrong
	var known []string
	for _, m := range members {
		if m.Name != "" {
			known = append(append(known, m.Name), m.Tags...)
		}
	}
	return rules.For(member.Label(), member.Tags), rules.CheckTags(known)
}

// Diagnose observes an instance, or replays its recording, and judges it. If ctx ends meanwhile, it judges what it has seen.
func (c *Checker) Diagnose(ctx context.Context, in *fleet.Instance, request Request, notes fault.Noter) (Diagnosis, error) {
	rules, err := c.RulesFor(in.Member, request.Workspace)
	if err != nil {
		return Diagnosis{}, err
	}
	if _, err := os.Stat(request.Workspace); request.Workspace != "" && rules == nil && err != nil {
		notes.AddNote(fault.Caveat("no expectation was applied, since the workspace cannot be read: %v", err))
	}
	if !request.At.IsZero() || in.IsRecording() {
		return diagnoseRecording(ctx, in, request, rules, notes)
	}
	return c.diagnoseLive(ctx, in.Client, request, rules, notes)
}

// nothingChecked is the diagnosis when there was too little evidence to judge.
func nothingChecked(why string, notes fault.Noter) Diagnosis {
	notes.AddNote(fault.Caveat("nothing could be checked"))
	report := health.NewReport()
	report.AddUnknown(why)
	return Diagnosis{Report: report}
}

// describe asks an instance, or the client of a recording, for what a Judge or a Timeline begins with.
func describe(ctx context.Context, client aimx.Client) (structure health.Structure, first health.Listing, err error) {
	// The traits are asked first, so that connecting does not count as time that the listing took.
	structure.Traits, err = client.Traits(ctx)
	if err != nil {
		return structure, first, err
	}
	structure.Graph, err = client.Nodes(ctx)
	if err != nil && !fault.Is(err, fault.CodeLimit) && !fault.Is(err, fault.CodeUnsupported) {
		return structure, first, err
	}
	first, err = timeListing(ctx, client.Records)
	if fault.Is(err, fault.CodeLimit) {
		structure.NoCounters = cannotList(err)
		first, err = timeListing(ctx, client.Index)
	}
	return structure, first, err
}

func timeListing(ctx context.Context, list func(context.Context) ([]aimx.Record, error)) (health.Listing, error) {
	asked := time.Now()
	records, err := list(ctx)
	return health.Listing{Records: records, Asked: asked, Got: time.Now()}, err
}

func cannotList(err error) string { return "the counters cannot be listed: " + fault.Full(err) }
