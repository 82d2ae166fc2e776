package watch

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/recording"
	"aimpipe/internal/sample"
)

// settleTime is how long a record gets to show that it can be followed.
const settleTime = 4 * time.Second

// Recorder writes what instances produce into a folder. It needs a [Service] that describes them.
// Its counts may be read while it runs.
type Recorder struct {
	Folder *recording.Folder
	// Say tells the user of a gap or its end, from any goroutine.
	Say func(message string)
	// MayStayEmpty is set if it is no failure that an instance never answers, as when a monitor tells of that.
	MayStayEmpty bool

	Values, Lost, Gaps atomic.Uint64
	// Records is how many are followed now, and Paused how many instances cannot be written.
	Records, Paused atomic.Int64
	// WhyPaused is the reason for the latest pause. It is set before Paused rises.
	WhyPaused atomic.Pointer[string]
}

// Sink returns the sink of one instance. Closing it fails if the instance is not being written at
// the end or, without MayStayEmpty, was never recorded.
func (r *Recorder) Sink(instance Instance) Sink {
	writer := r.Folder.Writer(instance.Name, instance.Client.Endpoint().Place().String())
	return &recorderSink{recorder: r, instance: instance, writer: writer, neverAnswered: errors.New("the instance had not answered by the end")}
}

type recorderSink struct {
	recorder *Recorder
	instance Instance
	writer   *recording.Writer
	coverage aimx.Coverage
	counted  bool // the listings are recorded
	records  int64

	// settling is when the records were last subscribed to, until those in doubt have been given a gap.
	settling time.Time
	doubted  map[string]bool
	// neverAnswered is why nothing has been recorded yet, and paused why nothing can be written now.
	neverAnswered, paused error
}

func (s *recorderSink) Take(update Update) error {
	s.coverage = update.Coverage
	if s.coverage.Broken == nil {
		s.neverAnswered = nil
	} else if s.neverAnswered != nil {
		s.neverAnswered = s.coverage.Broken
	}
	if update.Description != nil {
		s.describe(update)
	}
	for _, e := range update.Events {
		if e.Gap != nil {
			s.addGap(e.Key, *e.Gap)
			continue
		}
		if s.doubted[e.Key] {
			delete(s.doubted, e.Key)
			s.writer.Resume(e.Key, e.At)
		}
		s.writer.Add(e.Key, e.At, e.Data)
		s.recorder.Values.Add(1)
	}
	if update.Listing != nil && s.counted {
		s.writer.Count(update.Listing.Got, listingJSON(update.Listing))
	}
	if update.Tick {
		s.flush()
	}
	return nil
}

func (s *recorderSink) describe(update Update) {
	d := update.Description
	described := recording.Instance{
		Hello:    jsonOrNil(d.Info),
		Edges:    jsonOrNil(d.Edges),
		Order:    jsonOrNil(d.Order),
		Counted:  d.HasCounters,
		Board:    d.Traits.Board,
		Recorded: s.coverage.Keys,
		Polled:   s.coverage.Polled,
		Skipped:  map[string]string{},
	}
	if d.Nodes != nil {
		described.Nodes = jsonOrNil(d.Nodes.Nodes)
	}
	if update.Listing != nil && !d.HasCounters {
		described.Records = listingJSON(update.Listing)
	}
	for key, cause := range s.coverage.Skipped {
		if !fault.Is(cause, fault.CodeNotFound) {
			described.Skipped[key] = cause.Error()
		}
	}
	// A recording's times never go back, so the description must not be dated after the values that waited for it.
	moment := time.Now()
	if len(update.Events) > 0 {
		moment = update.Events[0].At
	}
	s.writer.Describe(moment, described)
	s.counted = d.HasCounters
	s.setRecords(len(s.coverage.Keys))
	for key := range s.doubted {
		s.writer.Resume(key, moment)
	}
	s.settling, s.doubted = moment, map[string]bool{}
}

func jsonOrNil(answer any) json.RawMessage {
	text, _ := rawjson.Marshal(answer) // It came as JSON.
	if text == "null" {
		return nil
	}
	return json.RawMessage(text)
}

func listingJSON(listing *Listing) json.RawMessage {
	rows := make([]string, len(listing.Records))
	for i, r := range listing.Records {
		rows[i] = r.Metadata
	}
	return json.RawMessage(rawjson.List(rows))
}

func (s *recorderSink) addGap(key string, gap sample.Gap) {
	switch {
	case gap.Cause == sample.Missed:
		s.writer.Miss(key, gap.To, gap.Lost, gap.Reason)
		s.recorder.Lost.Add(gap.Lost)
	case gap.Cause == sample.Restarted:
		s.writer.Restart(gap.To, gap.Reason)
	case gap.Cause == sample.Unrecorded:
		s.writer.HoldUp(gap.From, gap.Reason)
		s.recorder.Gaps.Add(1)
	case gap.IsOpen():
		s.writer.Break(key, gap.From, gap.Reason)
		s.recorder.Gaps.Add(1)
		if key == "" {
			s.setRecords(0)
			s.say("%s; waiting for the instance", gap.Reason)
		} else {
			s.say("%s is no longer recorded: %s", key, gap.Reason)
		}
	default:
		if gap.KeepsValues {
			s.writer.KeepValues(key)
		}
		s.writer.Resume(key, gap.To)
		if key == "" {
			s.say("the instance is there")
		}
	}
}

func (s *recorderSink) setRecords(n int) {
	s.recorder.Records.Add(int64(n) - s.records)
	s.records = int64(n)
}

// markDoubts gives a gap to each record whose silence proves nothing, such as one without a reader slot on a board.
func (s *recorderSink) markDoubts() {
	byDoubt := map[string][]string{}
	for _, key := range s.coverage.Keys {
		if doubt := s.coverage.Doubts[key]; doubt != "" && !slices.Contains(s.coverage.Polled, key) {
			s.writer.Break(key, s.settling, doubt)
			s.doubted[key] = true
			byDoubt[doubt] = append(byDoubt[doubt], key)
		}
	}
	for doubt, keys := range byDoubt {
		s.say("nothing has come of %s: %s", fault.Join(keys, 8), doubt)
	}
	s.settling = time.Time{}
}

func (s *recorderSink) flush() {
	if !s.settling.IsZero() && time.Since(s.settling) > settleTime {
		s.markDoubts()
	}
	err := s.writer.Flush()
	if err != nil && s.paused == nil {
		s.recorder.WhyPaused.Store(new(err.Error()))
		s.recorder.Paused.Add(1)
		s.recorder.Gaps.Add(1)
		s.say("the recording is paused: %v; values are lost until a file can be written again, which is tried every second", err)
	}
	if err == nil && s.paused != nil {
		s.recorder.Paused.Add(-1)
		s.say("the recording goes on, after a gap")
	}
	s.paused = err
}

func (s *recorderSink) Close() error {
	if !s.settling.IsZero() {
		s.markDoubts()
	}
	s.writer.Interrupt(time.Now(), "the recorder has stopped")
	if err := s.writer.Close(); err != nil {
		return fmt.Errorf("%sthe last values could not be written: %w", s.instance.Prefix(), err)
	}
	if s.neverAnswered != nil && !s.recorder.MayStayEmpty {
		return fmt.Errorf("%snothing was recorded: %w", s.instance.Prefix(), s.neverAnswered)
	}
	return nil
}

func (s *recorderSink) say(format string, args ...any) {
	s.recorder.Say(s.instance.Prefix() + fmt.Sprintf(format, args...))
}
