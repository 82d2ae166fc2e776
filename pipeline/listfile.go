package pipeline

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/tomldoc"
)

// ReadList reads a file of steps and returns it as the Arguments of a [Request]. It is JSON if
// name ends in .json or the text starts as JSON steps do, else TOML. Its error is an [Error].
func ReadList(name string, file io.Reader) ([]byte, error) {
	text, err := readList(name, file)
	if err != nil {
		return nil, fault.Within(err, name)
	}
	return text, nil
}

func readList(name string, file io.Reader) ([]byte, *fault.Error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), MaxRequest+1))
	if err != nil {
		return nil, fault.Invalid("%v", err).WithHint("name a file that holds a list of steps")
	}
	if len(text) > MaxRequest {
		return nil, errTooLarge
	}
	start := bytes.TrimLeft(text, " \t\r\n[")
	if strings.EqualFold(path.Ext(name), ".json") || bytes.HasPrefix(start, []byte("{")) || json.Valid(text) {
		_, err := parseJSON(text)
		return text, err
	}
	document, root, err := tomldoc.Decode(string(text))
	if syntax, ok := errors.AsType[*tomldoc.SyntaxError](err); ok {
		return nil, fault.Invalid("line %d is not TOML: %s", syntax.Line, syntax.Message).
			WithHint(`start each step with [[steps]], followed by lines such as op = "NAME"`)
	}
	converted, fail := tomlToJSON(document, root, nil)
	return []byte(converted), fail
}

// localLayouts keep a TOML date or time that has no offset as it is written, so that an op reads it in the call's zone.
// The decoder gives such a time this machine's present offset, in a zone of one of these names.
var localLayouts = map[string]string{
	"datetime-local": "2006-01-02T15:04:05.999999999",
	"date-local":     time.DateOnly,
	"time-local":     "15:04:05.999999999",
}

// tomlToJSON converts the value at a path of the document. Decoding into maps forgets the order of
// the keys, so they are put back in the order in which they are written.
func tomlToJSON(document *tomldoc.Document, value any, path []any) (string, *fault.Error) {
	path = slices.Clip(path)
	switch v := value.(type) {
	case map[string]any:
		offsets := make(map[string]int, len(v))
		for name := range v {
			offsets[name] = document.Offset(append(path, name))
		}
		var out rawjson.Object
		for _, name := range slices.SortedFunc(maps.Keys(v), func(a, b string) int { return offsets[a] - offsets[b] }) {
			member, err := tomlToJSON(document, v[name], append(path, name))
			if err != nil {
				return "", err
			}
			out.Add(name, member)
		}
		return out.String(), nil
	case []map[string]any, []any:
		var elements []string
		for _, element := range reflect.ValueOf(v).Seq2() {
			text, err := tomlToJSON(document, element.Interface(), append(path, len(elements)))
			if err != nil {
				return "", err
			}
			elements = append(elements, text)
		}
		return rawjson.List(elements), nil
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return "", fault.Invalid("line %d has %v, which JSON cannot carry", document.Line(path), v).WithHint("write a finite number")
		}
		text := strconv.FormatFloat(v, 'g', -1, 64)
		if rawjson.IsInteger(text) {
			text += ".0"
		}
		return text, nil
	case time.Time:
		return rawjson.Quote(v.Format(cmp.Or(localLayouts[v.Location().String()], time.RFC3339Nano))), nil
	}
	text, _ := rawjson.Marshal(value) // text, a boolean or an integer
	return text, nil
}
