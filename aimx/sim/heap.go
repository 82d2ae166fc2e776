package sim

import (
	"bytes"
	"cmp"
	"strings"
)

// The figures in this file are bytes, fitted to the firmware in examples/board.
// TestABoardsHeap holds both to the same measurements.

// What lasts.
const (
	heapAtRest          = 13900
	heapPerRecord       = 455
	heapPerKeyByte      = 4
	heapPerStage        = 185
	heapPerStageTiming  = 245
	heapPerSubscription = 200
	heapPerReader       = 250
)

// What any frame needs while it is handled.
const (
	heapPerFrame       = 600
	heapPerRequestByte = 7
)

// replyCost is what a reply needs: it is built as a tree of objects, and its text is then copied.
type replyCost struct {
	perObject int
	perByte   float64
}

var (
	usualReplyCost = replyCost{450, 3.3}
	replyCosts     = map[string]replyCost{
		"record.get":       {0, 3.3},
		"record.set":       {650, 3.3},
		"record.drain":     {1000, 3.3},
		"record.list":      {1200, 3.3},
		"graph.topo_order": {0, 5},
	}
)

// heapUsed is what a board holds between frames.
func (in *Instance) heapUsed() int {
	used := heapAtRest + in.sendBuffer + in.stats.Subscriptions*heapPerSubscription + in.stats.Cursors*heapPerReader
	for _, r := range in.records {
		used += heapPerRecord + len(r.Key)*heapPerKeyByte + len(r.stages)*heapPerStage
		if !in.config.NoCounters {
			used += len(r.stages) * heapPerStageTiming
		}
		if r.Type == stringType {
			used += len(r.last.Value)
		}
	}
	for s := range in.sessions {
		for _, sub := range s.subs {
			used += len(sub.readers) * heapPerReader
		}
	}
	return used
}

// metadataHeap is for the listing that AimDB makes for itself, to answer a hello or match a wildcard.
func (in *Instance) metadataHeap() (need int) {
	for _, r := range in.records {
		need += 250 + len(r.Key)*3/2
		if !in.config.NoCounters {
			need += 320
		}
	}
	return need
}

// allocate reports whether a board has that many bytes free. If not it panics, which stops every task.
func (in *Instance) allocate(size int) bool {
	need := in.heapUsed() + size
	if need > in.config.Board.Heap {
		in.view.Panicked = true
		in.clock.tasks = nil
	}
	if !in.view.Panicked {
		in.view.HeapPeak = max(in.view.HeapPeak, need)
	}
	return !in.view.Panicked
}

// fitHeap returns the frames that answer a request, or none if they panic a board. Events have no request.
func (in *Instance) fitHeap(request []byte, frames []any) []any {
	if !in.onBoard() || len(request)+len(frames) == 0 {
		return frames
	}
	fields := parseObject(request)
	method, _ := fields.text("method")
	topic, _ := fields.text("topic")
	cost := cmp.Or(replyCosts[method], usualReplyCost)
	var largest []byte
	for _, frame := range frames {
		if text := encode(frame); len(text) > len(largest) {
			largest = text
		}
	}
	objects := max(bytes.Count(largest, []byte("{"))-1, 0) // the outermost object is no tree
	need := objects*cost.perObject + int(float64(len(largest))*cost.perByte)
	if method == "hello" || strings.ContainsAny(topic, "*#") {
		need = max(need, in.metadataHeap())
	}
	if !in.allocate(heapPerFrame + len(request)*heapPerRequestByte + need) {
		return nil
	}
	in.sendBuffer = max(in.sendBuffer, len(largest))
	return frames
}
