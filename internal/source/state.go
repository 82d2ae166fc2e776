package source

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/recording"
	"aimpipe/internal/sample"
)

// State is an instance as its recording has it at one time. As an [aimx.StandIn], it answers a client's reads.
type State struct {
	// Start is the recording's. At is the time that was asked for, or the recording's end if that is earlier.
	Start, At time.Time
	// Listed is when the counters in the list of records were taken. It is zero if there are none.
	Listed time.Time
	// Keys are the records that were followed, and Polled those of them whose values can be missed.
	Keys, Polled []string
	// Skipped says why each of the other records that the recorder was asked for is not in the recording.
	Skipped map[string]error
	// Gaps are those that At lies in, and that concern every record.
	Gaps []sample.Event

	files    *recording.Recording
	instance *recording.Instance
	listing  json.RawMessage
	notes    fault.Noter
}

// StateAt returns what the recording has as of a time, or as of its end if that is zero.
func (r *Recording) StateAt(ctx context.Context, at time.Time) (*State, error) {
	start, end := r.files.Start(), r.files.End()
	if at.IsZero() || at.After(end) {
		at = end
	}
	if at.Before(start.Truncate(time.Millisecond)) {
		return nil, fault.New(fault.CodeNoValue, "the recording starts at %s, after %s", timeText(start), timeText(at)).
			WithHint("give a time up to its end, %s", timeText(end))
	}
	instance, err := r.files.Instance(ctx, at)
	if err != nil {
		return nil, err
	}
	s := &State{Start: start, At: at, Keys: instance.Recorded, Polled: instance.Polled, Skipped: map[string]error{},
		files: r.files, instance: instance, listing: instance.Records, notes: r.notes}
	for key := range instance.Skipped {
		s.Skipped[key] = whyNotRecorded(instance, key)
	}
	if instance.Counted {
		counters, _, err := r.files.Counters(ctx, at)
		if err != nil {
			return nil, err
		}
		s.Listed, s.listing = counters.At, counters.Data
	}
	s.Gaps, err = s.gapsOf(ctx, "")
	r.noteOrigin()
	return s, err
}

// gapsOf returns the gaps that At lies in: those of one record, or with no key those of every record.
func (s *State) gapsOf(ctx context.Context, key string) ([]sample.Event, error) {
	gaps, err := s.files.Gaps(ctx, sample.Query{Keys: []string{key}, From: s.At, To: s.At})
	return slices.DeleteFunc(gaps, func(e sample.Event) bool { return e.Key != key }), err
}

// Client returns a client that answers from the state.
func (s *State) Client() aimx.Client {
	return aimx.NewStandInClient(aimx.Endpoint{Scheme: aimx.File, Address: s.files.Path()}, s)
}

// Get returns the last value that the record had by then.
func (s *State) Get(ctx context.Context, key string) (json.RawMessage, error) {
	value, found, err := s.files.Last(ctx, key, s.At)
	isFollowed := slices.Contains(s.Keys, key)
	if found && !isFollowed {
		s.notes.AddNote(fault.Caveat("the value of %q is from %s, and the record was no longer among those recorded", key, timeText(value.At)))
	}
	if found || err != nil {
		return value.Data, err
	}
	if !isFollowed {
		return nil, whyNotRecorded(s.instance, key)
	}
	gaps, err := s.gapsOf(ctx, key)
	if err != nil {
		return nil, err
	}
	if len(gaps) > 0 {
		return nil, fault.New(fault.CodeUnsupported, "no value of %q is in the recording: %s", key, gaps[0].Gap.Reason)
	}
	return nil, fault.New(fault.CodeNoValue, "no value of %q was recorded up to %s", key, timeText(s.At)).
		WithHint("none came while the recorder followed it")
}

// IsBoard reports whether the instance was on a serial line.
func (s *State) IsBoard(context.Context) bool { return s.instance.Board }

// Reply returns what the instance answered to a method of AimX.
func (s *State) Reply(_ context.Context, method string) (json.RawMessage, error) {
	if method == "record.list" {
		return s.records()
	}
	replies := map[string]json.RawMessage{
		"hello":            s.instance.Hello,
		"graph.topo_order": s.instance.Order,
		"graph.nodes":      s.instance.Nodes,
		"graph.edges":      s.instance.Edges,
	}
	if replies[method] == nil {
		return nil, fault.New(fault.CodeUnsupported, "the recording has no graph").
			WithHint("it is another tool's, or its instance gave none; list_records shows what it has")
	}
	return replies[method], nil
}

func (s *State) records() (json.RawMessage, error) {
	if s.instance.Nodes == nil {
		return s.listingWithChannels(), nil
	}
	if s.listing == nil {
		return nil, fault.New(fault.CodeLimit, "the recording has no list of records, which the instance had no room to send").
			WithHint("record through another transport")
	}
	return s.listing, nil
}

// listingWithChannels adds the records that are known only as channels of the files: another tool's topics, or a WebSocket's.
func (s *State) listingWithChannels() json.RawMessage {
	var rows []string
	listed := map[string]bool{}
	for row := range gjson.ParseBytes(s.listing).Values() {
		rows = append(rows, row.Raw)
		listed[row.Get("record_key").Str] = true
	}
	keys := slices.AppendSeq(slices.Clone(s.Keys), maps.Keys(s.Skipped))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if !listed[key] {
			rows = append(rows, bareListingRow(key))
		}
	}
	return json.RawMessage(rawjson.List(rows))
}

// bareListingRow is the entry of a listing for a record of which only the key is known.
func bareListingRow(key string) string {
	return new(rawjson.Object).Add("record_key", rawjson.Quote(key)).Add("buffer_type", rawjson.Quote(aimx.UnknownBuffer)).String()
}

// whyNotRecorded is the error for a key that the recorder did not follow.
func whyNotRecorded(instance *recording.Instance, key string) error {
	if why, skipped := instance.Skipped[key]; skipped {
		return fault.New(fault.CodeUnsupported, "%q is not in the recording: %s", key, why).WithHint("only the running instance may have it")
	}
	for listed := range gjson.ParseBytes(instance.Order).Values() {
		if listed.Str == key {
			return fault.New(fault.CodeUnsupported, "%q is not in the recording", key).WithHint("add it to the recorder's patterns")
		}
	}
	err := fault.New(fault.CodeNotFound, "no record %.200q", key)
	err.Key, err.Known = key, append([]string{}, instance.Recorded...)
	return err
}
