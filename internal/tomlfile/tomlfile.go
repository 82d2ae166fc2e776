// Package tomlfile reads a TOML file that people edit into a struct, and lets nothing pass that it
// does not understand. Its errors give the file, the line and the near name.
//
// A field is text, a boolean, an integer, a list or a struct, and has the tags toml (its key, with
// omitempty if it may be left out), doc, and enum (comma-separated).
package tomlfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"reflect"

	"github.com/BurntSushi/toml"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"aimpipe/internal/fault"
	"aimpipe/internal/tomldoc"
)

const (
	// version is that of every format read here. A file without the key has it too.
	version = 1
	maxSize = 1 << 20
)

// Document is a file that has been read.
type Document struct {
	name  string
	lines *tomldoc.Document
	root  map[string]any
}

// Read fills the struct that into points to from the file at path.
func Read(path string, into any) (*Document, error) {
	file, err := os.Open(path)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fault.Invalid("%s: %v", path, cause.Err).WithHint("name a file that you can read").Because(err)
	}
	defer file.Close()
	return Decode(path, file, into)
}

// Decode is like [Read] for a file that is open, which errors call name.
func Decode(name string, file io.Reader, into any) (*Document, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxSize+1))
	if err != nil {
		return nil, fault.Invalid("%s: %v", name, err).WithHint("name a file that you can read")
	}
	if len(text) > maxSize {
		return nil, fault.New(fault.CodeLimit, "%s is over the limit of %d MiB", name, maxSize>>20).WithHint("split it")
	}
	d := &Document{name: name}
	tables, err := d.parse(string(text))
	if err != nil {
		return nil, err
	}
	if stated, given := tables["version"]; given && stated != any(int64(version)) {
		return nil, d.At(fault.Invalid("version cannot be %#v", stated).WithHint("this aimpipe reads version = %d", version), "version")
	}
	delete(tables, "version")
	d.root = tables
	return d, d.decode(tables, reflect.ValueOf(into).Elem(), nil)
}

func (d *Document) parse(text string) (tables map[string]any, err error) {
	// This parse goes first because it bounds nesting, and the decoder does not.
	d.lines, err = tomldoc.Parse(text)
	if err == nil {
		_, err = toml.Decode(text, &tables)
	}
	if err == nil {
		return tables, nil
	}
	line, cause := 1, err.Error()
	if syntax, ok := errors.AsType[*tomldoc.SyntaxError](err); ok {
		line, cause = syntax.Line, syntax.Message
	} else if syntax, ok := errors.AsType[toml.ParseError](err); ok {
		line, cause = syntax.Position.Line, syntax.Message
	}
	return nil, fault.Invalid("%s line %d: %.200s", d.name, line, cause).
		WithHint(`TOML is UTF-8 with one key = value on a line, and text in "straight quotes", or in 'single ones' if it has a backslash`)
}

// At places an error at a path of keys and indexes, such as "instances", 2, "name".
func (d *Document) At(err error, path ...any) error {
	worded, ok := errors.AsType[*fault.Error](err)
	if !ok {
		worded = fault.Invalid("%v", err)
	}
	return fault.Within(worded, fmt.Sprintf("%s line %d", d.name, d.Line(path...)))
}

// Has tells a key that is written empty from one that is left out, in an entry of a list of tables.
func (d *Document) Has(list string, index int, key string) bool {
	entry, _ := reflect.ValueOf(d.root[list]).Index(index).Interface().(map[string]any)
	return entry[key] != nil
}

// Line returns the line of the value at a path, or of the nearest value above it.
func (d *Document) Line(path ...any) int { return d.lines.Line(path) }
