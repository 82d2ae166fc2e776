package analysis

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"aimpipe/aimx"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
	"aimpipe/pipeline/rawjson"
)

const (
	readsTogether = 64
	// ringsTogether stays under the subscriptions that one connection may hold.
	ringsTogether = 20
	// ringsTime is how long a snapshot goes on starting waits for rings.
	ringsTime = 3 * instance.RingWait
	// recount is how often the counters are asked which rings are moving.
	recount = 300 * time.Millisecond
)

// Why a record is left out, in the order of the note.
const (
	leftMailbox = "mailbox"
	leftEmpty   = "no value"
	leftQuiet   = "quiet ring"
	leftHidden  = "remote access off"
	leftRefused = "cannot be read"
	leftUntried = "too many rings, narrow with record_key"
)

type snapshotParams struct {
	instance.Matching
	instance.Target
}

type snapshotResult = pipeline.Raw[map[string]json.RawMessage]

func snapshotOp(instances *instance.Set) *pipeline.Definition {
	return pipeline.Define(pipeline.Op[snapshotParams, snapshotResult]{
		Name: "snapshot",
		Summary: "Gives the current values of all records, by key. A note names those left out, mailboxes among them. " +
			"It waits up to 3 s for rings that cannot be peeked.",
		Brief:    "snapshot→{key:value}",
		Keywords: "all every values dump whole state overview at once",
		Example:  `[{"op":"snapshot","params":{"record_key":"sensor"}}]`,
		Check:    instance.Check[snapshotParams](instances),
		Run:      instance.Reading(instances, snapshot),
	})
}

// reading is one record's part in a snapshot: a value, or why there is none.
type reading struct {
	aimx.Record
	value json.RawMessage
	left  string
}

// shot is one snapshot under way. Its context ends with the first failure.
type shot struct {
	context.Context
	fail   context.CancelCauseFunc
	call   *pipeline.Call
	client aimx.Client
}

func snapshot(c *pipeline.Call, client aimx.Client, p snapshotParams) (snapshotResult, error) {
	all, err := client.Records(c)
	if err != nil {
		return "", err
	}
	records := p.Filter(all)
	if len(records) == 0 && p.RecordKey != "" {
		return "", p.NoMatch(all)
	}
	info, _, err := client.Info(c)
	if err != nil {
		return "", err
	}
	readings := make([]reading, len(records))
	var plain, rings []*reading
	for i, r := range records {
		switch readings[i].Record = r; {
		case r.Buffer == aimx.Mailbox:
			readings[i].left = leftMailbox
		case r.Buffer == aimx.Ring && !strings.HasPrefix(info.Version, "1"):
			rings = append(rings, &readings[i])
		default:
			plain = append(plain, &readings[i])
		}
	}
	s := shot{call: c, client: client}
	s.Context, s.fail = context.WithCancelCause(c)
	defer s.fail(nil)
	var work sync.WaitGroup
	work.Go(func() { s.awaitRings(rings, all) })
	s.together(plain, readsTogether, func(r *reading) { s.read(r, 0, leftEmpty) })
	if work.Wait(); s.Err() != nil {
		return "", context.Cause(s)
	}
	return assemble(c, readings), nil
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
	case aimx.Is(err, aimx.NoValue):
		r.left, err = ifNone, nil
	case aimx.Is(err, aimx.Denied):
		r.left, err = leftHidden, nil
	case aimx.Is(err, aimx.Unsupported), aimx.Is(err, aimx.Limit), aimx.Is(err, aimx.Internal):
		r.left, err = leftRefused, nil
	}
	if err != nil {
		s.fail(err)
	}
}

// awaitRings takes the next value of each ring that may have one soon.
func (s shot) awaitRings(rings []*reading, all []aimx.Record) {
	if len(rings) == 0 {
		return
	}
	start, last := time.Now(), lastMoment(s.call)
	await := func(rings []*reading, wait time.Duration) {
		s.together(rings, ringsTogether, func(r *reading) {
			if wait := min(wait, time.Until(last)); wait > 0 && time.Since(start) < ringsTime {
				s.read(r, wait, leftQuiet)
			} else {
				r.left = leftUntried
			}
		})
	}
	rings = s.hopeful(rings, all)
	// Silent rings would take turns at the few subscriptions, so the counters pick those that move.
	for len(rings) > ringsTogether && rings[0].Counters != nil {
		final := time.Since(start)+recount >= instance.RingWait || time.Until(last) < 2*recount
		moving, still := s.moved(rings)
		if await(moving, instance.RingWait); final {
			for _, r := range still {
				r.left = leftQuiet
			}
			return
		}
		rings = still
	}
	await(rings, instance.RingWait)
}

// hopeful leaves out the rings that nothing has fed or will feed, and those with a long period.
func (s shot) hopeful(rings []*reading, all []aimx.Record) []*reading {
	graph, err := s.client.Graph(s)
	if err != nil {
		return rings // it only saves time
	}
	records := make(map[string]aimx.Record, len(all))
	for _, r := range all {
		records[r.Key] = r
	}
	hopeless := map[string]bool{}
	for _, key := range graph.Order {
		node, _ := graph.Node(key)
		switch r, inputs := records[key], node.Inputs(); {
		case len(inputs) > 0:
			hopeless[key] = !slices.ContainsFunc(inputs, func(input string) bool { return !hopeless[input] })
		case node.Origin.Kind() == "passive":
			hopeless[key] = r.Counters != nil && r.Counters.Produced == 0
		default:
			source, _ := findStage(r.Stages(), "source", 0)
			hopeless[key] = time.Duration(source.AvgNs) > 2*instance.RingWait
		}
	}
	return slices.DeleteFunc(rings, func(r *reading) bool {
		if hopeless[r.Key] {
			r.left = leftQuiet
		}
		return hopeless[r.Key]
	})
}

// moved waits a moment, and sorts rings by whether they have produced since the snapshot began.
func (s shot) moved(rings []*reading) (moving, still []*reading) {
	select {
	case <-time.After(recount):
	case <-s.Done():
	}
	records, err := s.client.Records(s)
	if err != nil {
		s.fail(err)
		return nil, nil
	}
	now := make(map[string]*aimx.Counters, len(records))
	for _, r := range records {
		now[r.Key] = r.Counters
	}
	for _, r := range rings {
		if counters := now[r.Key]; counters != nil && r.Counters != nil && counters.Produced == r.Counters.Produced {
			still = append(still, r)
		} else {
			moving = append(moving, r)
		}
	}
	return moving, still
}

func assemble(c *pipeline.Call, readings []reading) snapshotResult {
	var result rawjson.Object
	left := map[string][]string{}
	for _, r := range readings {
		if r.value != nil {
			result.Add(r.Key, string(r.value))
		} else {
			left[r.left] = append(left[r.left], r.Key)
		}
	}
	var groups []string
	for _, why := range []string{leftMailbox, leftEmpty, leftQuiet, leftHidden, leftRefused, leftUntried} {
		if keys := left[why]; keys != nil {
			groups = append(groups, pipeline.Join(keys, namesShown)+" ("+why+")")
		}
	}
	if groups != nil {
		c.Note("left out: %s", strings.Join(groups, "; "))
	}
	return snapshotResult(result.String())
}
