package aimx

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rawjson"
	"aimpipe/internal/recording"
	"aimpipe/internal/timespec"
)

// A recording answers through a session without a link, from the listings that it holds.

// recorded is an instance as its recording has it at one time.
type recorded struct {
	*recording.Instance
	path      string
	start, at time.Time
	counters  recording.Value
	gaps      []Gap // those that at lies in
}

// Recording is what a recording has as of one time.
type Recording struct {
	// Start is the recording's, and At that time, or the recording's end if that is earlier.
	Start, At time.Time
	// Listed is when the counters that [Client.Records] gives were taken. It is zero if there are none.
	Listed time.Time
	// Coverage is what was followed.
	Coverage
	// Gaps are those of every record that At lies in.
	Gaps []Gap
}

// Recording describes the recording behind a client that [Client.At] has given.
func (c Client) Recording(ctx context.Context) (Recording, error) {
	if !c.isRecording() {
		return Recording{}, errorf(Unsupported, "a running instance is no recording")
	}
	s, err := c.recordedSession(ctx)
	if err != nil {
		return Recording{}, err
	}
	now := s.recorded
	coverage := Coverage{Keys: now.Recorded, Polled: now.Polled, Skipped: map[string]error{}}
	for key := range now.Skipped {
		coverage.Skipped[key] = notRecorded(now.Instance, key)
	}
	return Recording{Start: now.start, At: now.at, Listed: now.counters.At, Coverage: coverage, Gaps: now.gaps}, nil
}

// RecordedKeys returns the keys that the instance's recording has in a query's span, or nil if it has no
// recording. Unless a name is a pattern, it may leave out those that are not named.
func (c Client) RecordedKeys(ctx context.Context, names []string, q Query) (map[string]bool, error) {
	path := c.recordingPath(ctx)
	if path == "" {
		return nil, nil
	}
	r, err := recording.Open(ctx, path, nil) // the read that follows has the notes
	if err != nil {
		return nil, err
	}
	defer r.Close()
	if slices.ContainsFunc(names, IsPattern) {
		names = nil
	}
	return r.Keys(ctx, names, q.From, q.To)
}

// At returns a client that answers from the instance's recording as of a time, or as of its end if
// that is zero. It reports false if there is no recording.
func (c Client) At(ctx context.Context, at time.Time) (Client, bool) {
	path := c.recordingPath(ctx)
	if path == "" {
		return c, false
	}
	c.origin = c.pastOf()
	c.endpoint, c.asOf, c.early = Endpoint{Scheme: File, Address: path}, at, nil
	return c, true
}

// Now returns the time from which an age counts back. On a recording that is its end, or the time given to [Client.At].
func (c Client) Now(ctx context.Context) time.Time {
	if !c.asOf.IsZero() {
		return c.asOf
	}
	now := time.Now()
	path := c.recordingPath(ctx)
	if path == "" {
		return now
	}
	r, err := recording.Open(ctx, path, nil)
	if err != nil {
		return now // the read that follows reports it
	}
	defer r.Close()
	if c.isRecording() || r.End().After(now) { // the clock may have stepped back
		return r.End()
	}
	return now
}

// pastOf returns the running instance whose past the client reads, or "" if it was given a recording.
func (c Client) pastOf() string {
	if c.isRecording() {
		return c.origin
	}
	return c.endpoint.Place().String()
}

// recordingPath returns the recording that the endpoint is or has, or "".
func (c Client) recordingPath(ctx context.Context) string {
	switch {
	case c.isRecording():
		return c.endpoint.Address
	case c.pool.options.Recordings != nil:
		return c.pool.options.Recordings.RecordingOf(ctx, c.endpoint)
	}
	return ""
}

func (c Client) recordedSession(ctx context.Context) (*session, error) {
	r, err := recording.Open(ctx, c.endpoint.Address, noter(c.note))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return c.sessionOn(ctx, r)
}

func (c Client) sessionOn(ctx context.Context, r *recording.Recording) (s *session, err error) {
	now := &recorded{path: c.endpoint.Address, start: r.Start(), at: c.asOf}
	if now.at.IsZero() || now.at.After(r.End()) {
		now.at = r.End()
	}
	if now.at.Before(r.Start().Truncate(time.Millisecond)) {
		return nil, errorf(NoValue, "the recording starts at %s, after %s", timeText(r.Start()), timeText(now.at)).
			WithHint("give a time up to its end, %s", timeText(r.End()))
	}
	r.Expect(c.origin)
	now.Instance, err = r.Instance(ctx, now.at)
	if err != nil {
		return nil, err
	}
	// A snapshot opens the same one for every record.
	s = c.pool.lastRecorded.Load()
	if s == nil || s.recorded.Instance != now.Instance || s.recorded.path != now.path || !s.recorded.at.Equal(now.at) {
		if err := now.read(ctx, r); err != nil {
			return nil, err
		}
		s = newSession(&link{transport: &transport{traits: transports[File]}, peer: newPeer(false)})
		s.recorded, s.dialect = now, dialect{peeks: true, greetsWithKeys: true}
		_ = json.Unmarshal(now.Hello, &s.info) // another tool's file has none
		s.info.Permissions = []string{"read"}
		c.pool.lastRecorded.Store(s)
	}
	c.noteRecording(r)
	for _, gap := range s.recorded.gaps {
		c.note("nothing was recorded after %s: %s", timeText(gap.From), gap.Cause)
	}
	return s, nil
}

func (c Client) noteRecording(r *recording.Recording) {
	c.note("from the recording %s, of %s to %s", r.Path(), timeText(r.Start()), timeText(r.End()))
}

func (now *recorded) read(ctx context.Context, r *recording.Recording) (err error) {
	if now.Counted {
		now.counters, _, err = r.Counters(ctx, now.at)
		if err != nil {
			return err
		}
	}
	now.gaps, err = r.GapsAt(ctx, nil, now.at)
	return err
}

// listing answers as the instance did.
func (now *recorded) listing(what listing) (json.RawMessage, error) {
	list := now.Records
	if list == nil {
		list = now.counters.Data
	}
	answer := map[listing]json.RawMessage{keyList: now.Order, nodeList: now.Nodes, edgeList: now.Edges, recordList: list}[what]
	switch {
	case what == recordList && now.Nodes == nil:
		return now.withEveryKey(list), nil
	case answer != nil:
		return answer, nil
	case what == recordList:
		return nil, errorf(Limit, "the recording has no list of records, which the instance had no room to send").WithHint("record through another transport")
	}
	return nil, errorf(Unsupported, "the recording has no graph").WithHint("it is another tool's, or its instance gave none; list_records shows what it has")
}

// withEveryKey adds what is known only as a channel: another tool's topics, or a WebSocket's.
func (now *recorded) withEveryKey(list json.RawMessage) json.RawMessage {
	var rows []string
	listed := map[string]bool{}
	for row := range gjson.ParseBytes(list).Values() {
		rows, listed[row.Get("record_key").Str] = append(rows, row.Raw), true
	}
	for _, key := range now.keys() {
		if !listed[key] {
			rows = append(rows, new(rawjson.Object).Add("record_key", rawjson.Quote(key)).Add("buffer_type", rawjson.Quote(UnknownBuffer)).String())
		}
	}
	return json.RawMessage(rawjson.List(rows))
}

func (now *recorded) keys() []string {
	keys := slices.AppendSeq(slices.Clone(now.Recorded), maps.Keys(now.Skipped))
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (c Client) getRecorded(ctx context.Context, key string) (json.RawMessage, error) {
	r, err := recording.Open(ctx, c.endpoint.Address, noter(c.note))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	s, err := c.sessionOn(ctx, r)
	if err != nil {
		return nil, err
	}
	value, found, err := r.Last(ctx, key, s.recorded.at)
	if found || err != nil {
		return value.Data, err
	}
	if err := notRecorded(s.recorded.Instance, key); err != nil {
		return nil, err
	}
	gaps, err := r.GapsAt(ctx, []string{key}, s.recorded.at)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(gaps, func(g Gap) bool { return g.Key == key }); i >= 0 {
		return nil, errorf(Unsupported, "no value of %q is in the recording: %s", key, gaps[i].Cause)
	}
	return nil, errorf(NoValue, "no value of %q was recorded up to %s", key, timeText(s.recorded.at)).WithHint("none came while the recorder followed it")
}

// notRecorded says why a key was not followed, and is nil if it was.
func notRecorded(instance *recording.Instance, key string) error {
	if slices.Contains(instance.Recorded, key) {
		return nil
	}
	if why, skipped := instance.Skipped[key]; skipped {
		return errorf(Unsupported, "%q is not in the recording: %s", key, why).WithHint("only the running instance may have it")
	}
	for listed := range gjson.ParseBytes(instance.Order).Values() {
		if listed.Str == key {
			return errorf(Unsupported, "%q is not in the recording", key).WithHint("add it to the recorder's patterns")
		}
	}
	return noRecord(key, append([]string{}, instance.Recorded...))
}

func timeText(t time.Time) string { return t.UTC().Format(timespec.Layout) }
