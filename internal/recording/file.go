package recording

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/foxglove/mcap/go/mcap"
	"github.com/tidwall/pretty"

	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
	"aimpipe/internal/rawjson"
)

// file is one file of a recording, as it was when the recording was opened.
type file struct {
	path  string
	size  int64
	times span
	about map[string]string // nil in another tool's file
	// identity changes with the file's content, and keys what is cached of it.
	identity string
	// growing is set if a recorder seems to be writing the file.
	growing bool
	// isNamedOpen is set if a recorder has not closed the file, so that it is bound to lack its end.
	isNamedOpen bool
	// handle and index are nil for a closed file of ours. Its name gives its times, so it is looked into
	// only when those are asked for. Any other stays open, since a recorder may pack and remove it at any moment.
	handle *os.File
	index  *index
}

func (f *file) name() string { return filepath.Base(f.path) }

// errGone is the cause when a file was packed or removed after its folder was listed.
var errGone = errors.New("gone")

// findFile looks into a file as far as a recording needs to place it. The caller must close it.
func findFile(ctx context.Context, path string) (*file, error) {
	name, isOurs := parseName(filepath.Base(path))
	if !isOurs || name.open {
		return openFile(ctx, path)
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, cannotRead(filepath.Base(path), err)
	}
	f := newFile(path, info)
	f.times, f.about = name.times, readAbout(path)
	return f, nil
}

// openFile opens a file and reads its index. The caller must close it.
func openFile(ctx context.Context, path string) (*file, error) {
	handle, err := os.Open(path)
	if err != nil {
		return nil, cannotRead(filepath.Base(path), err)
	}
	info, err := handle.Stat()
	if err != nil {
		_ = handle.Close()
		return nil, cannotRead(filepath.Base(path), err)
	}
	f := newFile(path, info)
	f.handle = handle
	f.index, err = f.loadIndex(ctx)
	if err != nil {
		f.close()
		return nil, err
	}
	f.times, f.about = f.index.times, f.index.about
	return f, nil
}

func newFile(path string, info fs.FileInfo) *file {
	name, _ := parseName(info.Name())
	return &file{
		path:        path,
		size:        info.Size(),
		identity:    fmt.Sprint(path, " ", info.Size(), " ", info.ModTime().UnixNano()),
		growing:     name.open && time.Since(info.ModTime()) < 2*beat,
		isNamedOpen: name.open,
	}
}

func (f *file) close() {
	if f.handle != nil {
		_ = f.handle.Close() // It was only read.
	}
}

// ReadAt opens a closed file of ours anew for each read, since a folder may have more files than a process can keep open.
func (f *file) ReadAt(buffer []byte, offset int64) (int, error) {
	if f.handle != nil {
		return f.handle.ReadAt(buffer, offset)
	}
	handle, err := os.Open(f.path)
	if err != nil {
		return 0, err
	}
	defer handle.Close()
	return handle.ReadAt(buffer, offset)
}

var indexes cache[*index]

func (f *file) loadIndex(ctx context.Context) (*index, error) {
	if f.index != nil {
		return f.index, nil
	}
	return indexes.get(f.identity, func() (*index, int, error) {
		// A file that cannot be opened would otherwise pass for one that is cut.
		if _, err := f.ReadAt(nil, 0); err != nil {
			return nil, 0, cannotRead(f.name(), err)
		}
		x, err := readIndex(ctx, f, f.size)
		if e, isFault := errors.AsType[*fault.Error](err); isFault {
			return nil, 0, fault.Within(e, f.name())
		}
		if err != nil {
			return nil, 0, err
		}
		return x, x.bytes(), nil
	})
}

// readAbout returns the metadata at the start of a file of ours, or nil.
func readAbout(path string) map[string]string {
	const longestAbout = 8 << 10 // The endpoint may be a long path.
	var head [longestAbout]byte
	n, _ := (&file{path: path}).ReadAt(head[:], 0) // The file may be shorter.
	return aboutIn(bytes.TrimPrefix(head[:n], mcap.Magic))
}

func cannotRead(path string, err error) *fault.Error {
	if errors.Is(err, fs.ErrNotExist) {
		return fault.New(fault.CodeConflict, "%s was removed meanwhile", path).WithHint("try again").Because(errGone)
	}
	if errors.Is(err, fs.ErrPermission) {
		return fault.New(fault.CodeDenied, "%s cannot be read: %v", path, osCause(err)).WithHint("a recording admits only the user who wrote it; run as that user, or copy it")
	}
	return fault.Invalid("%s cannot be read: %v", path, osCause(err))
}

// concernsOneFile reports whether an error leaves the other files worth reading.
func concernsOneFile(err error) bool {
	_, isFault := errors.AsType[*fault.Error](err)
	return isFault && !errors.Is(err, memory.ErrFull)
}

// whyEmpty explains a file in which no message was found.
func (f *file) whyEmpty(x *index) *fault.Error {
	switch {
	case len(x.damage) > 0 && errors.Is(x.damage[0].cause, errOverLimit):
		return fault.New(fault.CodeLimit, "no chunk of %s can be read: %v", f.name(), x.damage[0].cause).WithHint("raise --max-memory, unless the file is damaged")
	case len(x.damage) > 0:
		return fault.Invalid("no chunk of %s can be read: %v", f.name(), x.damage[0].cause).WithHint("copy the file again")
	case x.cut && !f.growing:
		return fault.Invalid("%s is cut or damaged before its first message", f.name()).WithHint("copy the file again")
	}
	return fault.New(fault.CodeNotFound, "%s has no messages", f.name()).WithHint("a recorder writes once a second")
}

// emptyNote makes a read partial if the file has lost its messages. One that a crash has left open never had any.
func (f *file) emptyNote(x *index) fault.Note {
	if name, _ := parseName(f.name()); len(x.damage) > 0 || x.cut && !name.open {
		return fault.Partial("%v", f.whyEmpty(x))
	}
	return fault.Caveat("%v", f.whyEmpty(x))
}

// jsonOf returns a message's data if it is JSON that is safe to hand on. Another tool's is made compact.
func (x *index) jsonOf(m message) ([]byte, bool) {
	if !rawjson.IsSound(m.data) {
		return nil, false
	}
	if x.about == nil {
		return pretty.Ugly(m.data), true
	}
	return m.data, true
}
