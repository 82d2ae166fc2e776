package sim

import "time"

// View is what the application itself has seen, against which a test can judge its client.
// The real applications under examples report the same, as JSON.
type View struct {
	// Records has the records that the application feeds or reads, by key.
	Records map[string]Tally `json:"records"`

	// Queries counts history queries, and LongestQuery is how long the longest kept storage busy.
	Queries      int           `json:"queries"`
	LongestQuery time.Duration `json:"longest_query_ns"`

	// The rest is a board's. HeapPeak is the most that HeapUsed has been since it was ready.
	HeapUsed int `json:"heap_used"`
	HeapFree int `json:"heap_free"`
	HeapPeak int `json:"heap_peak"`
	// HeapNeeded is the smallest heap that would have served since then: HeapPeak and the gaps between blocks.
	HeapNeeded int `json:"heap_needed"`
	// BytesLost counts the bytes that found the receive buffer full.
	BytesLost int  `json:"bytes_lost"`
	Panicked  bool `json:"panicked"`
}

// Tally is what became of one record's values.
type Tally struct {
	// Produced counts the values of its source.
	Produced int `json:"produced"`
	// Received counts the values that its taps got. Missed counts those that a ring overwrote
	// first, and the times that a polling tap found nothing.
	Received int `json:"received"`
	Missed   int `json:"missed"`
	// Ended is whether a tap found no reader slot, and gave up.
	Ended bool `json:"ended"`
	// Stored counts the values persisted, and Holes those that were passed over.
	Stored int `json:"stored"`
	Holes  int `json:"holes"`
}

// View returns what the application has seen so far.
func (in *Instance) View() View {
	in.lock()
	defer in.mu.Unlock()
	view := in.view
	view.Records = map[string]Tally{}
	for _, r := range in.records {
		if r.Source != nil || r.tapCount() > 0 {
			view.Records[r.Key] = r.tally
		}
	}
	if in.onBoard() {
		view.HeapUsed, view.HeapNeeded = in.heapUsed(), view.HeapPeak
		view.HeapFree = in.config.Board.Heap - view.HeapUsed
	}
	return view
}
