package recorder

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/recording"
)

// The counters are listed more rarely the longer their list is, and far more rarely on a board's slow line.
const (
	oftenestCount, rarestCount       = 5 * time.Second, time.Minute
	countPerByte, countPerBoardsByte = 500 * time.Microsecond, 10 * time.Millisecond
	// secondCount comes early, so that a short recording can be diagnosed too.
	secondCount = 2 * time.Second
)

// observe does all that waits for the instance, until ctx ends. It fails only where the recorder is strict.
func (t *track) observe(ctx context.Context) error {
	began := time.Now()
	follower, unmatched, err := t.Follow(ctx, t.Patterns, t.Strict, func(cause error) {
		asked := began // a hung instance is found out only after some time
		began = time.Now()
		t.news <- func() {
			if t.unfollowed == nil {
				t.breakOff("", asked, cause)
			}
			t.unfollowed = cause
		}
	})
	if errors.Is(err, ctx.Err()) && err != nil {
		return nil
	}
	if err != nil {
		return err
	}
	t.news <- func() {
		if t.unfollowed != nil {
			t.writer.Resume("", began)
			t.say("the instance is there")
		}
		t.follower, t.unfollowed = follower, nil
		t.settle(began)
	}
	for _, line := range Shortfalls(follower.Coverage(), unmatched) {
		t.say("%s", line)
	}
	counted := t.keepDescribing(ctx, follower)

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastLook)
	defer cancel()
	if follower.Coverage().Broken == nil {
		follower.Check(ctx)
		if counted {
			t.count(ctx)
		}
	}
	return nil
}

// keepDescribing reports whether the instance has counters.
func (t *track) keepDescribing(ctx context.Context, follower *aimx.Follower) bool {
	var instance *recording.Instance
	for {
		pause := rarestCount
		switch coverage := follower.Coverage(); {
		case coverage.Broken != nil:
		case instance == nil:
			instance, pause = t.describe(ctx, coverage), secondCount
		case instance.Counted:
			perByte := countPerByte
			if instance.Board {
				perByte = countPerBoardsByte
			}
			pause = min(max(time.Duration(t.count(ctx))*perByte, oftenestCount), rarestCount)
		}
		select {
		case <-ctx.Done():
			return instance != nil && instance.Counted
		case <-t.resumed:
			instance = nil
		case <-time.After(pause):
		}
	}
}

// describe returns nil if the instance went away meanwhile. What it has no room to send is left out.
func (t *track) describe(ctx context.Context, coverage aimx.Coverage) *recording.Instance {
	instance := recording.Instance{Recorded: coverage.Keys, Polled: coverage.Polled, Skipped: map[string]string{}}
	for key, cause := range coverage.Skipped {
		instance.Skipped[key] = cause.Error()
	}
	away := false
	keep := func(answer any, err error) json.RawMessage {
		if err != nil {
			away = away || !aimx.Is(err, aimx.Limit) && !aimx.Is(err, aimx.Unsupported)
			return nil
		}
		data, _ := rawjson.Marshal(answer) // it came as JSON
		return json.RawMessage(data)
	}
	info, _, err := t.Client.Info(ctx)
	instance.Hello = keep(info, err)
	if graph, err := t.Client.Nodes(ctx); err == nil {
		instance.Nodes = keep(graph.Nodes, nil)
	} else {
		keep(nil, err)
	}
	instance.Edges, instance.Order = keep(t.Client.Edges(ctx)), keep(t.Client.Order(ctx))
	traits, err := t.Client.Traits(ctx)
	instance.Board, away = traits.Board, away || err != nil
	records, err := t.Client.Records(ctx)
	list, listed := keep(listOf(records), err), time.Now()
	if away {
		return nil
	}
	instance.Counted = slices.ContainsFunc(records, changes)
	if !instance.Counted {
		instance.Records = list
	}
	t.news <- func() {
		t.setRecords(len(coverage.Keys))
		t.writer.Describe(listed, instance)
		if instance.Counted {
			t.writer.Count(listed, list)
		}
	}
	return &instance
}

// changes reports whether a record's entry has counters, timings or the times of AimX 1.0.
func changes(r aimx.Record) bool {
	return r.Counters != nil || r.Stages() != nil || gjson.Get(r.Metadata, "created_at").Exists()
}

// count records the counters, and returns the size of their list.
func (t *track) count(ctx context.Context) int {
	records, err := t.Client.Records(ctx)
	if err != nil {
		return 0 // the follower marks the gap
	}
	list, listed := listOf(records), time.Now()
	t.news <- func() { t.writer.Count(listed, list) }
	return len(list)
}

func listOf(records []aimx.Record) json.RawMessage {
	rows := make([]string, len(records))
	for i, r := range records {
		rows[i] = r.Metadata
	}
	return json.RawMessage(rawjson.List(rows))
}
