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
	"unicode/utf8"

	"github.com/foxglove/mcap/go/mcap"
	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
	"aimpipe/internal/rawjson"
)

// file is one file of a recording. It does not change once the recording is open.
type file struct {
	path  string
	times span
	about map[string]string // nil in another tool's file
	// growing is set if a recorder seems to be writing the file.
	growing bool
	// held is nil for a closed file of ours, whose name gives its times, so that it is opened only when
	// those are asked for. Any other stays open, since a recorder may pack and remove it at any moment.
	held *openFile
}

func (f *file) name() string { return filepath.Base(f.path) }

// openFile is a file that is ready to be read.
type openFile struct {
	handle *os.File
	index  *index
	// identity changes with the file's content, and keys what is cached of it.
	identity string
	modified time.Time
}

var indexes cache[*index]

// errGone is the cause when a file was packed or removed after its folder was listed.
var errGone = errors.New("gone")

// findFile looks into a file as far as a recording needs to place it.
func findFile(ctx context.Context, path string) (*file, error) {
	name, isOurs := parseName(filepath.Base(path))
	if isOurs && !name.open {
		return &file{path: path, times: name.times, about: readAbout(path)}, nil
	}
	opened, err := open(ctx, path)
	if err != nil {
		return nil, err
	}
	return heldFile(path, opened), nil
}

func heldFile(path string, opened *openFile) *file {
	name, _ := parseName(filepath.Base(path))
	growing := name.open && time.Since(opened.modified) < 2*beat
	return &file{path: path, times: opened.index.times, about: opened.index.about, growing: growing, held: opened}
}

// readAbout returns the metadata at the start of a file of ours, or nil.
func readAbout(path string) map[string]string {
	handle, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer handle.Close()
	const longestAbout = 8 << 10 // The endpoint may be a long path.
	var head [longestAbout]byte
	n, _ := handle.ReadAt(head[:], 0)
	return aboutIn(bytes.TrimPrefix(head[:n], mcap.Magic))
}

func open(ctx context.Context, path string) (*openFile, error) {
	name := filepath.Base(path)
	handle, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fault.CodeConflict, "%s was removed meanwhile", name).WithHint("try again").Because(errGone)
	}
	if err != nil {
		return nil, cannotRead(name, err)
	}
	info, err := handle.Stat()
	if err != nil {
		_ = handle.Close()
		return nil, cannotRead(name, err)
	}
	identity := fmt.Sprint(path, " ", info.Size(), " ", info.ModTime().UnixNano())
	x, err := indexes.get(identity, func() (*index, int, error) {
		x, err := readIndex(ctx, handle, info.Size())
		if err != nil {
			return nil, 0, err
		}
		return x, x.bytes(), nil
	})
	if err != nil {
		_ = handle.Close()
		if e, isFault := errors.AsType[*fault.Error](err); isFault {
			return nil, fault.Within(e, name)
		}
		return nil, err
	}
	return &openFile{handle, x, identity, info.ModTime()}, nil
}

// open returns the file ready for reading. The caller must release it.
func (f *file) open(ctx context.Context) (*openFile, error) {
	if f.held != nil {
		return f.held, nil
	}
	return open(ctx, f.path)
}

func (f *file) release(opened *openFile) {
	if opened != f.held {
		_ = opened.handle.Close() // It was only read.
	}
}

func (f *file) close() {
	if f.held != nil {
		_ = f.held.handle.Close() // It was only read.
	}
}

func cannotRead(path string, err error) *fault.Error {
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

// jsonOf returns a message's data if it is JSON that is safe to hand on. Another tool's is made compact.
func (x *index) jsonOf(m message) ([]byte, bool) {
	if len(m.data) > 2*rawjson.MaxNesting && rawjson.TooDeep(m.data) || !gjson.ValidBytes(m.data) || !utf8.Valid(m.data) {
		return nil, false
	}
	if x.about == nil {
		return pretty.Ugly(m.data), true
	}
	return m.data, true
}
