package pipeline_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/pipeline"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // some tests panic on purpose
	os.Exit(m.Run())
}

const people = `[{"name":"ann","age":31,"role":"dev","home":{"city":"Oslo"}},{"name":"bob","age":25,"role":"ops"},` +
	`{"name":"cy","age":47,"role":"dev","home":{"city":"Rome"}}]`

// fixture is a registry of small ops on a store of values.
type fixture struct {
	*pipeline.Registry
	t         testing.TB
	workspace string

	mu     sync.Mutex
	values map[string]string
	log    []string // of the ops that ran
}

type keyParams struct {
	Key      string `json:"key" doc:"The key."`
	Endpoint string `json:"endpoint,omitempty" alias:"socket_path" shared:"true"`
}

type putParams struct {
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value,omitempty"`
}

type valueParams struct {
	Value json.RawMessage `json:"value"`
}

type typedParams struct {
	N     int                `json:"n,omitempty" min:"1" max:"9" default:"5"`
	On    bool               `json:"on,omitempty"`
	Tags  []string           `json:"tags,omitempty"`
	Mode  string             `json:"mode,omitempty" enum:"fast,slow"`
	Until pipeline.Predicate `json:"until,omitzero"`
}

type raw = pipeline.Raw[any]

func newFixture(t testing.TB) *fixture {
	f := &fixture{t: t, workspace: t.TempDir(), values: map[string]string{"a": `{"n":1}`, "b": `{"n":2,"tag":"x"}`, "c": `{"n":3}`, "people": people}}
	f.Registry = pipeline.NewRegistry(pipeline.Options{
		Tools: []pipeline.Tool{{Name: "read"}, {Name: "write", Effect: pipeline.Write}, {Name: "edit", Effect: pipeline.Edit}},
		Runbooks: fstest.MapFS{"greet.json": {Data: []byte(
			`{"description":"Greets.","input":{"who":"world"},"steps":[{"op":"eval","params":{"expr":"'hello ' + $input.who"}}]}`)}},
		Workspace: func(*pipeline.Call) (string, error) { return f.workspace, nil }, RunbookDir: "books",
		WriteMargin: time.Second,
	})
	f.Add(
		pipeline.Define(pipeline.Op[valueParams, raw]{Name: "echo", Summary: "Returns its value.",
			Run: func(_ *pipeline.Call, p valueParams) (raw, error) { return raw(p.Value), nil }}),
		pipeline.Define(pipeline.Op[keyParams, raw]{Name: "get", Summary: "Reads a stored value.", Run: f.get}),
		pipeline.Define(pipeline.Op[keyParams, raw]{Name: "series", Summary: "Reads a list as values.", Rows: "values",
			Run: func(c *pipeline.Call, p keyParams) (raw, error) {
				list, err := f.get(c, p)
				return raw(fmt.Sprintf(`{"values":%s,"count":%d,"lost":0}`, list, gjson.Get(string(list), "#").Int())), err
			}}),
		pipeline.Define(pipeline.Op[keyParams, raw]{Name: "half", Summary: "Reads a stored value, and finds it incomplete.",
			Run: func(c *pipeline.Call, p keyParams) (raw, error) {
				if p.Key != "a" {
					c.AddNote(fault.Partial("the source died"))
				}
				return f.get(c, p)
			}}),
		pipeline.Define(pipeline.Op[keyParams, bool]{Name: "remark", Summary: "Makes notes of every kind.", Run: remark}),
		pipeline.Define(pipeline.Op[struct{}, raw]{Name: "staff", Summary: "Lists the people, by name.",
			View: func(_ struct{}, result string) string { return gjson.Get(result, "#.{name}").Raw },
			Run:  func(*pipeline.Call, struct{}) (raw, error) { return people, nil }}),
		pipeline.Define(pipeline.Op[typedParams, string]{Name: "typed", Summary: "Shows its params.", Run: showTyped}),
		pipeline.Define(pipeline.Op[struct{}, bool]{Name: "boom", Summary: "Panics.",
			Run: func(*pipeline.Call, struct{}) (bool, error) { panic("bug") }}),
		pipeline.Define(pipeline.Op[putParams, string]{Name: "put", Summary: "Stores a value.", Effect: pipeline.Write, Run: f.put, Undoable: true,
			Verify: func(_ *pipeline.Call, p putParams) error {
				if p.Key == "typo" {
					return pipeline.Errorf(pipeline.NotFound, "no key typo")
				}
				return nil
			}}),
		pipeline.Define(pipeline.Op[struct{}, bool]{Name: "fire", Summary: "Cannot be tried or undone.", Effect: pipeline.Write,
			Run: func(*pipeline.Call, struct{}) (bool, error) { return true, nil }}),
		pipeline.Define(pipeline.Op[struct{}, raw]{Name: "bulk", Summary: "Counts to 2000.",
			Run: func(*pipeline.Call, struct{}) (raw, error) { return raw(listOf(2000, strconv.Itoa)), nil }}),
		pipeline.Define(pipeline.Op[keyParams, string]{Name: "draft", Summary: "Adds to a plan.", Effect: pipeline.Edit, Part: "plan", Run: draft}),
	)
	return f
}

func (f *fixture) get(c *pipeline.Call, p keyParams) (raw, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.log = append(f.log, "get "+p.Key)
	if p.Key == "endpoint" {
		return raw(fmt.Sprintf("[%q,%q]", p.Endpoint, c.Endpoint())), nil
	}
	value, ok := f.values[p.Key]
	if !ok {
		return "", pipeline.Errorf(pipeline.NotFound, "no key %s", p.Key)
	}
	return raw(value), nil
}

func (f *fixture) put(c *pipeline.Call, p putParams) (string, error) {
	switch p.Key {
	case "locked":
		return "", pipeline.Errorf(pipeline.Denied, "locked")
	case "cut":
		return "", errors.New("the line broke")
	case "boom":
		panic("bug")
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	old := f.values[p.Key]
	err := c.OnRollback(len(old), func(c *pipeline.Call) (any, bool) {
		f.log, f.values[p.Key] = append(f.log, "put -"+p.Key), old
		return p.Key, c.Err() == nil && p.Key != "stuck"
	})
	if err != nil {
		return "", err
	}
	f.log, f.values[p.Key] = append(f.log, "put "+p.Key), string(p.Value)
	return "stored", nil
}

func showTyped(c *pipeline.Call, p typedParams) (text string, err error) {
	matches := false
	if !p.Until.IsZero() {
		matches, err = p.Until.Matches(c, []byte(`{"x":2}`))
	}
	return fmt.Sprint(p.N, p.On, p.Tags, " ", p.Mode, " ", matches), err
}

func remark(c *pipeline.Call, p keyParams) (bool, error) {
	c.AddNote(fault.Routine("read a recording"))
	for n := range 5 {
		c.Note("%s%d", p.Key, n)
	}
	c.AddNote(fault.Partial("ran out"))
	return true, nil
}

type plan struct {
	Keys []string `json:"keys"`
}

func draft(c *pipeline.Call, p keyParams) (string, error) {
	shared := pipeline.Scoped(c, "plan", func() *plan { return &plan{} })
	c.AtEnd(func(c *pipeline.Call) (any, error) {
		if !c.Intact("plan") {
			return nil, nil
		}
		return shared, nil
	})
	if p.Key == "bad" {
		return "", pipeline.Errorf(pipeline.Invalid, "bad")
	}
	shared.Keys = append(shared.Keys, p.Key)
	return "added", nil
}

// writes returns the keys that were stored, in order. One that was put back has a minus.
func (f *fixture) writes() string {
	var keys []string
	for _, line := range f.log {
		if key, ok := strings.CutPrefix(line, "put "); ok {
			keys = append(keys, key)
		}
	}
	return strings.Join(keys, ",")
}

func (f *fixture) runIn(ctx context.Context, tool, arguments string) pipeline.Answer {
	f.t.Helper()
	answer := f.Run(ctx, pipeline.Request{Tool: tool, Arguments: []byte(arguments), Caller: pipeline.Caller{Remote: true}})
	if !json.Valid([]byte(answer.Text)) {
		f.t.Fatalf("the answer is not JSON: %s", answer.Text)
	}
	return answer
}

// answer sends the arguments with every right, and gives the answer for a model, or whole as for a script.
func (f *fixture) answer(arguments string, whole bool) string {
	if !whole {
		return f.runIn(f.t.Context(), "", arguments).Text
	}
	var text strings.Builder
	if err := f.Execute(f.t.Context(), pipeline.Request{Arguments: []byte(arguments)}).WriteJSON(&text); err != nil {
		f.t.Fatal(err)
	}
	return text.String()
}

// run sends the arguments with every right.
func (f *fixture) run(arguments string) gjson.Result {
	f.t.Helper()
	return gjson.Parse(f.runIn(f.t.Context(), "", arguments).Text)
}

// check holds the JSON at gjson paths to what follows each: "path", "want", and so on.
// A want that starts with ~ need only be contained.
func check(t testing.TB, answer gjson.Result, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		got := answer.Get(pairs[i])
		if part, loose := strings.CutPrefix(pairs[i+1], "~"); loose && !strings.Contains(got.String(), part) || !loose && got.Raw != part {
			t.Errorf("%s is %.300s, want %s\nin %.1500s", pairs[i], got.Raw, pairs[i+1], answer.Raw)
		}
	}
}

// scenario is a call and what check must find in its answer.
type scenario struct {
	name, call string
	want       []string
}

func want(pairs ...string) []string { return pairs }

// last is what the last step gives.
func last(result string) []string { return want("ok", "true", "steps.@reverse.0.result", result) }

func play(t *testing.T, scenarios []scenario) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) { check(t, newFixture(t).run(s.call), s.want...) })
	}
}
