package schema

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestFillersCountAsAbsent(t *testing.T) {
	type params struct {
		Limit   int     `json:"limit,omitempty" min:"1" default:"5"`
		Seconds float64 `json:"seconds,omitempty" min:"0.1"`
		Index   *int    `json:"index,omitempty" min:"0"`
		Gauge   *struct {
			Unit string `json:"unit"`
		} `json:"gauge,omitempty"`
	}
	for _, c := range []struct{ written, given, want string }{
		{"", `{"limit":0,"seconds":0.0,"index":0,"gauge":{"unit":""}}`, `{"limit":5,"index":0}`},
		{"", `{"limit":"0","gauge":{"unit":"V"}}`, `{"limit":5,"gauge":{"unit":"V"}}`},
		{"", `{"limit":-1}`, "limit must be at least 1, not -1"},
		{"", `{"seconds":0.01}`, "seconds must be at least 0.1, not 0.01"},
		{`{"limit":0,"index":"$prev"}`, `{"limit":0,"index":2}`, `{"limit":5,"index":2}`},
		{`{"limit":"$prev"}`, `{"limit":0}`, "limit must be at least 1, not 0"},
		{`"$prev"`, `{"limit":0}`, "limit must be at least 1, not 0"},
	} {
		var p params
		decoder := JSONDecoder{Written: c.written}
		err := decoder.Decode(Of(reflect.TypeOf(p)), gjson.Parse(c.given), reflect.ValueOf(&p).Elem())
		got, _ := json.Marshal(p)
		if err != nil {
			got = []byte(err.Message)
		}
		if string(got) != c.want {
			t.Errorf("%s gives %s, want %s", c.given, got, c.want)
		}
	}
}

func TestABadTagIsNamed(t *testing.T) {
	for tag, want := range map[reflect.StructTag]string{
		`min:"one"`:           `min:"one" is not a number`,
		`max:"Inf"`:           `max:"Inf" is not a number`,
		`min:"2" max:"1"`:     `min:"2" is above max:"1"`,
		`default:"five"`:      `default:"five" is not JSON`,
		`default:"1.5"`:       "must be a whole number",
		`default:"0" min:"1"`: "must be at least 1",
	} {
		func() {
			defer func() {
				got := fmt.Sprint(recover())
				if !strings.Contains(got, want) || !strings.Contains(got, "Count") {
					t.Errorf("%s gives %s", tag, got)
				}
			}()
			Of(reflect.StructOf([]reflect.StructField{{Name: "Count", Type: reflect.TypeFor[int](), Tag: tag}}))
		}()
	}
}
