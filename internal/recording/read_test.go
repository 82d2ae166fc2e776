package recording

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/foxglove/mcap/go/mcap"
	"github.com/klauspost/compress/zstd"

	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
	"aimpipe/internal/sample"
)

// closedFile has values 1 to 20,000, in six chunks.
func closedFile(t testing.TB) (name string, data []byte) {
	dir := t.TempDir()
	record(t, dir, 1<<30, func(w *Writer) { count(w, "a", 1, 20_000) })
	path := filesIn(t, dir)[0]
	return filepath.Base(path), contents(t, path)
}

func TestACutFileGivesAllBeforeTheCut(t *testing.T) {
	t.Parallel()
	name, data := closedFile(t)
	before := 0
	for size := len(data) / 4; size < len(data); size += len(data) / 9 {
		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, name), data[:size], 0o600))
		got := read(t, dir)
		if got.runs() != fmt.Sprint("1-", len(got.values)) || len(got.values) < max(before, 20_000*size/len(data)-4500) || !got.says("is cut") || len(got.gaps) != 1 {
			t.Errorf("%d of %d bytes give %s with %v and %v", size, len(data), got.runs(), got.notes, got.gaps)
		}
		before = len(got.values)
	}
}

func TestACutFileOnItsOwnIsPartialFromTheCutOn(t *testing.T) {
	t.Parallel()
	_, data := closedFile(t)
	path := fileOf(t, data[:len(data)/2])
	whole := read(t, path)
	if !fault.IsPartial(whole.notes) {
		t.Errorf("half of the file has only the notes %v", whole.notes)
	}
	if early := readSpan(t, path, time.Time{}, whole.values[100].At); fault.IsPartial(early.notes) {
		t.Errorf("a span that ends before the cut has the notes %v", early.notes)
	}
}

func TestDamageCostsOneChunkAndIsNeverSilent(t *testing.T) {
	t.Parallel()
	_, data := closedFile(t)
	whole := read(t, fileOf(t, data), "a")
	// Every field of a chunk's head, and places anywhere after the channels.
	var places []int
	head := bytes.Index(data[len(data)/2:], []byte("\x04\x00\x00\x00zstd")) + len(data)/2 - 37
	for _, field := range []int{0, 1, 3, 8, 13, 16, 21, 24, 25, 30, 33, 37, 41, 45, 52} {
		places = append(places, head+field)
	}
	for random := rand.New(rand.NewPCG(1, 2)); len(places) < 25; {
		places = append(places, 1000+random.IntN(len(data)-2000))
	}
	for _, place := range places {
		damaged := slices.Clone(data)
		damaged[place] ^= 0x41
		got := read(t, fileOf(t, damaged), "a")
		missing := len(whole.values) - len(got.values)
		if missing > 4500 || missing < 0 || missing > 0 && (len(got.notes) == 0 || len(got.gaps) == 0) {
			t.Errorf("a change at %d (head %+d) leaves %s, with %v and %v", place, place-head, got.runs(), got.notes, got.gaps)
		}
	}
}

type foreignMessage struct {
	topic  string
	second int
	data   string
}

func foreignFile(t testing.TB, options mcap.WriterOptions, messages ...foreignMessage) []byte {
	var file bytes.Buffer
	w, err := mcap.NewWriter(&file, &options)
	check(t, err)
	check(t, w.WriteHeader(&mcap.Header{}))
	topics := []string{"/imu", "/camera"}
	for i, encoding := range []string{"json", "cdr"} {
		check(t, w.WriteChannel(&mcap.Channel{ID: uint16(i), Topic: topics[i], MessageEncoding: encoding}))
	}
	for _, m := range messages {
		at := uint64(after(float64(m.second)).UnixNano())
		check(t, w.WriteMessage(&mcap.Message{ChannelID: uint16(slices.Index(topics, m.topic)), LogTime: at, Data: []byte(m.data)}))
	}
	check(t, w.Close())
	return file.Bytes()
}

var foreignLayouts = map[string]mcap.WriterOptions{
	"unchunked":    {},
	"uncompressed": {Chunked: true, ChunkSize: 100},
	"zstd":         {Chunked: true, ChunkSize: 300 << 10, Compression: mcap.CompressionZSTD, IncludeCRC: true},
	"lz4":          {Chunked: true, ChunkSize: 300 << 10, Compression: mcap.CompressionLZ4},
	"no summary":   {Chunked: true, ChunkSize: 300 << 10, Compression: mcap.CompressionZSTD, SkipRepeatedChannelInfos: true, SkipChunkIndex: true},
}

func TestAnotherToolsFileOpensInTimeOrder(t *testing.T) {
	t.Parallel()
	messages := []foreignMessage{{"/camera", 5, "\x00\x01"}}
	for _, n := range rand.New(rand.NewPCG(3, 4)).Perm(2000) {
		messages = append(messages, foreignMessage{"/imu", n, fmt.Sprintf("{\n \"n\": %d%500s}", n, "")})
	}
	for name, options := range foreignLayouts {
		path := fileOf(t, foreignFile(t, options, messages...))
		read(t, path).wantClean(t, "0-1999")
		readSpan(t, path, after(10), after(20), "/imu").wantClean(t, "10-20")
		r, err := Open(t.Context(), path, failOnNote(t))
		check(t, err)
		value, _, _ := r.Last(t.Context(), "/imu", after(1000.5))
		instance, _ := r.Instance(t.Context(), time.Time{})
		if got := fmt.Sprint(string(value.Data), instance.Recorded, instance.Skipped); got != `{"n":1000}[/imu] map[/camera:its messages are not JSON]` {
			t.Errorf("%s: got %s", name, got)
		}
		r.Close()
	}
}

func TestAMessageThatIsNotJSONIsLeftOut(t *testing.T) {
	t.Parallel()
	for _, bad := range []string{`{"n":NaN}`, "\"\xff\"", "", strings.Repeat("[", 1<<20)} {
		got := read(t, fileOf(t, foreignFile(t, mcap.WriterOptions{}, foreignMessage{"/imu", 1, `{"n":1}`}, foreignMessage{"/imu", 2, bad}, foreignMessage{"/imu", 3, `{"n":2}`})))
		if got.runs() != "1-2" || !got.says("is not): 1") || len(got.gaps) != 1 || got.gaps[0].Lost != 1 || !got.gaps[0].To.Equal(got.gaps[0].From) {
			t.Errorf("%.20q gives %s with %v", bad, got.runs(), got.notes)
		}
	}
}

// claiming returns a file whose only chunk claims that size.
func claiming(t testing.TB, size uint64, records []byte) []byte {
	var file bytes.Buffer
	w, err := mcap.NewWriter(&file, &mcap.WriterOptions{})
	check(t, err)
	encoder, err := zstd.NewWriter(nil)
	check(t, err)
	check(t, w.WriteChunkWithIndexes(&mcap.Chunk{UncompressedSize: size, Compression: "zstd", Records: encoder.EncodeAll(records, nil)}, nil))
	return file.Bytes()
}

func TestWhatIsNoRecordingIsRefused(t *testing.T) {
	_, ours := closedFile(t)
	later := bytes.Replace(ours, []byte("format\x01\x00\x00\x001"), []byte("format\x01\x00\x00\x002"), 1)
	fleet := t.TempDir()
	check(t, os.Mkdir(filepath.Join(fleet, "gw1"), 0o700))
	for _, c := range []struct {
		path string
		code fault.Code
		want string
	}{
		{fileOf(t, []byte(`{"at":"2026-01-01T00:00:00Z"}`)), fault.CodeInvalid, "not an MCAP file"},
		{fileOf(t, nil), fault.CodeInvalid, "before its first message"},
		{fileOf(t, claiming(t, 1<<60, []byte("x"))), fault.CodeLimit, "claims 1.0 EiB, over the limit"},
		{fileOf(t, claiming(t, 100, make([]byte, 32<<20))), fault.CodeInvalid, "damaged"},
		{fileOf(t, later), fault.CodeUnsupported, `format "2"`},
		{os.DevNull, fault.CodeInvalid, "not a plain file"},
		{filepath.Join(fleet, "none"), fault.CodeNotFound, "no recording at"},
		{fleet, fault.CodeNotFound, "no .mcap files"},
	} {
		before := memory.Used()
		_, err := tryRead(t, c.path, time.Time{}, time.Time{})
		if !fault.Is(err, c.code) || !strings.Contains(err.Error(), c.want) || memory.Used() > before+4096 {
			t.Errorf("got %v, want %s: %s; %d bytes are still held", err, c.code, c.want, memory.Used()-before)
		}
	}
}

func TestAFolderIsReadOnceBesideCopiesAndStrays(t *testing.T) {
	t.Parallel()
	name, data := closedFile(t)
	dir := t.TempDir()
	start, _, _ := strings.Cut(name, "_")
	for name, data := range map[string][]byte{name: data, "incident.mcap": data, start + "_open.mcap": data[:len(data)/2], "notes.mcap": []byte("text"), "notes.txt": nil} {
		check(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	if got := read(t, dir); got.runs() != "1-20000" || len(got.notes) != 1 || !got.says("notes.mcap: it is not an MCAP file") {
		t.Errorf("got %s with %v", got.runs(), got.notes)
	}
}

// sites puts one file of each site into a folder, all with the same endpoint and over the same time.
func sites(t *testing.T, keys ...string) (dir string) {
	dir = t.TempDir()
	for i, key := range keys {
		own := t.TempDir()
		record(t, own, 1<<30, func(w *Writer) { count(w, key, 1, 10) })
		check(t, os.WriteFile(filepath.Join(dir, fmt.Sprint("site", i, extension)), contents(t, filesIn(t, own)[0]), 0o600))
	}
	return dir
}

func TestFilesOfSeveralSitesAreNeverBlended(t *testing.T) {
	t.Parallel()
	foreign := t.TempDir()
	for i := range 3 {
		data := foreignFile(t, mcap.WriterOptions{}, foreignMessage{"/imu", i, "1"}, foreignMessage{"/imu", 1000 + i, "2"})
		check(t, os.WriteFile(filepath.Join(foreign, fmt.Sprint(i, extension)), data, 0o600))
	}
	for _, dir := range []string{sites(t, "meter", "meter", "meter"), foreign} {
		if _, err := tryRead(t, dir, time.Time{}, time.Time{}); !fault.Is(err, fault.CodeInvalid) || !strings.Contains(fault.Full(err), "--fleet") {
			t.Errorf("three sites give %v", err)
		}
	}
	if got := read(t, sites(t, "a", "b")); len(got.values) != 20 {
		t.Errorf("files with different records give %d values", len(got.values))
	}
}

// recordInTurn puts a file of each origin into one folder. They follow each other, and all have the record meter.
// An instance on a WebSocket tells its name, which is the first letter of its address.
func recordInTurn(t *testing.T, origins ...origin) (dir string) {
	dir, folders := t.TempDir(), t.TempDir()
	for i, from := range origins {
		folder, err := Lock(filepath.Join(folders, from.folder), 0)
		check(t, err)
		folder.host = from.host
		w := folder.Writer(from.member, from.endpoint)
		if name, isNamed := strings.CutPrefix(from.endpoint, "ws://"); isNamed {
			w.Describe(after(float64(10*i)), Instance{Hello: fmt.Appendf(nil, `{"instance_name":%q}`, name[:1]), Recorded: []string{"meter"}})
		}
		count(w, "meter", 1000*i+1, 1000*i+10)
		check(t, w.Close())
		folder.Close()
		written := filesIn(t, w.dir)
		check(t, os.WriteFile(filepath.Join(dir, fmt.Sprint("site", i, extension)), contents(t, written[len(written)-1]), 0o600))
	}
	return dir
}

func TestFilesThatFollowEachOtherAreReadOnlyIfTheyMayBeOfOneInstance(t *testing.T) {
	t.Parallel()
	const clean, noted, refused = "clean", "noted", "refused"
	for name, c := range map[string]struct {
		origins []origin
		want    string
	}{
		"two runs":                        {[]origin{{"gw", "unix:///a", "1", ""}, {"gw", "unix:///a", "1", ""}}, clean},
		"a container's new name":          {[]origin{{"c1", "unix:///a", "1", ""}, {"c2", "unix:///a", "1", ""}}, clean},
		"a member that has moved":         {[]origin{{"pc", "tcp://a:1", "1", "north"}, {"pc", "tcp://b:1", "2", "north"}}, clean},
		"two endpoints":                   {[]origin{{"gw", "unix:///a", "1", ""}, {"gw", "tcp://a:1", "1", ""}}, noted},
		"a new folder":                    {[]origin{{"gw", "unix:///a", "1", ""}, {"gw", "unix:///a", "2", ""}}, noted},
		"a file that names no host":       {[]origin{{"", "unix:///a", "1", ""}, {"gw", "unix:///a", "2", ""}}, noted},
		"one change after the other":      {[]origin{{"gw", "unix:///a", "1", ""}, {"gw", "unix:///b", "1", ""}, {"gw", "unix:///b", "2", ""}}, noted},
		"one socket on two machines":      {[]origin{{"gw1", "unix:///a", "1", ""}, {"gw2", "unix:///a", "2", ""}}, refused},
		"two addresses":                   {[]origin{{"pc", "tcp://a:1", "1", ""}, {"pc", "tcp://b:1", "2", ""}}, refused},
		"two named instances":             {[]origin{{"pc", "ws://a:1", "1", ""}, {"pc", "ws://b:1", "1", ""}}, refused},
		"a named instance that has moved": {[]origin{{"pc", "ws://a:1", "1", ""}, {"pc", "ws://a:2", "1", ""}}, noted},
		"two members":                     {[]origin{{"pc", "tcp://a:1", "1", "north"}, {"pc", "tcp://b:1", "1", "south"}}, refused},
	} {
		got, err := tryRead(t, recordInTurn(t, c.origins...), time.Time{}, time.Time{})
		isRight := map[string]bool{
			clean:   len(got.values) == 10*len(c.origins) && len(got.notes) == 0,
			noted:   len(got.values) == 10*len(c.origins) && got.says("several sites"),
			refused: fault.Is(err, fault.CodeInvalid) && strings.Contains(fault.Full(err), "--fleet"),
		}
		if !isRight[c.want] {
			t.Errorf("%s: want it %s; got %d values, %v and %v", name, c.want, len(got.values), got.notes, err)
		}
	}
}

func TestOfKeepsOnlyOneInstancesFiles(t *testing.T) {
	t.Parallel()
	r, err := Open(t.Context(), recordInTurn(t, origin{"gw", "unix:///a", "1", ""}, origin{"gw", "unix:///b", "2", ""}), nil)
	check(t, err)
	defer r.Close()
	ofA, other := r.Of("unix:///a", "")
	check(t, ofA.RefuseMixture(t.Context()))
	last, _, err := ofA.Last(t.Context(), "meter", time.Time{})
	check(t, err)
	if ofC, _ := r.Of("unix:///c", ""); ofC != nil || !strings.HasPrefix(string(last.Data), `{"n":10,`) || other != `"unix:///b" on "gw"` {
		t.Errorf("a ends with %s, the other is %s, and c has %v", last.Data, other, ofC)
	}
}

func TestOneChangedByteCostsOnlyTheHourOfItsChunk(t *testing.T) {
	t.Parallel()
	var messages []foreignMessage
	for minute := range 300 {
		messages = append(messages, foreignMessage{"/imu", 60 * minute, fmt.Sprintf(`{"n":%3d}`, minute)})
	}
	const messageSize = frameSize + messageHeadSize + len(`{"n":100}`)
	for _, skipIndexes := range []bool{false, true} {
		options := mcap.WriterOptions{Chunked: true, ChunkSize: int64(60*messageSize - 1), IncludeCRC: true, SkipMessageIndexing: skipIndexes}
		data := foreignFile(t, options, messages...)
		data[bytes.Index(data, []byte(`{"n":150}`))+6] ^= 1
		got := read(t, fileOf(t, data))
		// The channels take the room of two messages in the first chunk.
		if got.runs() != "0-118 179-299" || len(got.gaps) != 1 || !got.gaps[0].From.Equal(after(119*60)) || !got.gaps[0].To.Equal(after(178*60)) {
			t.Errorf("got %s with %v", got.runs(), got.gaps)
		}
	}
}

func TestTheTimeBetweenAnotherToolsFilesIsAGapIfOneIsCutOrMissing(t *testing.T) {
	t.Parallel()
	hour := func(n int) []byte {
		var messages []foreignMessage
		for minute := 60 * n; minute < 60*(n+1); minute++ {
			messages = append(messages, foreignMessage{"/imu", 60 * minute, fmt.Sprintf(`{"n":%3d}`, minute)})
		}
		return foreignFile(t, mcap.WriterOptions{}, messages...)
	}
	second := hour(1)
	for name, c := range map[string]struct {
		second    []byte
		runs      string
		gap       sample.Cause
		isPartial bool
	}{
		"whole":   {second: second, runs: "0-179"},
		"missing": {runs: "0-59 120-179", gap: sample.Unrecorded},
		"cut":     {second: second[:bytes.Index(second, []byte(`{"n": 90}`))], runs: "0-89 120-179", gap: sample.Damaged},
		"empty":   {second: []byte{}, runs: "0-59 120-179", gap: sample.Unrecorded, isPartial: true},
	} {
		dir := t.TempDir()
		for i, data := range [][]byte{hour(0), c.second, hour(2)} {
			if data != nil {
				check(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, extension)), data, 0o600))
			}
		}
		got := read(t, dir)
		var causes sample.Cause
		for _, gap := range got.gaps {
			causes += gap.Cause
		}
		isPartial := slices.ContainsFunc(got.notes, func(note fault.Note) bool { return note.Kind == fault.NotePartial })
		if got.runs() != c.runs || causes != c.gap || isPartial != c.isPartial {
			t.Errorf("%s: got %s with %v and %v", name, got.runs(), got.gaps, got.notes)
		}
	}
}

// manyRecords has one record that reports rarely, among others that report ten times a second.
func manyRecords(t testing.TB, others, seconds int) (dir string) {
	dir = t.TempDir()
	record(t, dir, 1<<30, func(w *Writer) {
		for n := range 10 * seconds {
			at := after(float64(n) / 10)
			if n%600 == 300 {
				w.Add("rare", at, fmt.Appendf(nil, `{"n":%d}`, n/600))
			}
			for other := range others {
				w.Add(fmt.Sprint("busy.", other), at, fmt.Appendf(nil, `{"n":%d,"celsius":%d.5}`, n, (n+other)%40))
			}
		}
	})
	return dir
}

func TestChunksWithoutTheRecordAreNotRead(t *testing.T) {
	t.Parallel()
	data := contents(t, filesIn(t, manyRecords(t, 50, 60))[0])
	x := fromSummary(bytes.NewReader(data), int64(len(data)))
	if x == nil {
		t.Fatal("a closed file has no usable summary")
	}
	data[x.blocks[1].offset+x.blocks[1].length/2] ^= 1
	path := fileOf(t, data)
	read(t, path, "rare").wantClean(t, "0-0")
	if got := read(t, path, "busy.1"); len(got.gaps) != 1 {
		t.Errorf("a record of the damaged chunk has the gaps %v", got.gaps)
	}
}

func BenchmarkOneRecordOutOf500(b *testing.B) {
	dir := manyRecords(b, 499, 200)
	for name, keys := range map[string][]string{"rare": {"rare"}, "busy": {"busy.1"}, "all": nil} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			values := 0
			for b.Loop() {
				r, err := Open(b.Context(), dir, failOnNote(b))
				check(b, err)
				values = 0
				for _, err := range r.Read(b.Context(), sample.Query{Keys: keys}) {
					if err != nil {
						b.Fatal(err)
					}
					values++
				}
				r.Close()
			}
			b.ReportMetric(float64(values), "values")
		})
	}
}

func FuzzRead(f *testing.F) {
	dir := f.TempDir()
	record(f, dir, 1<<30, func(w *Writer) {
		w.Describe(night, Instance{Recorded: []string{"a"}})
		count(w, "a", 1, 3)
		w.Break("", after(1), "cut")
	})
	f.Add(contents(f, filesIn(f, dir)[0]))
	for _, options := range foreignLayouts {
		f.Add(foreignFile(f, options, foreignMessage{"/imu", 2, `{"n":2}`}, foreignMessage{"/imu", 1, "1"}))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		path := fileOf(t, data)
		if _, err := tryRead(t, path, time.Time{}, time.Time{}); err != nil {
			return
		}
		r, err := Open(t.Context(), path, nil)
		check(t, err)
		defer r.Close()
		instance, err := r.Instance(t.Context(), time.Time{})
		check(t, err)
		for _, key := range instance.Recorded {
			_, _, err := r.Last(t.Context(), key, r.End())
			check(t, err)
		}
	})
}

func TestLastNFindsValuesHoweverFarBack(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	record(t, dir, 1<<30, func(w *Writer) {
		count(w, "rare", 1, 5)
		count(w, "often", 6, 20_000)
	})
	r, err := Open(t.Context(), dir, failOnNote(t))
	check(t, err)
	defer r.Close()
	for _, c := range []struct {
		n    int
		to   time.Time
		want string
	}{{3, time.Time{}, "3-5 19998-20000"}, {1500, after(100), "1-5 8501-10000"}, {1, after(0.02), "2-2"}} {
		values, _, err := r.LastN(t.Context(), sample.Query{Keys: []string{"rare", "often", "absent"}, To: c.to}, c.n)
		check(t, err)
		reading{values: values}.wantClean(t, c.want)
	}
}
