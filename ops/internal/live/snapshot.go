package live

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/fleet"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/sample"
	"aimpipe/internal/timespec"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

const (
	// namesShown is how many records a note names before it counts the rest.
	namesShown  = 6
	readsAtOnce = 64
)

// Why a record is left out of a snapshot.
const (
	leftMailbox  = "mailbox"
	leftEmpty    = "no value"
	leftQuiet    = "quiet ring"
	leftUnknown  = "nothing to peek at, in a buffer of unknown kind"
	leftHidden   = "remote access off"
	leftUnstored = "nothing stored by then"
	// These two are limits and not the record's own state, so they make the result partial.
	leftRefused = "cannot be read"
	leftUntried = "too many rings, narrow with record_key"
)

type snapshotParams struct {
	instance.Matching
	instance.AtParams
	instance.Target
}

type snapshotResult = pipeline.Raw[map[string]json.RawMessage]

func (o *Ops) snapshot() *pipeline.Definition {
	return define(o, pipeline.Op[snapshotParams, snapshotResult]{
		Name: "snapshot",
		Summary: "Gives the current values of all records, by key, or those that they had at a time. A note says when it was taken, and names those left out, mailboxes among them. " +
			"It waits up to 3 s for rings that cannot be peeked.",
		Brief:    "snapshot(key?,at?)",
		Keywords: "all every values dump whole state overview at once",
		Example:  `[{"op":"snapshot","params":{"record_key":"sensor"}}]`,
		Check:    func(p snapshotParams) error { return p.Check(o.instances) },
		Waits:    func(p snapshotParams) time.Duration { return p.Wait.Duration() },
		Run:      instance.Opening(o.instances, snapshot),
	})
}

// snapshotEntry is one record's part in a snapshot: a value, or why there is none.
type snapshotEntry struct {
	record  aimx.Record
	value   json.RawMessage
	whyLeft string
	refusal error
}

// snapshotRun is one snapshot of present values that is under way.
type snapshotRun struct {
	call     *pipeline.Call
	client   aimx.Client
	ringWait time.Duration
}

func snapshot(c *pipeline.Call, in *fleet.Instance, p snapshotParams) (snapshotResult, error) {
	records, err := selectRecords(c, in.Client, p.Matching)
	if err != nil {
		return "", err
	}
	if p.At != "" {
		return snapshotAt(c, in, p.AtParams, records)
	}
	traits, err := in.Client.Traits(c)
	if err != nil {
		return "", err
	}
	var all, plain, rings []*snapshotEntry
	for _, r := range records {
		entry := &snapshotEntry{record: r}
		all = append(all, entry)
		switch {
		case r.Buffer == aimx.Mailbox:
			entry.whyLeft = leftMailbox
		case r.Buffer == aimx.Ring && !traits.PeeksRings:
			rings = append(rings, entry)
		default:
			plain = append(plain, entry)
		}
	}
	run := snapshotRun{call: c, client: in.Client, ringWait: p.RingWait()}
	began := time.Now()
	parts, ctx := errgroup.WithContext(c)
	if traits.Board {
		parts.SetLimit(1) // it may not have the heap for both parts at once
	}
	parts.Go(func() error {
		return forEach(ctx, plain, readsAtOnce, func(ctx context.Context, entry *snapshotEntry) error { return run.read(ctx, entry, 0, leftEmpty) })
	})
	parts.Go(func() error { return run.readRings(ctx, rings) })
	if err := parts.Wait(); err != nil {
		return "", err
	}
	noteWhenTaken(c, in, p.Tz, began)
	if traits.Board && slices.ContainsFunc(rings, func(ring *snapshotEntry) bool { return ring.whyLeft == leftQuiet }) {
		c.Note("could not tell a quiet ring from one with no free reader slot")
	}
	return assemble(c, all)
}

// noteWhenTaken gives the time of a snapshot that has just ended. Waiting for a slow ring makes that a span.
func noteWhenTaken(c *pipeline.Call, in *fleet.Instance, zone string, began time.Time) {
	const oneMoment = 500 * time.Millisecond
	calendar, _ := in.Calendar(zone) // Check has refused an unknown zone.
	switch {
	case in.IsRecording():
		c.Note("taken at %s, the end of the recording", calendar.Format(in.Now(c)))
	case time.Since(began) < oneMoment:
		c.Note("taken at %s", calendar.Format(began))
	default:
		c.Note("taken from %s to %s", calendar.Format(began), calendar.Format(time.Now()))
	}
}

func snapshotAt(c *pipeline.Call, in *fleet.Instance, at instance.AtParams, records []aimx.Record) (snapshotResult, error) {
	query := sample.Query{Optional: true}
	for _, r := range records {
		query.Keys = append(query.Keys, r.Key)
	}
	stored, err := at.ValuesAt(c, in, query)
	if err != nil {
		return "", err
	}
	values := map[string]json.RawMessage{}
	for _, s := range stored {
		values[s.Key] = s.Data
	}
	zone := stored[0].At.Location()
	c.Note("the values are from %s (%s) to %s", timespec.Format(stored[0].At, zone), stored[0].Key, timespec.Format(stored[len(stored)-1].At, zone))
	entries := make([]*snapshotEntry, len(records))
	for i, r := range records {
		entries[i] = &snapshotEntry{record: r, value: values[r.Key], whyLeft: leftUnstored}
	}
	return assemble(c, entries)
}

// selectRecords returns those that m matches. It asks for the listing only to match types, which no smaller reply has.
func selectRecords(c *pipeline.Call, client aimx.Client, m instance.Matching) ([]aimx.Record, error) {
	// The index is kept, so only asking shows that the instance is still there.
	if err := client.Ping(c); err != nil {
		return nil, err
	}
	all, err := client.Index(c)
	if err != nil || m.RecordKey == "" {
		return all, err
	}
	if matches := m.Filter(all); aimx.IsPattern(m.RecordKey) && len(matches) > 0 {
		return matches, nil
	}
	for i := range all {
		listed, err := client.Record(c, all[i].Key)
		if isPartialForLackOfRoom(c, err, "record_key was matched against keys only") {
			break
		}
		if err != nil {
			return nil, err
		}
		all[i].Type = listed.Type
	}
	records := m.Filter(all)
	if len(records) == 0 {
		return nil, m.NoMatch(all)
	}
	return records, nil
}

// forEach works on so many entries at once, and stops at the first error.
func forEach(ctx context.Context, entries []*snapshotEntry, atOnce int, do func(context.Context, *snapshotEntry) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for _, entry := range entries {
		if ctx.Err() != nil {
			return cmp.Or(group.Wait(), ctx.Err())
		}
		group.Go(func() error { return do(ctx, entry) })
	}
	return group.Wait()
}

// read fails the whole snapshot if the instance is gone, since a part of one would pass for a change.
func (run snapshotRun) read(ctx context.Context, entry *snapshotEntry, wait time.Duration, ifNoValue string) error {
	value, err := run.client.Get(ctx, entry.record.Key, wait)
	switch {
	case fault.Is(err, fault.CodeNoValue) && entry.record.Buffer == aimx.UnknownBuffer:
		entry.whyLeft = leftUnknown
	case fault.Is(err, fault.CodeNoValue):
		entry.whyLeft = ifNoValue
	case fault.Is(err, fault.CodeDenied):
		entry.whyLeft = leftHidden
	case fault.Is(err, fault.CodeUnsupported), fault.Is(err, fault.CodeLimit), fault.Is(err, fault.CodeInternal):
		entry.whyLeft, entry.refusal = leftRefused, err
	case err != nil:
		return err
	}
	entry.value = value
	return run.call.Hold(len(value))
}

func assemble(c *pipeline.Call, entries []*snapshotEntry) (snapshotResult, error) {
	var result rawjson.Object
	var refusal error
	left := map[string][]string{}
	for _, entry := range entries {
		refusal = cmp.Or(refusal, entry.refusal)
		if entry.value != nil {
			result.Add(entry.record.Key, string(entry.value))
		} else {
			left[entry.whyLeft] = append(left[entry.whyLeft], entry.record.Key)
		}
	}
	if result.IsEmpty() && len(left) == 1 && fault.Is(refusal, fault.CodeLimit) {
		return "", refusal
	}
	if refusal != nil {
		c.Note("%s", fault.Full(refusal))
	}
	var groups []string
	for _, why := range []string{leftMailbox, leftEmpty, leftQuiet, leftUnknown, leftHidden, leftRefused, leftUnstored, leftUntried} {
		if keys := left[why]; keys != nil {
			groups = append(groups, fault.Join(keys, namesShown)+" ("+why+")")
		}
	}
	note := fault.Caveat("left out: %s", strings.Join(groups, "; "))
	if left[leftRefused] != nil || left[leftUntried] != nil {
		note.Kind = fault.NotePartial
	}
	if groups != nil {
		c.AddNote(note)
	}
	return snapshotResult(result.String()), nil
}
