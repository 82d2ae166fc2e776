package source_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/fault"
	"aimpipe/internal/recording"
	"aimpipe/internal/rig"
	"aimpipe/internal/sample"
	"aimpipe/internal/source"
)

const period = 50 * ms

// plant is an instance and its recording, and the source that reads both.
type plant struct {
	source.Source
	instance *sim.Instance
	notes    *fault.NoteList
}

func startPlant(t *testing.T, files *recording.Recording, records ...sim.Record) plant {
	p := plant{notes: new(fault.NoteList)}
	instance, client := start(t, sim.Config{Records: records})
	p.instance = instance
	p.Source = source.Fallback(source.NewRecording(files, true, p.notes), stored(t, client, p.notes), p.notes)
	return p
}

// recordCutLink records 179 values of each key, of which the 80 in the middle are missing.
func recordCutLink(t *testing.T, zero time.Time, keys ...string) *recording.Recording {
	return record(t, zero, keys, func(w *recording.Writer) {
		part := func(first, last int) {
			var lists [][]sample.Event
			for _, key := range keys {
				lists = append(lists, counting(key, zero, period, first, last))
			}
			add(w, lists...)
		}
		part(1, 50)
		// The recorder notices late, so the values that were on their way are older than the gap.
		w.Break("", zero.Add(53*period), "the connection was lost")
		w.Resume("", zero.Add(131*period))
		part(131, 179)
	})
}

func TestACutLinkIsFilledWithEachValueOnce(t *testing.T) {
	// The persistence dates a value when it stores it, and by the instance's clock.
	for _, skew := range []time.Duration{0, ms, -ms, 40 * ms, -40 * ms, 300 * ms, -300 * ms} {
		t.Run(fmt.Sprint(skew), func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				zero := time.Now().Add(-time.Minute)
				p := startPlant(t, recordCutLink(t, zero, "a"), persisted(counting("a", zero.Add(skew), period, 1, 179)))
				q := sample.Query{Keys: []string{"a"}, From: zero, To: zero.Add(179 * period)}
				for _, all := range []timeline{readAll(t, p.Read(t.Context(), q)), last(t, p, q, 1000)} {
					all.wantNumbers(t, "a", 1, 179)
					all.wantGaps(t)
				}
				last(t, p, q, 100).wantNumbers(t, "a", 80, 179)
				wantNote(t, p.notes, fault.NoteCaveat, "from the instance's persistence")
			})
		})
	}
}

// failingQueries turns the reply to each query but the first into the refusal that AimDB sends when its database fails.
type failingQueries struct {
	net.Conn
	lines   *bufio.Reader
	unread  bytes.Buffer
	queries int
}

func (c *failingQueries) Read(p []byte) (int, error) {
	if c.unread.Len() == 0 {
		line, err := c.lines.ReadBytes('\n')
		if err != nil {
			return 0, err
		}
		if gjson.GetBytes(line, "ok.records").Exists() {
			if c.queries++; c.queries > 1 {
				line = fmt.Appendf(nil, `{"t":"reply","id":%s,"err":"internal"}`+"\n", gjson.GetBytes(line, "id").Raw)
			}
		}
		c.unread.Write(line)
	}
	return c.unread.Read(p)
}

func TestAQueryThatFailsWhileAGapIsFilledMakesTheResultPartial(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		zero := time.Now().Add(-time.Minute)
		instance := aimxtest.Sim(t, sim.Config{Records: []sim.Record{persisted(counting("a", zero, period, 1, 179))}})
		endpoint, err := aimx.ParseEndpoint(instance.Endpoint())
		check(t, err)
		pool := aimx.NewPool(aimx.Options{Dial: func(ctx context.Context, to aimx.Endpoint) (net.Conn, error) {
			conn, err := rig.Dialer(t)(ctx, to)
			return &failingQueries{Conn: conn, lines: bufio.NewReader(conn)}, err
		}})
		t.Cleanup(pool.Close)
		notes := new(fault.NoteList)
		both := source.Fallback(source.NewRecording(recordCutLink(t, zero, "a"), true, notes), stored(t, pool.Client(endpoint), notes), notes)
		readAll(t, both.Read(t.Context(), sample.Query{Keys: []string{"a"}, From: zero, To: zero.Add(179 * period)}))
		wantNote(t, notes, fault.NotePartial, "failed to answer a query")
	})
}

func TestAGapStaysForWhatThePersistenceLacksToo(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		zero := time.Now().Add(-time.Minute)
		files := recordCutLink(t, zero, "a", "unstored")
		q := sample.Query{Keys: []string{"a", "unstored"}, From: zero, To: zero.Add(179 * period)}

		linkCut := startPlant(t, files, persisted(counting("a", zero, period, 1, 179)), sim.Record{Key: "unstored"})
		readAll(t, linkCut.Read(t.Context(), q)).wantGaps(t, "down 3.9s unstored")

		q.Keys = []string{"a"}
		restarted := startPlant(t, files, persisted(append(counting("a", zero, period, 1, 50), counting("a", zero, period, 125, 179)...)))
		all := readAll(t, restarted.Read(t.Context(), q))
		all.wantGaps(t, "down 3.6s")
		if count := len(all.numbers("a")); count != 50+55 {
			t.Errorf("there are %d samples", count)
		}

		check(t, restarted.instance.Close())
		readAll(t, restarted.Read(t.Context(), q)).wantGaps(t, "down 3.9s")
	})
}

func TestAnOutageThatTheHistoryFileShowsTooIsOneGap(t *testing.T) {
	t.Parallel()
	before, after := counting("a", noon, time.Minute, 0, 100), counting("a", noon, time.Minute, 280, 400)
	door := counting("door", noon, time.Minute, 0, 0)
	files := record(t, noon, []string{"a", "door"}, func(w *recording.Writer) {
		add(w, before, door)
		w.Break("", before[100].At, "the connection was lost")
		w.Resume("", after[0].At)
		add(w, after)
	})
	path, _ := newHistory(t, slices.Concat(door, before, after)...)
	var notes fault.NoteList
	both := source.Fallback(source.NewRecording(files, false, &notes), openHistory(t, path, &notes), &notes)
	readAll(t, both.Read(t.Context(), sample.Query{Keys: []string{"#"}, From: noon})).wantGaps(t, "down 3h0m0s")
}

func TestValuesThatWaitedForTheRecorderAreNotFilledInAgain(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		zero := time.Now().Add(-time.Minute)
		samples := counting("a", zero, period, 1, 179)
		files := record(t, zero, []string{"a"}, func(w *recording.Writer) {
			add(w, samples[:50])
			w.HoldUp(samples[49].At, "aimpipe was held up")
			add(w, counting("a", samples[129].At, 0, 51, 130), samples[130:])
		})
		all := readAll(t, startPlant(t, files, persisted(samples)).Read(t.Context(), sample.Query{Keys: []string{"a"}, From: zero, To: samples[178].At}))
		all.wantNumbers(t, "a", 1, 179)
		all.wantGaps(t, "unrecorded 4s")
	})
}

func TestTheGapOfOneRecordIsFilledAmongTheSamplesOfAnother(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		zero := time.Now().Add(-time.Minute)
		files := record(t, zero, []string{"a", "b"}, func(w *recording.Writer) {
			add(w, counting("a", zero, period, 1, 50), counting("b", zero, period, 1, 50))
			w.Break("a", zero.Add(50*period), "it has no free reader slot")
			add(w, counting("b", zero, period, 51, 120))
			w.Resume("a", zero.Add(121*period))
			add(w, counting("a", zero, period, 121, 179), counting("b", zero, period, 121, 179))
		})
		p := startPlant(t, files, persisted(counting("a", zero, period, 1, 179)), persisted(counting("b", zero, period, 1, 179)))
		all := readAll(t, p.Read(t.Context(), sample.Query{Keys: []string{"#"}, From: zero, To: zero.Add(179 * period)}))
		all.wantNumbers(t, "a", 1, 179)
		all.wantNumbers(t, "b", 1, 179)
		all.wantGaps(t)
	})
}

// The gaps touch, overlap and follow each other closely, as on a link that comes and goes.
func TestAnyGapsAreFilledWithEachValueOnce(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				const count = 400
				random := rand.New(rand.NewPCG(seed, 1))
				zero := time.Now().Add(-time.Minute)
				files := record(t, zero, []string{"a", "b"}, func(w *recording.Writer) {
					broken := map[string]bool{}
					for n := 1; n <= count; n++ {
						at := zero.Add(time.Duration(n) * period)
						for _, key := range []string{"", "a"} {
							if changes := random.IntN(25) == 0 || n == count; changes && broken[key] {
								w.Resume(key, at)
								broken[key] = false
							} else if changes && n < count {
								w.Break(key, at, "it was cut")
								broken[key] = true
							}
						}
						for _, key := range []string{"a", "b"} {
							if !broken[""] && !broken[key] {
								add(w, counting(key, zero, period, n, n))
							}
						}
					}
				})
				stored := zero.Add(time.Duration(random.IntN(20)) * ms)
				p := startPlant(t, files, persisted(counting("a", stored, period, 1, count)), persisted(counting("b", stored, period, 1, count)))
				all := readAll(t, p.Read(t.Context(), sample.Query{Keys: []string{"a", "b"}, From: zero, To: zero.Add(count * period)}))
				all.wantNumbers(t, "a", 1, count)
				all.wantNumbers(t, "b", 1, count)
			})
		})
	}
}

func TestPersistenceGivesTheTimesAndTheRecordsThatWereNotRecorded(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		zero := time.Now().Add(-300 * time.Second)
		files := record(t, zero.Add(100*time.Second), []string{"a"}, func(w *recording.Writer) { add(w, counting("a", zero, time.Second, 100, 200)) })
		p := startPlant(t, files, persisted(counting("a", zero, time.Second, 1, 300)), persisted(counting("b", zero, time.Second, 1, 300)))
		all := readAll(t, p.Read(t.Context(), sample.Query{Keys: []string{"#"}, From: zero}))
		all.wantNumbers(t, "a", 1, 300)
		all.wantNumbers(t, "b", 1, 300)
		all.wantGaps(t)
		for _, n := range []int{50, 150, 250} {
			last(t, p, sample.Query{Keys: []string{"a"}, To: zero.Add(time.Duration(n)*time.Second + 500*ms)}, 1).wantNumbers(t, "a", n, n)
		}
	})
}

func TestAWholeRecordingCostsTheInstanceNoQuery(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		zero := time.Now().Add(-time.Minute)
		samples := counting("a", zero, period, 1, 179)
		p := startPlant(t, record(t, zero, []string{"a"}, func(w *recording.Writer) { add(w, samples) }), persisted(samples))
		readAll(t, p.Read(t.Context(), sample.Query{Keys: []string{"a"}, From: zero, To: samples[178].At})).wantNumbers(t, "a", 1, 179)
		if sent := p.instance.View().Queries; sent != 0 {
			t.Errorf("%d queries were sent", sent)
		}
	})
}

func TestOnlyARecordThatIsNamedNeedsTheInstance(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		zero := time.Now().Add(-time.Minute)
		p := startPlant(t, recordCutLink(t, zero, "a"), sim.Record{Key: "b"})
		check(t, p.instance.Close())
		if count := len(readAll(t, p.Read(t.Context(), sample.Query{Keys: []string{"#"}, From: zero})).numbers("a")); count != 99 {
			t.Errorf("there are %d samples", count)
		}
		wantNote(t, p.notes, fault.NoteCaveat, "only the recording was read")
		if _, err := p.Last(t.Context(), sample.Query{Keys: []string{"a", "b"}}, 1); !fault.IsDown(err) {
			t.Errorf("the error is %v", err)
		}
	})
}
