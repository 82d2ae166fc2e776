package check

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/fleet"
	"aimpipe/internal/health"
	"aimpipe/internal/timespec"
)

// Discover returns the instances that answer, and those that the state file knows from the same folders,
// which must not pass by having vanished. It also returns an error if another socket did not answer, since that may be one too.
func (c *Checker) Discover(ctx context.Context) ([]fleet.Member, error) {
	scope := c.Fleet.NewScope()
	defer scope.Close()
	probes, _ := scope.Discover(ctx, "") // only a tag can be wrong
	var members []fleet.Member
	for _, probe := range fleet.Answering(probes) {
		members = append(members, probe.Member)
	}
	isMember := func(endpoint aimx.Endpoint) bool {
		return slices.ContainsFunc(members, func(m fleet.Member) bool { return m.Endpoint.Place() == endpoint.Place() })
	}
	for _, place := range c.Store.placesInFile() {
		endpoint, err := aimx.ParseEndpoint(place)
		if err == nil && endpoint.Scheme == aimx.Unix && c.isSearched(filepath.Dir(endpoint.Address)) && !isMember(endpoint) {
			members = append(members, fleet.Member{Endpoint: endpoint})
		}
	}
	if members == nil {
		return nil, c.Fleet.NoneFound(probes)
	}
	strangers := slices.DeleteFunc(probes, func(probe fleet.Probe) bool { return isMember(probe.Endpoint) })
	if len(strangers) > 0 {
		return members, fault.New(fault.CodeUnreachable, "no answer from %s", c.Fleet.Failures(strangers)).
			WithHint("if that is no instance, name the ones to check with --connect, --fleet or --discover-dir")
	}
	return members, nil
}

// isSearched reports whether discovery looks in a folder, which may have gone along with its socket.
func (c *Checker) isSearched(dir string) bool {
	info, _ := os.Stat(dir)
	return slices.ContainsFunc(c.DiscoverDirs, func(searched string) bool {
		other, _ := os.Stat(searched)
		return filepath.Clean(searched) == dir || os.SameFile(info, other)
	})
}

// Plan says how to check each instance of a fleet.
type Plan struct {
	Request Request
	// Since, if set, is the time from which the past is judged, in place of the present. An age
	// counts back from now, or from the latest end if all the instances are recordings.
	Since string
	// SinceLastRun also judges what was recorded since the run that saved the state.
	SinceLastRun bool
	// Zone is that of the times in messages. If it is nil, they are in UTC.
	Zone *time.Location

	now time.Time // the one that Since counts back from
}

// CheckAll judges instances side by side, so that all the dead ones cost one timeout.
func (c *Checker) CheckAll(ctx context.Context, members []fleet.Member, plan Plan) Verdict {
	plan.Zone = cmp.Or(plan.Zone, time.UTC)
	instances, notes := make([]*fleet.Instance, len(members)), make([]fault.NoteList, len(members))
	for i, member := range members {
		instances[i] = c.Fleet.Open(member.Endpoint, &notes[i])
	}
	if plan.Since != "" {
		plan.now = fleet.LatestNow(ctx, instances)
	}
	subjects := make([]Subject, len(members))
	var all sync.WaitGroup
	for i, member := range members {
		all.Go(func() { subjects[i] = c.checkMember(ctx, member, instances[i], plan, &notes[i]) })
	}
	all.Wait()
	return Verdict{Instances: subjects}.Summarized()
}

func (c *Checker) checkMember(ctx context.Context, member fleet.Member, in *fleet.Instance, plan Plan, notes *fault.NoteList) Subject {
	defer in.Close()
	subject := NewSubject(member.Label())
	subject.Endpoint = member.Endpoint.String()
	if plan.Since != "" {
		c.checkSince(ctx, in, plan, &subject, notes)
	} else {
		c.checkPresent(ctx, in, plan, &subject, notes)
	}
	for _, note := range notes.All() {
		subject.Notes = append(subject.Notes, note.Text)
	}
	if fault.IsPartial(notes.All()) && subject.Status == health.OK {
		subject.AddUnknown(CutShort)
	}
	return subject
}

// CutShort is what a subject with a partial result has not judged.
const CutShort = "what its result lacks, since it was cut short"

func (c *Checker) checkPresent(ctx context.Context, in *fleet.Instance, plan Plan, subject *Subject, notes fault.Noter) {
	known := c.Store.get(in.Endpoint.Place().String())
	plan.Request.Zone = plan.Zone
	diagnosis, err := c.Diagnose(ctx, in, plan.Request, notes)
	switch {
	case err == nil:
		subject.Report = diagnosis.Report
		subject.Records = diagnosis.Records
		subject.Up = new(true)
	case ctx.Err() != nil:
		subject.AddUnknown("everything, since it had not answered when the check had to end")
	case fault.IsDown(err):
		subject.Up = new(false)
		message := fault.Full(in.Explain(err))
		if in.Name == "" && !known.Seen.IsZero() && c.Store.file.Path != "" {
			message += "; it was last seen at " + timespec.Format(known.Seen, plan.Zone) + ", and is expected until the state file is deleted"
		}
		subject.AddFinding(health.Finding{Severity: health.Critical, Kind: health.Unreachable, Message: message})
	default:
		subject.AddUnknown(fault.Full(in.Explain(err)))
	}
	if plan.SinceLastRun && !in.IsRecording() {
		c.addRecordedPast(ctx, in, &subject.Report, cmp.Or(known.PastJudgedTo, known.Seen), plan.Zone)
	}
}

func (c *Checker) checkSince(ctx context.Context, in *fleet.Instance, plan Plan, subject *Subject, notes fault.Noter) {
	now := EndFor(ctx, in, plan.now)
	calendar, _ := in.Calendar("") // the fleet has refused an unknown zone
	from, err := calendar.Parse("--since", plan.Since, plan.now)
	if err == nil && !from.Before(now) {
		err = fault.Invalid("--since is not before %s, where the past ends", timespec.Format(now, plan.Zone)).WithHint("give an earlier time, or an age such as 8h")
	}
	var report health.Report
	if err == nil {
		report, _, err = c.checkPast(ctx, in, Span{From: from, To: now}, plan.Zone)
	}
	if err != nil {
		subject.AddUnknown(fault.Full(in.Explain(err)))
		return
	}
	subject.Report = report
	notes.AddNote(fault.Routine("judged from %s to %s", timespec.Format(from, plan.Zone), timespec.Format(now, plan.Zone)))
}
