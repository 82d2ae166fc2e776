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
)

// Recording is the files of one instance as they were when it was opened. It is safe for concurrent use.
type Recording struct {
	path  string
	files []*file // by their first time, oldest first; never empty
	notes fault.Noter
	// leftOut says why files of the folder are not used. Each view that [Recording.Noting] makes is told again.
	leftOut []fault.Note
}

// Open opens a file, or the files in a folder. What cannot be read goes to notes, which may be nil.
// They may be of several instances, so see [Recording.RefuseMixture]. The caller must close the recording.
func Open(ctx context.Context, path string, notes fault.Noter) (*Recording, error) {
	// A recorder may pack a file between the listing of its folder and the opening of the file.
	const tries = 5
	for try := 1; ; try++ {
		r := &Recording{path: path}
		err := r.find(ctx)
		if err == nil {
			err = r.arrange()
		}
		if err == nil {
			return r.Noting(notes), nil
		}
		r.Close()
		if !errors.Is(err, errGone) || try == tries {
			return nil, err
		}
	}
}

// Close closes the files, also for the views that were made of the recording.
func (r *Recording) Close() {
	for _, f := range r.files {
		f.close()
	}
}

// Noting returns a view of the recording that tells notes what it cannot read.
func (r *Recording) Noting(notes fault.Noter) *Recording {
	view := *r
	view.notes = notes
	for _, note := range r.leftOut {
		view.addNote(note)
	}
	return &view
}

func (r *Recording) note(format string, args ...any) { r.addNote(fault.Caveat(format, args...)) }

func (r *Recording) addNote(note fault.Note) {
	if r.notes != nil {
		r.notes.AddNote(note)
	}
}

// Path returns what was opened.
func (r *Recording) Path() string { return r.path }

// Start returns the time of the first message.
func (r *Recording) Start() time.Time { return timeOf(r.files[0].times.first) }

// End returns the time of the last message.
func (r *Recording) End() time.Time { return timeOf(r.newestFile().times.last) }

// Growing reports whether a recorder seems to be at work.
func (r *Recording) Growing() bool { return r.newestFile().growing }

func (r *Recording) newestFile() *file {
	return slices.MaxFunc(r.files, func(a, b *file) int { return cmp.Compare(a.times.last, b.times.last) })
}

func (r *Recording) find(ctx context.Context) error {
	info, err := os.Stat(r.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fault.New(fault.CodeNotFound, "there is no recording at %s", r.path).WithHint("give the folder of aimpipe record --to, or one .mcap file")
	case err != nil:
		return cannotRead(r.path, err)
	case info.IsDir():
		return r.findInFolder(ctx)
	case !info.Mode().IsRegular(): // Opening a named pipe would wait for ever.
		return fault.Invalid("%s is not a plain file", info.Name()).WithHint("name an .mcap file, or a folder of them")
	}
	f, err := openFile(ctx, r.path)
	if err == nil {
		r.files = []*file{f}
	}
	return err
}

func (r *Recording) findInFolder(ctx context.Context) error {
	entries, err := os.ReadDir(r.path)
	if err != nil {
		return cannotRead(r.path, err)
	}
	var folders []string
	var refusal error
	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() {
			folders = append(folders, name)
			continue
		}
		if !strings.EqualFold(filepath.Ext(name), extension) || strings.HasPrefix(name, ".") {
			continue
		}
		if !entry.Type().IsRegular() { // A link could lead out of what a remote caller may read.
			r.leftOut = append(r.leftOut, fault.Partial("%s is left out, since it is a link or a device", name))
			continue
		}
		f, err := findFile(ctx, filepath.Join(r.path, name))
		switch {
		case err == nil:
			r.files = append(r.files, f)
		case concernsOneFile(err) && !errors.Is(err, errGone):
			r.leftOut = append(r.leftOut, fault.Partial("%v, so it is left out", err))
			refusal = cmp.Or(refusal, err)
		default:
			return err
		}
	}
	if r.files != nil {
		return nil
	}
	if refusal != nil {
		return refusal
	}
	empty := fault.New(fault.CodeNotFound, "%s has no .mcap files", r.path)
	if folders != nil {
		return empty.WithHint("a fleet's members have a folder each, so add one of these to the path: %s", fault.Join(folders, 12))
	}
	return empty.WithHint("aimpipe record --to DIR writes them")
}

// arrange puts the files in order. It drops those without messages, and of the copies of one file all but the longest.
func (r *Recording) arrange() error {
	type original struct {
		origin
		start string
	}
	found := r.files
	slices.SortStableFunc(found, func(a, b *file) int { return cmp.Compare(b.times.last, a.times.last) })
	r.files = nil
	seen := map[original]bool{}
	for _, f := range found {
		copyOf := original{f.origin(), f.about[aboutStart]}
		if f.times.isEmpty() && !f.growing && f.index != nil {
			r.leftOut = append(r.leftOut, f.emptyNote(f.index))
		}
		if f.times.isEmpty() || f.about != nil && seen[copyOf] {
			f.close()
			continue
		}
		seen[copyOf] = true
		r.files = append(r.files, f)
	}
	if r.files == nil {
		return found[0].whyEmpty(cmp.Or(found[0].index, &index{}))
	}
	slices.SortStableFunc(r.files, func(a, b *file) int { return cmp.Compare(a.times.first, b.times.first) })
	return nil
}

// use returns a file's index for a read, and notes what is wrong with the file. The index is nil if the file must be passed over.
func (r *Recording) use(ctx context.Context, f *file) (*index, error) {
	x, err := f.loadIndex(ctx)
	if concernsOneFile(err) {
		r.addNote(fault.Partial("%v, so it is left out", err))
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if x.times.isEmpty() {
		r.addNote(f.emptyNote(x))
		return nil, nil
	}
	if x.cut && !f.growing {
		r.note("%s is cut or was never closed; it is read up to %s", f.name(), timeText(x.times.last))
	}
	r.noteDamage(fault.NoteCaveat, f, x.damage)
	r.noteOtherOrigin(f)
	return x, nil
}

// noteDamage names the parts of a file that cannot be read. The kind is partial if the read needed them.
func (r *Recording) noteDamage(kind fault.NoteKind, f *file, damaged []damage) {
	const mostNotes = 3
	for _, part := range damaged[:min(len(damaged), mostNotes)] {
		text := fmt.Sprintf("a part of %s cannot be read, from about %s: %v", f.name(), timeText(max(part.times.first, f.times.first)), part.cause)
		r.addNote(fault.Note{Kind: kind, Text: text})
	}
}
