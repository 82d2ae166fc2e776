// Package rawjson works on JSON as text. Its functions expect valid JSON.
//
// Deprecated: this is aimpipe's own plumbing, kept for the programs that import it. Use gjson or encoding/json.
package rawjson

import (
	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
)

const MaxNesting = rawjson.MaxNesting

type Object struct{ object rawjson.Object }

func (o *Object) IsEmpty() bool  { return o.object.IsEmpty() }
func (o *Object) String() string { return o.object.String() }

func (o *Object) Add(name, value string) *Object {
	o.object.Add(name, value)
	return o
}

func (o *Object) Grow(n int) *Object {
	o.object.Grow(n)
	return o
}

func Clip(text string, most int) string                         { return fault.Clip(text, most) }
func CompareNumbers(a, b string) int                            { return rawjson.CompareNumbers(a, b) }
func Elements(list gjson.Result) []string                       { return rawjson.Elements(list) }
func Equal(a, b gjson.Result) bool                              { return rawjson.Equal(a, b) }
func IsInteger(number string) bool                              { return rawjson.IsInteger(number) }
func Kind(v gjson.Result) string                                { return rawjson.Kind(v) }
func List(elements []string) string                             { return rawjson.List(elements) }
func Map(list gjson.Result, f func(gjson.Result) string) string { return rawjson.Map(list, f) }
func Marshal(v any) (string, error)                             { return rawjson.Marshal(v) }
func Member(object gjson.Result, name string) gjson.Result      { return rawjson.Member(object, name) }
func Merge(base, over gjson.Result) string                      { return rawjson.Merge(base, over) }
func Names(objects ...gjson.Result) []string                    { return rawjson.Names(objects...) }
func Preview(text string) string                                { return fault.Preview(text) }
func Quote(s string) string                                     { return rawjson.Quote(s) }
func TooDeep[T string | []byte](text T) bool                    { return rawjson.TooDeep(text) }
func UpTo(list gjson.Result, most int) ([]gjson.Result, bool)   { return rawjson.UpTo(list, most) }
func With(object gjson.Result, name, value string) string       { return rawjson.With(object, name, value) }
func Without(object gjson.Result, names ...string) string       { return rawjson.Without(object, names...) }
