package recording

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
)

// Recording is the files of one instance as they were when it was opened. It is for one goroutine.
type Recording struct {
	path  string
	files []*file // by their last time, oldest first
	span
	note    func(format string, args ...any)
	decoder decoder
	// endpoint is that of the first file that was used, and expected that of the instance whose past is asked for.
	endpoint, expected string
}

// file is one file of a recording. One whose name gives its times is opened only when they are asked for.
type file struct {
	path string
	fileName
	handle *os.File
	*index
	times span
	// overlaps is set if the next of our files starts before this one ends, which one recorder never does.
	overlaps bool
	// identity changes with the file's content, and idle is how long that has not.
	identity string
	idle     time.Duration
}

var indexes cache[*index]

// Open opens a file, or the files in a folder. What cannot be read goes to note. The caller must close the recording.
func Open(ctx context.Context, path string, note func(format string, args ...any)) (*Recording, error) {
	const tries = 5
	for try := 1; ; try++ {
		r := &Recording{path: path, span: never, note: note}
		err := r.list(ctx)
		if err == nil {
			return r, nil
		}
		r.Close()
		if !errors.Is(err, errGone) || try == tries {
			return nil, err
		}
	}
}

// Close closes the files.
func (r *Recording) Close() {
	for _, f := range r.files {
		f.close()
	}
	r.decoder.close()
}

// Path returns what was opened.
func (r *Recording) Path() string { return r.path }

// Expect asks for a note on each file that is read from now on, and was not recorded from that endpoint.
func (r *Recording) Expect(endpoint string) { r.expected = endpoint }

// Start returns the time of the first message.
func (r *Recording) Start() time.Time { return timeOf(r.first) }

// End returns the time of the last message.
func (r *Recording) End() time.Time { return timeOf(r.last) }

// Growing reports whether a recorder seems to be at work.
func (r *Recording) Growing() bool { return r.files[len(r.files)-1].growing() }

// errGone is the cause when a file was packed or removed after its folder was listed.
var errGone = errors.New("gone")

func (r *Recording) list(ctx context.Context) error {
	info, err := os.Stat(r.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fault.New(fault.CodeNotFound, "there is no recording at %s", r.path).WithHint("give the folder of aimpipe record --to, or one .mcap file")
	case err != nil:
		return cannotRead(r.path, err)
	case info.IsDir():
		err = r.listFolder(ctx)
	default:
		r.files = []*file{{path: r.path}}
		err = r.files[0].load(ctx)
	}
	if err != nil {
		return err
	}
	return r.arrange(ctx)
}

func cannotRead(path string, err error) *fault.Error {
	if errors.Is(err, fs.ErrPermission) {
		return fault.New(fault.CodeDenied, "%s cannot be read: %v", path, osCause(err)).WithHint("a recording admits only the user who wrote it; run as that user, or copy it")
	}
	return fault.Invalid("%s cannot be read: %v", path, osCause(err))
}

func (r *Recording) listFolder(ctx context.Context) error {
	entries, err := os.ReadDir(r.path)
	if err != nil {
		return cannotRead(r.path, err)
	}
	var folders []string
	var refusal error
	for _, entry := range entries {
		name, isOurs := parseName(entry.Name())
		f := &file{path: filepath.Join(r.path, entry.Name()), fileName: name, times: name.span}
		switch {
		case entry.IsDir():
			folders = append(folders, entry.Name())
		case !isOurs && (!strings.EqualFold(filepath.Ext(f.path), extension) || strings.HasPrefix(entry.Name(), ".")):
		case !entry.Type().IsRegular(): // a link could lead out of what a caller may read
			r.note("%s is left out, since it is a link or a device", entry.Name())
		case isOurs && !name.open:
			r.files = append(r.files, f)
		default:
			err := f.load(ctx)
			if !isAboutFile(err) {
				r.files = append(r.files, f)
				if err != nil {
					return err
				}
				continue
			}
			r.note("%v, so it is left out", err)
			refusal = cmp.Or(refusal, err)
		}
	}
	switch {
	case r.files != nil:
		return nil
	case refusal != nil:
		return refusal
	case folders != nil:
		return fault.New(fault.CodeNotFound, "%s has no .mcap files", r.path).
			WithHint("a fleet's members have a folder each, so add one of these to the path: %s", fault.Join(folders, 12))
	}
	return fault.New(fault.CodeNotFound, "%s has no .mcap files", r.path).WithHint("aimpipe record --to DIR writes them")
}

// isAboutFile reports whether err leaves the other files worth reading.
func isAboutFile(err error) bool {
	_, isFault := errors.AsType[*fault.Error](err)
	return isFault && !errors.Is(err, errGone) && !errors.Is(err, memory.ErrFull)
}

// arrange keeps the longest of the copies of one file, and none without messages.
func (r *Recording) arrange(ctx context.Context) error {
	all := r.files
	slices.SortStableFunc(all, func(a, b *file) int { return cmp.Compare(a.times.last, b.times.last) })
	r.files = nil
	started := map[string][]*file{}
	for _, f := range slices.Backward(all) {
		if f.times.isEmpty() || f.start != "" && slices.ContainsFunc(started[f.start], func(other *file) bool { return f.isCopyOf(ctx, other) }) {
			f.close()
			continue
		}
		if n := len(r.files); n > 0 && f.start != "" && r.files[n-1].start != "" && f.times.last > r.files[n-1].times.first {
			f.overlaps = true
		}
		r.files, r.span, started[f.start] = append(r.files, f), r.join(f.times), append(started[f.start], f)
	}
	slices.Reverse(r.files)
	if r.files == nil {
		return all[0].whyEmpty()
	}
	for _, f := range all {
		if f.times.isEmpty() && (len(f.damage) > 0 || !f.growing()) {
			r.note("%v", f.whyEmpty())
		}
	}
	return nil
}

// isCopyOf tells apart two files with one start, as those of a fleet's members have.
func (f *file) isCopyOf(ctx context.Context, other *file) bool {
	if f.load(ctx) != nil || other.load(ctx) != nil {
		return true
	}
	return f.about[aboutEndpoint] == other.about[aboutEndpoint]
}

func (f *file) whyEmpty() *fault.Error {
	switch {
	case len(f.damage) > 0 && errors.Is(f.damage[0].cause, errOverLimit):
		return fault.New(fault.CodeLimit, "no chunk of %s can be read: %v", f.name(), f.damage[0].cause).WithHint("raise --max-memory, unless the file is damaged")
	case len(f.damage) > 0:
		return fault.Invalid("no chunk of %s can be read: %v", f.name(), f.damage[0].cause).WithHint("copy the file again")
	case f.cut && !f.growing():
		return fault.Invalid("%s is cut or damaged before its first message", f.name()).WithHint("copy the file again")
	}
	return fault.New(fault.CodeNotFound, "%s has no messages", f.name()).WithHint("a recorder writes once a second")
}

func (f *file) name() string { return filepath.Base(f.path) }

// growing reports whether a recorder seems to be writing the file.
func (f *file) growing() bool { return f.open && f.idle < 2*beat }

// load opens the file, and finds what it holds.
func (f *file) load(ctx context.Context) error {
	if f.handle != nil {
		return nil
	}
	// Opening a named pipe would wait for ever.
	if info, err := os.Stat(f.path); err == nil && !info.Mode().IsRegular() {
		return fault.Invalid("%s is not a plain file", f.name()).WithHint("name an .mcap file, or a folder of them")
	}
	handle, err := os.Open(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return fault.New(fault.CodeConflict, "%s was removed meanwhile", f.name()).WithHint("try again").Because(errGone)
	}
	if err != nil {
		return cannotRead(f.name(), err)
	}
	f.handle = handle
	if err := f.readIndex(ctx); err != nil {
		f.close()
		return err
	}
	f.times, f.start = f.index.span, cmp.Or(f.about[aboutStart], f.start)
	return nil
}

func (f *file) readIndex(ctx context.Context) error {
	info, err := f.handle.Stat()
	if err != nil {
		return cannotRead(f.name(), err)
	}
	f.identity, f.idle = fmt.Sprint(f.path, " ", info.Size(), " ", info.ModTime().UnixNano()), time.Since(info.ModTime())
	f.index, err = indexes.get(f.identity, func() (*index, int, error) {
		x, err := scan(ctx, f.handle, info.Size())
		if err != nil {
			return nil, 0, err
		}
		return x, x.size, nil
	})
	if e, isFault := errors.AsType[*fault.Error](err); isFault {
		return fault.Within(e, f.name())
	}
	return err
}

func (f *file) close() {
	if f.handle != nil {
		_ = f.handle.Close() // it was only read
		f.handle = nil
	}
}

// use opens a file for a read, and notes what is wrong with it. It reports false for one that must be passed over.
func (r *Recording) use(ctx context.Context, f *file) (bool, error) {
	err := f.load(ctx)
	switch {
	case isAboutFile(err) || errors.Is(err, errGone):
		r.note("%v, so it is left out", err)
		return false, nil
	case err != nil:
		return false, err
	case f.times.isEmpty():
		r.note("%v", f.whyEmpty())
		return false, nil
	case f.cut && !f.growing():
		r.note("%s is cut or was never closed; it is read up to %s", f.name(), text(f.times.last))
	}
	r.noteSource(f)
	for _, d := range f.damage[:min(len(f.damage), 3)] {
		r.noteDamage(f, d)
	}
	return true, nil
}

func (r *Recording) noteSource(f *file) {
	source := f.about[aboutEndpoint]
	r.endpoint = cmp.Or(r.endpoint, source)
	switch {
	case r.expected != "" && source == "":
		r.note("this may be another instance's past: it is from a file of another tool")
	case r.expected != "" && source != r.expected:
		r.note("this may be another instance's past: it was recorded from %.200q", source)
	case r.expected == "" && source != "" && source != r.endpoint:
		r.note("the files are not all of one endpoint: some are of %.200q, and some of %.200q", r.endpoint, source)
	}
	if f.overlaps {
		r.note("files of two recorders overlap in time, so values may be there twice; name one file, or give each recorder's a folder")
	}
}

func (r *Recording) noteDamage(f *file, d damage) {
	r.note("a part of %s cannot be read, from about %s: %v", f.name(), text(max(d.first, f.times.first)), d.cause)
}

// done closes a file that can be opened again. An open one may be gone by then.
func (f *file) done() {
	if !f.open {
		f.close()
	}
}
