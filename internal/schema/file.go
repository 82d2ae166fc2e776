package schema

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"reflect"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"aimpipe/internal/fault"
	"aimpipe/internal/tomldoc"
)

const (
	// fileVersion is that of every format that [ReadFile] reads. A file without the key has it too.
	fileVersion = 1
	maxFileSize = 1 << 20
)

// File is a TOML file that has been read.
type File struct {
	name     string
	document *tomldoc.Document
	root     map[string]any
}

// ReadFile fills the struct that into points to from a TOML file that people edit. It lets nothing
// pass that it does not understand, and its errors give the file, the line and the near name.
func ReadFile(path string, into any) (*File, error) {
	file, err := os.Open(path)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fault.Invalid("%s: %v", path, cause.Err).WithHint("name a file that you can read").Because(err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if err != nil {
		return nil, fault.Invalid("%s: %v", path, err).WithHint("name a file that you can read")
	}
	if len(text) > maxFileSize {
		return nil, fault.New(fault.CodeLimit, "%s is over the limit of %d MiB", path, maxFileSize>>20).WithHint("split it")
	}
	document, root, err := tomldoc.Decode(string(text))
	if syntax, ok := errors.AsType[*tomldoc.SyntaxError](err); ok {
		return nil, fault.Invalid("%s line %d: %.200s", path, syntax.Line, syntax.Message).
			WithHint(`TOML is UTF-8 with one key = value on a line, and text in "straight quotes", or in 'single ones' if it has a backslash`)
	}
	f := &File{name: path, document: document, root: root}
	return f, f.decode(reflect.ValueOf(into).Elem())
}

func (f *File) decode(into reflect.Value) error {
	if stated, given := f.root["version"]; given && stated != any(int64(fileVersion)) {
		return f.At(fault.Invalid("version cannot be %#v", stated).WithHint("this aimpipe reads version = %d", fileVersion), "version")
	}
	delete(f.root, "version")
	err := TableDecoder{anyCase: true}.Table(into, f.root)
	if err == nil {
		return nil
	}
	if err.unknownKey != "" {
		return f.At(fault.Invalid("there is no key %s", fault.Quote(err.unknownKey)).WithHint("%s", err.Fix), append(err.Path, err.unknownKey)...)
	}
	if err.Missing != nil {
		err.Fix = cmp.Or(err.Missing.doc, err.Fix)
	}
	return f.At(fault.Invalid("%s %s", subject(err.Path), err.Cause).WithHint("%s", err.Fix), err.Path...)
}

// subject names the value at a path for a message that also gives its line.
func subject(path []any) string {
	if len(path) == 0 {
		return "the file"
	}
	if name, ok := path[len(path)-1].(string); ok {
		return name
	}
	return "an entry of " + subject(path[:len(path)-1])
}

// At places an error at a path of keys and indexes, such as "instances", 2, "name".
func (f *File) At(err error, path ...any) error {
	worded, ok := errors.AsType[*fault.Error](err)
	if !ok {
		worded = fault.Invalid("%v", err)
	}
	return fault.Within(worded, fmt.Sprintf("%s line %d", f.name, f.Line(path...)))
}

// Has tells a key that is written empty from one that is left out, in an entry of a list of tables.
func (f *File) Has(list string, index int, key string) bool {
	entry, _ := reflect.ValueOf(f.root[list]).Index(index).Interface().(map[string]any)
	return entry[key] != nil
}

// Line returns the line of the value at a path, or of the nearest value above it.
func (f *File) Line(path ...any) int { return f.document.Line(path) }
