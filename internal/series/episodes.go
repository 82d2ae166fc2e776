package series

import "sort"

// An Episode is a time in which a condition held.
type Episode struct {
	Span
	// Ongoing is set if the condition still held at the end.
	Ongoing bool
	// Within is the known time of the episode that lies in the span that was asked for.
	Within Time
}

// Truth is what is known of a condition from some time on.
type Truth int

const (
	// Interrupted means that there is no value to judge. If the condition holds on both sides, that is one episode.
	Interrupted Truth = iota
	// Undefined means that there is a value, with null in a field that decides. That ends an episode.
	Undefined
	False
	True
)

// EpisodeTotals sum up the episodes of a bucket or a span.
type EpisodeTotals struct {
	Count int
	// Known is the time in which the condition was true or false, and Held the part of it that is in episodes.
	Held, Known Time
}

// Add takes the totals of another bucket or record.
func (t *EpisodeTotals) Add(other EpisodeTotals) {
	t.Count += other.Count
	t.Held += other.Held
	t.Known += other.Known
}

// An EpisodeFinder finds when a condition held. It may be told of times before the span, so that an
// episode which reaches into the span has its true start and length.
//
// Unknown time counts towards nothing. So the finder measures with a clock that runs only while the
// condition is known, and notes that clock's reading at each edge of a bucket and each end of an episode.
type EpisodeFinder struct {
	// Join is the longest pause within one episode, or negative for none. Least then drops the shorter ones.
	Join, Least Time
	// Edges are the start of the span, the edges between its buckets, and its end.
	Edges []Time
	// Found is called with each episode that reaches into the span, earliest first.
	Found func(Episode)

	// Buckets count the episodes that start in them. Whole also counts the one that was under way at the start.
	Buckets []EpisodeTotals
	Whole   EpisodeTotals

	truth       Truth
	since       Time // of the latest call
	clock       Time
	clockAtEdge []Time // for the edges that have been passed

	// current is the latest episode, which may still grow, and clockSpan its start and end by the clock.
	current   *Episode
	clockSpan Span
	// getsLongEnough is set if the time after the span has shown that the latest episode reaches Least.
	getsLongEnough bool
}

// Set says what is known of the condition from a time on.
func (f *EpisodeFinder) Set(at Time, truth Truth) {
	f.advance(at)
	if _, continues := f.StartUnderWay(at); truth == True && !continues {
		f.flush()
		f.current, f.clockSpan.Start = &Episode{Span: Span{Start: at}}, f.clock
	}
	if truth == True || f.truth == True {
		f.current.End, f.clockSpan.End = at, f.clock
	}
	if f.current != nil && truth != Interrupted {
		f.current.Ongoing = truth == True
	}
	f.truth = truth
}

// StartUnderWay returns the start of the latest episode, if that would go on should the condition hold at a time.
func (f *EpisodeFinder) StartUnderWay(at Time) (start Time, ok bool) {
	if f.current == nil {
		return 0, false
	}
	return f.current.Start, f.current.Ongoing || at-f.current.End <= f.Join
}

func (f *EpisodeFinder) advance(to Time) {
	if f.Buckets == nil {
		f.Buckets = make([]EpisodeTotals, len(f.Edges)-1)
	}
	for next := len(f.clockAtEdge); next < len(f.Edges) && f.Edges[next] <= to; next++ {
		f.runClock(f.Edges[next])
		f.clockAtEdge = append(f.clockAtEdge, f.clock)
	}
	f.runClock(to)
}

func (f *EpisodeFinder) runClock(to Time) {
	if f.truth == True || f.truth == False {
		f.clock += to - f.since
	}
	f.since = to
}

// flush books the latest episode, unless it is too short or was over before the span.
func (f *EpisodeFinder) flush() {
	if f.current == nil || f.clockSpan.Length() < f.Least && !f.getsLongEnough {
		return
	}
	first := sort.Search(len(f.Buckets), func(i int) bool { return f.Edges[i] > f.current.Start }) - 1
	for i := max(first, 0); i < len(f.Buckets) && f.Edges[i] < f.current.End; i++ {
		end := f.clockSpan.End
		if i+1 < len(f.clockAtEdge) {
			end = min(end, f.clockAtEdge[i+1])
		}
		held := end - max(f.clockSpan.Start, f.clockAtEdge[i])
		f.Buckets[i].Held += held
		f.current.Within += held
	}
	if first >= 0 {
		f.Buckets[first].Count++
	}
	if first >= 0 || f.current.Within > 0 {
		f.Whole.Add(EpisodeTotals{Count: 1, Held: f.current.Within})
		f.Found(*f.current)
	}
}

// Sequel returns a finder for the time after the end of the span, if the episode that is under way then is still too short.
// Otherwise it returns nil. Should the sequel see that episode get long enough, this finder keeps it. So finish the sequel first.
func (f *EpisodeFinder) Sequel(end Time) *EpisodeFinder {
	f.Set(end, f.truth)
	start, isUnderWay := f.StartUnderWay(end)
	if !isUnderWay || f.clockSpan.Length() >= f.Least {
		return nil
	}
	sequel := *f
	sequel.current = new(*f.current)
	sequel.Edges, sequel.clockAtEdge = []Time{start, Forever}, []Time{f.clockSpan.Start}
	sequel.Buckets = nil
	sequel.Found = func(e Episode) { f.getsLongEnough = f.getsLongEnough || e.Start == start }
	return &sequel
}

// Finish completes the totals. The latest truth holds until end, which may be before the end of the span.
func (f *EpisodeFinder) Finish(end Time) {
	if f.current != nil {
		f.current.Ongoing = f.truth == True
	}
	end = max(end, f.since)
	f.Set(end, Interrupted)
	f.advance(max(end, f.Edges[len(f.Edges)-1]))
	f.flush()
	for i := range f.Buckets {
		f.Buckets[i].Known = f.clockAtEdge[i+1] - f.clockAtEdge[i]
		f.Whole.Known += f.Buckets[i].Known
	}
}
