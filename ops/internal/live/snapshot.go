package live

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fleet"
	samples "aimpipe/internal/sample"
	"aimpipe/internal/source"
	"aimpipe/internal/timespec"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
	"aimpipe/pipeline/rawjson"
)

const (
	// namesShown is how many records a note names before it counts the rest.
	namesShown    = 6
	readsTogether = 64
	// ringsTogether stays under the subscriptions that one connection may hold.
	ringsTogether = 20
	// ringTurns is for how many waits' time a snapshot goes on starting waits for rings.
	ringTurns = 3
	// recount is the first pause before the counters are asked which rings are moving.
	// Each later one is three times as long, since the instance lists every record for it.
	recount = 300 * time.Millisecond
)

// Why a record is left out, in the order of the note.
const (
	leftMailbox  = "mailbox"
	leftEmpty    = "no value"
	leftQuiet    = "quiet ring"
	leftUnknown  = "nothing to peek at, in a buffer of unknown kind"
	leftHidden   = "remote access off"
	leftRefused  = "cannot be read"
	leftUnstored = "nothing stored by then"
	leftUntried  = "too many rings, narrow with record_key"
)

type snapshotParams struct {
	instance.Matching
	instance.AtParams
	instance.Target
}

type snapshotResult = pipeline.Raw[map[string]json.RawMessage]

func snapshotOp(instances *instance.Set) *pipeline.Definition {
	return pipeline.Define(pipeline.Op[snapshotParams, snapshotResult]{
		Name: "snapshot",
		Summary: "Gives the current values of all records, by key, or those that they had at a time. A note names those left out, mailboxes among them. " +
			"It waits up to 3 s for rings that cannot be peeked.",
		Brief:    "snapshot(key?,at?)",
		Keywords: "all every values dump whole state overview at once",
		Example:  `[{"op":"snapshot","params":{"record_key":"sensor"}}]`,
		Check:    func(p snapshotParams) error { return cmp.Or(p.Check(), instance.Check[snapshotParams](instances)(p)) },
		Waits:    func(p snapshotParams) time.Duration { return p.Wait.Duration() },
		Run:      instance.Opening(instances, snapshot),
	})
}

// reading is one record's part in a snapshot: a value, or why there is none.
type reading struct {
	aimx.Record
	value   json.RawMessage
	left    string
	refusal error
}

// shot is one snapshot under way. Its context ends with the first failure.
type shot struct {
	context.Context
	fail   context.CancelCauseFunc
	call   *pipeline.Call
	client aimx.Client
	wait   time.Duration // for a ring
}

func snapshot(c *pipeline.Call, in *fleet.Instance, p snapshotParams) (snapshotResult, error) {
	client := in.Client
	records, err := selected(c, client, p.Matching)
	if err != nil {
		return "", err
	}
	if p.At != "" {
		return snapshotAt(c, in, p.AtParams, records)
	}
	traits, err := client.Traits(c)
	if err != nil {
		return "", err
	}
	readings := make([]reading, len(records))
	var plain, rings []*reading
	for i, r := range records {
		readings[i].Record = r
		switch {
		case r.Buffer == aimx.Mailbox:
			readings[i].left = leftMailbox
		case r.Buffer == aimx.Ring && !traits.PeeksRings:
			rings = append(rings, &readings[i])
		default:
			plain = append(plain, &readings[i])
		}
	}
	s := shot{call: c, client: client, wait: p.RingWait()}
	s.Context, s.fail = context.WithCancelCause(c)
	defer s.fail(nil)
	var work sync.WaitGroup
	work.Go(func() { s.together(plain, readsTogether, func(r *reading) { s.read(r, 0, leftEmpty) }) })
	if traits.Board {
		work.Wait() // it may not have the heap for both at once
	}
	s.awaitRings(rings)
	work.Wait()
	if s.Err() != nil {
		return "", context.Cause(s)
	}
	if traits.Board && slices.ContainsFunc(rings, func(r *reading) bool { return r.left == leftQuiet }) {
		c.Note("could not tell a quiet ring from one with no free reader slot")
	}
	return assemble(c, readings)
}

func snapshotAt(c *pipeline.Call, in *fleet.Instance, at instance.AtParams, records []aimx.Record) (snapshotResult, error) {
	query := samples.Query{Optional: true}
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
	c.Note("the values are from %s (%s) to %s", timespec.Format(stored[0].At, nil), stored[0].Key, timespec.Format(stored[len(stored)-1].At, nil))
	readings := make([]reading, len(records))
	for i, r := range records {
		readings[i] = reading{Record: r, value: values[r.Key], left: leftUnstored}
	}
	return assemble(c, readings)
}

// selected asks for the list of records only to match their types, which nothing smaller has.
func selected(c *pipeline.Call, client aimx.Client, m instance.Matching) ([]aimx.Record, error) {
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
	if len(m.Filter(all)) > 0 {
		client = client.Sparing()
	}
	for i := range all {
		listed, err := client.Record(c, all[i].Key)
		if instance.NoRoom(c, err, "record_key was matched against keys only") {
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

func (s shot) together(readings []*reading, most int, do func(*reading)) {
	queue := make(chan *reading, len(readings))
	for _, r := range readings {
		queue <- r
	}
	close(queue)
	var workers sync.WaitGroup
	for range min(most, len(readings)) {
		workers.Go(func() {
			for r := range queue {
				if s.Err() == nil {
					do(r)
				}
			}
		})
	}
	workers.Wait()
}

// read fails the whole snapshot if the instance is gone, since a part of one would pass for a change.
func (s shot) read(r *reading, wait time.Duration, ifNone string) {
	value, err := s.client.Get(s, r.Key, wait)
	switch {
	case err == nil:
		r.value, err = value, s.call.Hold(len(value))
	case aimx.Is(err, aimx.NoValue) && r.Buffer == aimx.UnknownBuffer:
		r.left, err = leftUnknown, nil
	case aimx.Is(err, aimx.NoValue):
		r.left, err = ifNone, nil
	case aimx.Is(err, aimx.Denied):
		r.left, err = leftHidden, nil
	case aimx.Is(err, aimx.Unsupported), aimx.Is(err, aimx.Limit), aimx.Is(err, aimx.Internal):
		r.left, r.refusal, err = leftRefused, err, nil
	}
	if err != nil {
		s.fail(err)
	}
}

// awaitRings takes the next value of each ring that may have one soon.
func (s shot) awaitRings(rings []*reading) {
	start, last := time.Now(), source.ReadDeadline(s.call)
	await := func(rings []*reading, wait time.Duration) {
		s.together(rings, ringsTogether, func(r *reading) {
			if wait := min(wait, time.Until(last)); wait > 0 && time.Since(start) < ringTurns*s.wait {
				s.read(r, wait, leftQuiet)
			} else {
				r.left = leftUntried
			}
		})
	}
	if len(rings) > ringsTogether {
		now := s.counters()
		for _, r := range rings {
			r.Counters = now[r.Key]
		}
	}
	// Silent rings would take turns at the few subscriptions, so the counters pick those that move.
	for pause := recount; len(rings) > ringsTogether && rings[0].Counters != nil; pause *= 3 {
		remaining := min(s.wait-time.Since(start), time.Until(last)-recount)
		moving, still := s.moved(rings, max(min(pause, remaining), recount))
		if await(moving, s.wait); pause >= remaining {
			for _, r := range still {
				r.left = leftQuiet
			}
			return
		}
		rings = still
	}
	await(rings, s.wait)
}

// counters is empty if the instance has no room to list them.
func (s shot) counters() map[string]*aimx.Counters {
	records, err := s.client.Sparing().Records(s)
	if err != nil && !aimx.Is(err, aimx.Limit) {
		s.fail(err)
	}
	now := make(map[string]*aimx.Counters, len(records))
	for _, r := range records {
		now[r.Key] = r.Counters
	}
	return now
}

// moved pauses, and sorts rings by whether they have produced since the snapshot began.
func (s shot) moved(rings []*reading, pause time.Duration) (moving, still []*reading) {
	select {
	case <-time.After(pause):
	case <-s.Done():
	}
	now := s.counters()
	for _, r := range rings {
		if counters := now[r.Key]; counters != nil && r.Counters != nil && counters.Produced == r.Counters.Produced {
			still = append(still, r)
		} else {
			moving = append(moving, r)
		}
	}
	return moving, still
}

func assemble(c *pipeline.Call, readings []reading) (snapshotResult, error) {
	var result rawjson.Object
	var refusal error
	left, read := map[string][]string{}, 0
	for _, r := range readings {
		refusal = cmp.Or(refusal, r.refusal)
		if r.value != nil {
			result.Add(r.Key, string(r.value))
			read++
		} else {
			left[r.left] = append(left[r.left], r.Key)
		}
	}
	if read == 0 && len(left) == 1 && aimx.Is(refusal, aimx.Limit) {
		return "", refusal
	}
	if e, ok := errors.AsType[*aimx.Error](refusal); ok {
		c.Note("%s; %s", e.Message, e.Hint)
	}
	var groups []string
	for _, why := range []string{leftMailbox, leftEmpty, leftQuiet, leftUnknown, leftHidden, leftRefused, leftUnstored, leftUntried} {
		if keys := left[why]; keys != nil {
			groups = append(groups, pipeline.Join(keys, namesShown)+" ("+why+")")
		}
	}
	if groups != nil {
		c.Note("left out: %s", strings.Join(groups, "; "))
	}
	return snapshotResult(result.String()), nil
}
