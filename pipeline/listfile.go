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
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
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

func readList(name string, file io.Reader) ([]byte, *Error) {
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
	if err := checkTOMLNesting(text); err != nil {
		return nil, err
	}
	var document map[string]any
	meta, err := toml.Decode(string(text), &document)
	if syntax, ok := errors.AsType[toml.ParseError](err); ok {
		return nil, fault.Invalid("line %d is not TOML: %s", syntax.Position.Line, syntax.Message).
			WithHint(`start each step with [[steps]], followed by lines such as op = "NAME"`)
	} else if err != nil {
		return nil, fault.Invalid("%v", err)
	}
	order := keyOrder{}
	for i, key := range slices.Backward(meta.Keys()) {
		for n := range key {
			order[key[:n+1].String()] = i
		}
	}
	converted, fail := order.toJSON(document, nil)
	return []byte(converted), fail
}

// checkTOMLNesting comes first because the parser recurses, and takes quadratic time over a dotted key.
func checkTOMLNesting(text []byte) *Error {
	stringsAndComments := regexp.MustCompile(`(?s)"""(?:\\.|[^\\])*?"{3,5}|'''.*?'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|#[^\n]*`)
	structure := stringsAndComments.ReplaceAll(text, nil)
	for key := range bytes.FieldsFuncSeq(structure, func(r rune) bool { return r == ',' || r == '=' || r == '\n' }) {
		if bytes.Count(key, []byte(".")) >= rawjson.MaxNesting {
			return errTooDeep
		}
	}
	if rawjson.TooDeep(structure) {
		return errTooDeep
	}
	return nil
}

// keyOrder holds where each key first stands in a TOML file, which decoding into maps forgets.
type keyOrder map[string]int

func (order keyOrder) toJSON(value any, at toml.Key) (string, *Error) {
	switch v := value.(type) {
	case map[string]any:
		var out rawjson.Object
		child := func(name string) toml.Key { return append(at[:len(at):len(at)], name) }
		position := make(map[string]int, len(v))
		for name := range v {
			position[name] = order[child(name).String()]
		}
		for _, name := range slices.SortedFunc(maps.Keys(v), func(a, b string) int { return cmp.Or(position[a]-position[b], cmp.Compare(a, b)) }) {
			member, err := order.toJSON(v[name], child(name))
			if err != nil {
				return "", err
			}
			out.Add(name, member)
		}
		return out.String(), nil
	case []map[string]any, []any:
		var elements []string
		for _, element := range reflect.ValueOf(v).Seq2() {
			text, err := order.toJSON(element.Interface(), at)
			if err != nil {
				return "", err
			}
			elements = append(elements, text)
		}
		return rawjson.List(elements), nil
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return "", fault.Invalid("%s is %v, which JSON cannot carry", at, v).WithHint("write a finite number")
		}
		text := strconv.FormatFloat(v, 'g', -1, 64)
		if rawjson.IsInteger(text) {
			text += ".0"
		}
		return text, nil
	}
	text, _ := rawjson.Marshal(value) // text, a boolean, an integer or a time
	return text, nil
}
