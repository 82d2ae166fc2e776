// Package statefile turns the text of state.toml into a design, and a changed design into text again.
package statefile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"aimpipe/design/internal/model"
	"aimpipe/internal/fault"
	"aimpipe/internal/schema"
	"aimpipe/internal/tomldoc"
)

// File is a state file that parses.
type File struct {
	Name, Text string
	State      *model.State // not to be changed: edit a schema.Clone
	Strays     []schema.Stray
	document   *tomldoc.Document
}

// Blank is the text of a design with nothing in it. The version is what AimDB's tools write.
func Blank(timestamp string) string {
	return fmt.Sprintf("[meta]\naimdb_version = \"0.5.0\"\ncreated_at = %q\nlast_modified = %[1]q\n", timestamp)
}

// Parse reads text. Its errors call the file name.
func Parse(name, text string) (*File, error) {
	f := &File{Name: name, Text: text, State: &model.State{}}
	if strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")) == "" {
		return nil, fault.Invalid("%s is empty", name).
			WithHint("restore it, as a program may have died while saving it; or delete it to start a new design")
	}
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		bad := strings.IndexFunc(text, func(r rune) bool { return r == utf8.RuneError || r == 0 })
		return nil, f.errorAt(1+strings.Count(text[:bad], "\n"), "not UTF-8 text", "save the file as UTF-8")
	}
	var err error
	var tables map[string]any
	f.document, tables, err = tomldoc.Decode(text)
	if syntax, failed := errors.AsType[*tomldoc.SyntaxError](err); failed {
		return nil, f.syntaxError(syntax.Line, syntax.Message)
	}
	if err := (schema.TableDecoder{FromState: true}).Table(reflect.ValueOf(f.State).Elem(), tables); err != nil {
		return nil, f.errorAt(f.document.Line(err.Path), cmp.Or(err.Location(), "the file")+" "+err.Cause, err.Fix)
	}
	f.Strays = schema.Strays[model.State](tables)
	return f, nil
}

func (f *File) errorAt(line int, cause, fix string) error {
	return fault.Invalid("%s line %d: %s", f.Name, line, cause).WithHint("%s", fix)
}

func (f *File) syntaxError(number int, cause string) error {
	lines := strings.SplitN(f.Text, "\n", max(number, 1)+1)
	line := strings.TrimSpace(lines[min(max(number, 1), len(lines))-1])
	fix := `correct that line: TOML wants one key = value on a line, text in "straight quotes", and every quote and bracket closed`
	switch {
	case strings.HasPrefix(line, "<<<<<<<"), strings.HasPrefix(line, "======="), strings.HasPrefix(line, ">>>>>>>"):
		fix = `git has left conflicts: propose_edit {"merge":true} joins the two sides and loses neither`
	case strings.Contains(line, "\r"):
		fix = "save the file with LF or CRLF line ends"
	case strings.Contains(cause, "U+00A0"):
		fix = "replace the no-break space with a plain one"
	case strings.Contains(cause, "already"):
		fix = "keep one of the two; a line such as `tasks = []` must go before a [[tasks]] header is added"
	case strings.Contains(cause, "escape"):
		fix = `write a backslash as \\, or put the text in 'single quotes'`
	}
	return f.errorAt(number, fmt.Sprintf("%.200s, in %s", strings.TrimSuffix(cause, "."), fault.Quote(line)), fix)
}

// Rewrite returns the file with the fewest changes that make it hold state, and their diff.
// It has read the new text back, and found state in it.
func (f *File) Rewrite(state *model.State) (*File, string, error) {
	return f.patch(valueOf(reflect.ValueOf(state)))
}

func (f *File) patch(wanted *tomldoc.Value) (*File, string, error) {
	text, diff, err := f.document.Patch(f.Name, valueOf(reflect.ValueOf(f.State)), wanted)
	var next *File
	if err == nil {
		next, err = Parse(f.Name, text)
	}
	if err == nil && !valueOf(reflect.ValueOf(next.State)).Equal(wanted) {
		err = errors.New("the edited text would not read back as intended")
	}
	if err != nil {
		return nil, "", fault.New(fault.CodeInternal, "cannot edit %s as it is spelt: %v", f.Name, err).
			WithHint("nothing was written; make this change by hand, and report the file as a bug")
	}
	return next, diff, nil
}

// Touch returns the file with that time as its last_modified.
func (f *File) Touch(timestamp string) (*File, error) {
	state := *f.State
	state.Meta.LastModified = timestamp
	touched, _, err := f.Rewrite(&state)
	return touched, err
}

// Creation is the diff that makes the file from nothing.
func (f *File) Creation() string { return udiff.Unified("/dev/null", f.Name, "", f.Text) }

// Same reports whether two designs would be saved alike.
func Same(a, b *model.State) bool {
	return valueOf(reflect.ValueOf(a)).Equal(valueOf(reflect.ValueOf(b)))
}

func valueOf(v reflect.Value) *tomldoc.Value {
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			return nil
		}
		return valueOf(v.Elem())
	case reflect.String:
		return &tomldoc.Value{Literal: tomldoc.Quote(v.String())}
	case reflect.Slice:
		list := &tomldoc.Value{Kind: tomldoc.List, Items: make([]*tomldoc.Value, v.Len())}
		for i := range list.Items {
			list.Items[i] = valueOf(v.Index(i))
		}
		return list
	case reflect.Map:
		return initialValueOf(v.Interface().(map[string]any))
	case reflect.Struct:
		keys := schema.FieldsOf(v.Type())
		table := &tomldoc.Value{Kind: tomldoc.Table, Origin: schema.OriginOf(v), Keys: make([]tomldoc.Key, len(keys))}
		for i, key := range keys {
			value := valueOf(key.In(v))
			if value != nil {
				value.Default = key.IsDefault(v)
			}
			table.Keys[i] = tomldoc.Key{Name: key.Name, Value: value}
		}
		return table
	}
	return &tomldoc.Value{Literal: fmt.Sprint(v)}
}

// initialValueOf is the one table of a design whose keys the user chooses.
func initialValueOf(fields map[string]any) *tomldoc.Value {
	if fields == nil {
		return nil
	}
	table := &tomldoc.Value{Kind: tomldoc.Table, Inline: true}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if fields[name] != nil { // TOML says null by leaving the key out
			table.Keys = append(table.Keys, tomldoc.Key{Name: name, Value: &tomldoc.Value{Literal: model.Literal(fields[name], tomldoc.Quote)}})
		}
	}
	return table
}
