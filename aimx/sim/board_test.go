package sim_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"aimpipe/internal/rig"
)

const (
	roomy       = 256 << 10
	ping        = `{"t":"ping"}`
	listRecords = `{"t":"req","id":1,"method":"record.list"}`
	// longReply keeps a board sending while the frames after it arrive.
	longReply = `{"t":"req","id":1,"method":"graph.nodes"}`
)

func eachBoard(t *testing.T, options rig.BoardOptions, test func(*wire, *rig.Board)) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, kind rig.Kind) {
		kind.Run(t, func(t *testing.T) {
			board := kind.Board(t, options)
			test(connect(t, board.Endpoint), board)
		})
	})
}

func sub(id int, topic string) string {
	return fmt.Sprintf(`{"t":"sub","id":%d,"topic":%q}`, id, topic)
}
func unsub(id int) string { return fmt.Sprintf(`{"t":"unsub","sub":"%d"}`, id) }

// settle waits for a reply, and so for all that was sent before.
func (w *wire) settle() {
	w.Helper()
	w.call("none", "{}")
}

type observer interface {
	View() rig.View
	Await(string, func(rig.View) bool) rig.View
}

// awaitMore waits until a record's source has made n more values.
func awaitMore(app observer, key string, n int) {
	until := app.View().Records[key].Produced + n
	app.Await("values of "+key, func(view rig.View) bool { return view.Records[key].Produced >= until })
}

// wantLive checks whether a subscription brings any of its record's next values.
func (w *wire) wantLive(app observer, id int, key string, want bool) {
	w.Helper()
	w.settle()
	w.events = nil
	awaitMore(app, key, 3)
	w.settle()
	live := false
	for _, event := range w.events {
		live = live || event.Get("sub").Int() == int64(id)
	}
	if live != want {
		w.Errorf("subscription %d to %s: live is %t", id, key, live)
	}
}

func (w *wire) wantNear(what string, got, want, percent int) {
	w.Helper()
	if max(got-want, want-got)*100 > want*percent {
		w.Errorf("%s is %d, want %d within %d%%", what, got, want, percent)
	}
}

// alike checks that every kind gives the same rows, of which there are at least that many.
func alike(t *testing.T, least int, describe func(rig.Kind) []string) {
	t.Helper()
	var actual []string
	if rig.WithReal { // first, since it may have to be built, which no open connection should wait for
		actual = describe(rig.Real)
	}
	simulated := describe(rig.Sim)
	if len(simulated) < least {
		t.Fatalf("only %d rows: %q", len(simulated), simulated)
	}
	if !rig.WithReal {
		return
	}
	if len(actual) != len(simulated) {
		t.Fatalf("%d simulated rows and %d real ones", len(simulated), len(actual))
	}
	for i, row := range actual {
		if row != simulated[i] {
			t.Errorf("real %s\n sim %s", row, simulated[i])
		}
	}
}

func (w *wire) outlines() (rows []string) {
	for _, method := range []string{"record.list", "graph.nodes", "graph.edges"} {
		for row := range w.call(method, "{}").Values() {
			rows = append(rows, outline(row))
		}
	}
	return rows
}

func TestBoardsDescribeThemselvesAlike(t *testing.T) {
	t.Parallel()
	alike(t, 2*13, func(kind rig.Kind) []string {
		return connect(t, kind.Board(t, rig.BoardOptions{Heap: roomy, Records: 13, Counters: true}).Endpoint).outlines()
	})
}

func TestABoardsHeap(t *testing.T) {
	t.Parallel()
	// In rising order of need, as a board keeps only its peak.
	methods := []string{"graph.topo_order", "hello", "graph.nodes", "graph.edges", "record.list"}
	for name, c := range map[string]struct {
		options rig.BoardOptions
		idle    int
		needs   []int
	}{
		"8 records":    {rig.BoardOptions{}, 19900, []int{1400, 2900, 7600, 11500, 18000}},
		"16 long keys": {rig.BoardOptions{Records: 16, LongKeys: true}, 28000, []int{4800, 6200, 17700, 22500, 38000}},
		"counters":     {rig.BoardOptions{Records: 12, Counters: true}, 26500, []int{1600, 7700, 11000, 18000, 56000}},
	} {
		c.options.Heap = roomy
		t.Run(name, func(t *testing.T) {
			eachBoard(t, c.options, func(w *wire, board *rig.Board) {
				idle := roomy - board.FreeHeap
				w.wantNear("the idle heap", idle, c.idle, 3)
				var size int
				for i, method := range methods {
					size = len(w.call(method, `{"version":"3.0"}`).Raw)
					w.wantNear(method+"'s need", board.View().HeapNeeded-idle, c.needs[i], 25)
				}
				w.settle()
				w.wantNear("the send buffer that is kept", board.View().HeapUsed-idle, size, 25)
			})
		})
	}
}

func TestAReplyThatDoesNotFitPanicsABoard(t *testing.T) {
	for name, request := range map[string]string{
		"list":     listRecords,
		"long set": `{"t":"req","id":1,"method":"record.set","params":{"name":"note","value":"` + strings.Repeat("x", 1500) + `"}}`,
	} {
		t.Run(name, func(t *testing.T) {
			eachBoard(t, rig.BoardOptions{Records: 12}, func(w *wire, board *rig.Board) {
				w.want(w.set("note", `"short"`).Get("value"), `"short"`)
				w.want(w.call("hello", `{"version":"3.0"}`).Get("version"), `"3.0"`)
				w.send(request, ping)
				stopped := board.Await("the panic", func(view rig.View) bool { return view.Panicked })
				time.Sleep(250 * time.Millisecond)
				if now := board.View(); now.Records["ring.ten"] != stopped.Records["ring.ten"] {
					w.Errorf("the application went on: %+v", now)
				}
				board.Reset()
				w.want(w.call("record.get", on("note")), `""`)
				if len(w.events) > 0 {
					w.Errorf("it sent %v after its panic", w.events)
				}
			})
		})
	}
}

func TestASubscriptionWithNoSlotIsDead(t *testing.T) {
	eachBoard(t, rig.BoardOptions{}, func(w *wire, board *rig.Board) {
		w.send(sub(1, "ring.full"), sub(2, "latest.full"), sub(3, "counter"), sub(4, "counter"), sub(5, "counter"))
		w.wantLive(board, 1, "ring.full", false)
		w.wantLive(board, 2, "latest.full", false)
		w.wantLive(board, 4, "counter", true)
		w.wantLive(board, 5, "counter", false)
		if !w.call("record.get", on("latest.full")).IsObject() {
			w.Error("a get of a single_latest needs a slot")
		}
	})
}

func TestACursorKeepsItsSlot(t *testing.T) {
	eachBoard(t, rig.BoardOptions{Records: 10}, func(w *wire, board *rig.Board) {
		w.want(w.call("record.get", on("ring.late")), `"not_found"`)
		w.send(sub(1, "ring.late"))
		w.wantLive(board, 1, "ring.late", false)
		board.StartLateTap()
		if tap := board.View().Records["ring.late"]; !tap.Ended || tap.Received > 0 {
			w.Errorf("the late tap: %+v", tap)
		}
	})
}

func TestACursorWithNoSlotStaysEmpty(t *testing.T) {
	eachBoard(t, rig.BoardOptions{Records: 10}, func(w *wire, board *rig.Board) {
		w.send(sub(1, "ring.late"))
		w.call("record.drain", on("ring.late"))
		w.send(unsub(1))
		w.settle()
		awaitMore(board, "ring.late", 2)
		w.want(w.call("record.drain", on("ring.late")).Get("values"), "[]")
		board.StartLateTap()
		if tap := board.View().Records["ring.late"]; tap.Ended {
			w.Errorf("the late tap did not get the freed slot: %+v", tap)
		}
	})
}

func TestARenewalRacesForItsOwnSlot(t *testing.T) {
	eachBoard(t, rig.BoardOptions{Records: 10, Heap: roomy}, func(w *wire, board *rig.Board) {
		w.send(sub(11, "ring.late"))
		w.wantLive(board, 11, "ring.late", true)
		w.send(unsub(11))
		w.settle()
		w.send(sub(12, "ring.late"))
		w.wantLive(board, 12, "ring.late", true)
		// A frame between the two is no help unless its reply is waited for.
		w.send(longReply, unsub(12), ping, sub(13, "ring.late"))
		w.wantLive(board, 13, "ring.late", false)
	})
}

func TestABoardsRingHasItsStatedCapacity(t *testing.T) {
	eachBoard(t, rig.BoardOptions{Records: 9, Heap: roomy}, func(w *wire, board *rig.Board) {
		w.call("record.drain", on("ring.ten"))
		awaitMore(board, "ring.ten", 17)
		w.want(w.call("record.drain", on("ring.ten")).Get("count"), "10")
	})
}

func TestABoardLosesWhatComesWhileItSends(t *testing.T) {
	const pingSize = len(ping) + 2
	// On a busy host QEMU takes in one byte for each twelve that it sends. The reply must outlast the pings even then.
	const leastReply = 12 * 50 * pingSize
	for name, c := range map[string]struct{ receiveBuffer, pings, lost int }{
		"within the buffer": {256, 17, 0},
		"past it":           {256, 50, 50*pingSize - 256},
		"a larger buffer":   {1024, 50, 0},
	} {
		t.Run(name, func(t *testing.T) {
			eachBoard(t, rig.BoardOptions{ReceiveBuffer: c.receiveBuffer, Heap: roomy, Records: 16, LongKeys: true, Counters: true}, func(w *wire, board *rig.Board) {
				w.want(w.call("none", `"`+strings.Repeat("x", 400)+`"`), `"not_found"`) // long, but the board is listening
				frames := []string{listRecords}
				for range c.pings {
					frames = append(frames, ping)
				}
				w.send(frames...)
				if reply := w.next(); len(reply.Raw) < leastReply {
					w.Fatalf("the reply has only %d bytes, want %d", len(reply.Raw), leastReply)
				}
				for range c.pings - (c.lost+pingSize-1)/pingSize {
					w.want(w.next(), `{"t":"pong"}`)
				}
				w.wantNear("the loss", board.View().BytesLost, c.lost, 20)
			})
		})
	}
}

func TestAWildcardTakesABoardsMessages(t *testing.T) {
	eachBoard(t, rig.BoardOptions{}, func(w *wire, board *rig.Board) {
		awaitMore(board, "jobs", 2)
		if jobs := board.Settled().Records["jobs"]; jobs.Missed > 0 || jobs.Received == 0 {
			w.Errorf("left alone: %+v", jobs)
		}
		w.send(sub(1, "*"))
		board.Await("a missed message", func(view rig.View) bool { return view.Records["jobs"].Missed > 0 })
	})
}
