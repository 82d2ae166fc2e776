package timeops

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"aimpipe/internal/fault"
	"aimpipe/internal/fleet"
	"aimpipe/internal/health"
	"aimpipe/internal/health/check"
	"aimpipe/internal/health/expect"
	"aimpipe/ops/internal/audit"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

const (
	// likeEventsListed is how many like events of a record are listed before they become one row, unless record_name asks for it.
	likeEventsListed = 5
	// overviewBytes leaves room for some notes in the default budget. Events are mostly times, which take a token for two bytes.
	overviewBytes = 4000
	// membersAtOnce bounds the memory that the reads of a fleet's members take together.
	membersAtOnce = 4
)

type eventsParams struct {
	RecordName nameList `json:"record_name,omitzero" alias:"record_key,key,name,record,records,record_names" doc:"Only these records, with every change: a key, a list of keys, or a pattern."`
	spanParams
	instance.Tagged
}

// asksFor reports whether the record is among those of record_name. Without that param, each is.
func (p eventsParams) asksFor(key string) bool {
	return len(p.RecordName.All) == 0 || slices.ContainsFunc(p.RecordName.All, func(name string) bool { return expect.NameCovers(name, key) })
}

type eventsResult struct {
	Events    []health.TimelineEvent `json:"events" doc:"In order of time."`
	Unchecked []string               `json:"unchecked,omitempty" doc:"The expectations that could not be judged."`
}

// Events is the op that works out what happened in a span of the past.
type Events struct {
	Instances *instance.Set
	Checker   *check.Checker
	Audit     audit.Log
}

// Add registers the op.
func (e *Events) Add(registry *pipeline.Registry) {
	registry.Add(pipeline.Define(pipeline.Op[eventsParams, eventsResult]{
		Name: "events",
		Summary: "Gives what happened in a span of the past, across records and members: faults by today's expectations, " +
			"outages, restarts, changed settings, who wrote what, and anomalies.",
		Brief:     "events(since,tag?): what happened",
		Keywords:  "happened last night overnight yesterday timeline incident who changed wrote audit log alarms faults restart outage",
		Example:   `[{"op":"events","params":{"since":"15m"}}]`,
		Rows:      "events",
		MixedRows: true,
		UsesRoots: true,
		Check: func(p eventsParams) error {
			return cmp.Or(p.checkRequired(e.Instances), e.Instances.CheckTagged(p.Tagged))
		},
		Run: e.run,
	}))
}

func (e *Events) run(c *pipeline.Call, p eventsParams) (result eventsResult, err error) {
	calendar, _ := e.Instances.Calendar(p.Tz) // Check has refused an unknown zone
	defer instance.PutInZone(c, calendar, &err)
	// The calendar goes by whether it was used to read a local time.
	if _, err := p.parse(calendar, time.Now()); err != nil {
		return eventsResult{}, err
	}
	if p.Tag != "" {
		result, err = e.ofMembers(c, p)
	} else {
		result, err = e.ofInstance(c, p, time.Time{})
	}
	if err != nil {
		return eventsResult{}, err
	}
	health.SortEvents(result.Events)
	for i, event := range result.Events {
		event.Message = calendar.Reword(event.Message)
		result.Events[i] = event.InZone(calendar.ResultZone())
	}
	for i, what := range result.Unchecked {
		result.Unchecked[i] = calendar.Reword(what)
	}
	if len(p.RecordName.All) == 0 {
		result.Events = health.Condense(result.Events, overviewBytes)
	}
	if result.Events == nil {
		result.Events = []health.TimelineEvent{}
	}
	return result, nil
}

// ofMembers reads the same span of each member. One that fails makes the result partial.
func (e *Events) ofMembers(c *pipeline.Call, p eventsParams) (all eventsResult, err error) {
	members, _ := e.Instances.Tagged(p.Tag) // Check has refused an unknown tag
	var now time.Time
	c.Aside(func(c *pipeline.Call) { // Each member's own read gives its notes.
		group, _ := e.Instances.OpenTagged(c, p.Tagged)
		defer group.Close()
		now = group.Now(c)
	})
	results, failures := make([]eventsResult, len(members)), make([]error, len(members))
	var reads errgroup.Group
	reads.SetLimit(membersAtOnce)
	for i, member := range members {
		reads.Go(func() error {
			own := p
			own.Endpoint = member.Name
			notes := c.Aside(func(c *pipeline.Call) { results[i], failures[i] = e.ofInstance(c, own, now) })
			for _, note := range notes {
				if note.Kind != fault.NoteRoutine {
					c.AddNote(fault.Note{Kind: note.Kind, Text: member.Name + ": " + note.Text})
				}
			}
			return nil
		})
	}
	_ = reads.Wait() // the failures are kept apart
	if !slices.Contains(failures, nil) {
		return all, failures[0]
	}
	for i, member := range members {
		if failures[i] != nil {
			c.AddNote(fault.Partial("%s was not read: %s", member.Name, fault.Full(failures[i])))
		}
		all.Events = append(all.Events, results[i].Events...)
		for _, what := range results[i].Unchecked {
			all.Unchecked = append(all.Unchecked, member.Name+": "+what)
		}
	}
	return all, nil
}

// ofInstance counts an age back from fleetNow, or from the instance's own now if that is zero.
func (e *Events) ofInstance(c *pipeline.Call, p eventsParams, fleetNow time.Time) (eventsResult, error) {
	in, err := e.Instances.Open(c, p)
	if err != nil {
		return eventsResult{}, err
	}
	defer in.Close()
	workspace, _ := e.Instances.Workspace(c) // outside a project there are no expectations
	rules, err := e.Checker.RulesFor(in.Member, workspace)
	if err != nil {
		return eventsResult{}, err
	}
	span, err := spanOf(c, in, p, cmp.Or(fleetNow, in.Now(c)))
	if err != nil {
		return eventsResult{}, err
	}
	var anomalies []health.TimelineEvent
	var searching sync.WaitGroup
	relay := newRelay(p, span.From)
	searching.Go(func() { anomalies = e.findAnomalies(c, in, p, span, relay.batches) })
	past, err := judgeAndRelay(c, in, rules, span, relay)
	searching.Wait()
	if err != nil {
		return eventsResult{}, in.Explain(err)
	}
	if err := dropReadings(c, in, &past); err != nil {
		c.AddNote(fault.Partial("the changes of %s may be a sensor's readings: %s", fault.Join(past.MayBeSensors, 5), fault.Full(err)))
	}
	for _, found := range anomalies {
		addAlsoToSilences(found, past.Events, span)
	}
	anomalies = slices.DeleteFunc(anomalies, func(found health.TimelineEvent) bool {
		return isToldByChanges(found, past.Events) || isToldByFaults(found, past.Events, span)
	})
	result := eventsResult{Events: slices.Concat(e.findWrites(c, in, p, span), past.Events, anomalies)}
	if rules != nil && past.Unjudged.Status != health.OK {
		result.Unchecked = past.Unjudged.Unchecked
	}
	return result, nil
}

func judgeAndRelay(c *pipeline.Call, in *fleet.Instance, rules expect.Rules, span check.Span, to *relay) (check.Past, error) {
	defer close(to.batches)
	span.Observe = to.add
	past, err := check.JudgePast(c, in, rules, span)
	if err == nil {
		to.flush()
	}
	return past, err
}

func spanOf(c *pipeline.Call, in *fleet.Instance, p eventsParams, now time.Time) (span check.Span, err error) {
	calendar, _ := in.Calendar(p.Tz) // Check has refused an unknown zone
	named, err := p.parse(calendar, now)
	if err != nil {
		return span, err
	}
	span.From, span.To = named.since, named.lastInstant()
	// What has not happened yet is not unrecorded.
	if span.To.IsZero() || span.To.After(now) && span.To.After(time.Now()) {
		span.To = check.EndFor(c, in, now)
	}
	if span.To.Before(span.From) {
		return span, fault.Invalid("the span starts at %s, after the past ends", calendar.Format(span.From)).
			WithHint("give a time before %s", calendar.Format(now))
	}
	span.Names, span.MaxRows = p.RecordName.All, likeEventsListed
	if len(span.Names) > 0 {
		span.MaxRows = mostRows
	}
	return span, nil
}
