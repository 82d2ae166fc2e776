package mcpserve

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"aimpipe/pipeline"
)

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) != "" {
		os.Exit(serveAsChild())
	}
	slog.SetDefault(slog.New(slog.DiscardHandler)) // a test panics on purpose
	goleak.VerifyTestMain(m)
}

// toy is a server with ops that show what reached them.
type toy struct {
	*Server
	writes  atomic.Int32
	holding atomic.Int32  // calls that are inside hold
	release chan struct{} // closed to end every hold
	prompt  atomic.Pointer[pipeline.Prompt]
}

type none struct{}

type echoParams struct {
	Value json.RawMessage   `json:"value"`
	Tags  []string          `json:"tags,omitempty"`
	Names map[string]string `json:"names,omitempty"`
}

type whoResult struct {
	ID     string  `json:"id"`
	Remote bool    `json:"remote"`
	Left   float64 `json:"left"`
}

var toyTools = []pipeline.Tool{
	{Name: "look", Intro: "Reads <fast> && well.\n"},
	{Name: "change", Effect: pipeline.Write, Intro: "Writes.\n"},
	{Name: "edit", Effect: pipeline.Edit, Off: "start with --edit"},
}

func op[P, R any](name string, effect pipeline.Effect, run func(*pipeline.Call, P) (R, error)) *pipeline.Definition {
	return pipeline.Define(pipeline.Op[P, R]{Name: name, Summary: "Does " + name + ".", Effect: effect, UsesRoots: name == "roots", Run: run})
}

func (y *toy) ops() []*pipeline.Definition {
	return []*pipeline.Definition{
		op("echo", pipeline.Read, func(_ *pipeline.Call, p echoParams) (pipeline.Raw[any], error) {
			return pipeline.Raw[any](p.Value), nil
		}),
		op("noted", pipeline.Read, func(c *pipeline.Call, _ none) (int, error) { c.Note("mind this"); return 7, nil }),
		op("draw", pipeline.Read, func(c *pipeline.Call, _ none) (int, error) {
			c.Attach("image/png", []byte("PNG"))
			c.Attach("text/plain", []byte("for a terminal"))
			return 1, nil
		}),
		op("big", pipeline.Read, func(*pipeline.Call, none) (string, error) { return strings.Repeat("x", 1<<20), nil }),
		op("fail", pipeline.Read, func(*pipeline.Call, none) (int, error) { return 0, pipeline.Errorf(pipeline.NoValue, "empty") }),
		op("roots", pipeline.Read, func(c *pipeline.Call, _ none) (string, error) { return strings.Join(c.Roots(), "|"), nil }),
		op("client", pipeline.Read, func(c *pipeline.Call, _ none) (string, error) { return c.Caller().Client, nil }),
		op("who", pipeline.Read, func(c *pipeline.Call, _ none) (whoResult, error) {
			deadline, _ := c.Deadline()
			return whoResult{c.Caller().ID, c.Caller().Remote, time.Until(deadline).Seconds()}, nil
		}),
		op("hold", pipeline.Read, func(c *pipeline.Call, _ struct {
			Padding string `json:"padding,omitempty"`
		}) (bool, error) {
			y.holding.Add(1)
			defer y.holding.Add(-1)
			for tick := time.Tick(10 * time.Millisecond); ; {
				select {
				case <-tick:
					c.Progress(time.Second, 2*time.Second) // never rises by itself
				case <-y.release:
					return true, nil
				case <-c.Done():
					return false, c.Err()
				}
			}
		}),
		op("bump", pipeline.Write, func(*pipeline.Call, none) (int32, error) { return y.writes.Add(1), nil }),
		op("save", pipeline.Edit, func(*pipeline.Call, none) (bool, error) { return true, nil }),
	}
}

var toyPaths = []string{"/tmp/a.sock", "/tmp/two words/ü#?%.sock", "server::Temp", "tcp://[::1]:7000", `C:\x{y}|"z"`}

func text(value string) ([]pipeline.Content, error) {
	return []pipeline.Content{{MIME: "text/plain", Text: value}}, nil
}

func newToy(listing Listing) *toy {
	y := &toy{release: make(chan struct{})}
	y.prompt.Store(&pipeline.Prompt{Name: "start", Description: "Begin here", Text: "Hello"})
	registry := pipeline.NewRegistry(pipeline.Options{Tools: toyTools})
	registry.Add(y.ops()...)
	registry.AddResources(
		pipeline.Resource{URI: "toy://roots", Name: "Roots", MIME: "text/plain",
			Read: func(c *pipeline.Call, _ string) ([]pipeline.Content, error) {
				return text(strings.Join(c.Roots(), "|"))
			}},
		pipeline.Resource{URI: "toy://down", Name: "Down", Read: func(*pipeline.Call, string) ([]pipeline.Content, error) {
			return nil, pipeline.Errorf(pipeline.Unreachable, "it is down").WithHint("start it")
		}},
		pipeline.Resource{URI: "toy://path/{+path}", Name: "Path", MIME: "text/plain", List: func(*pipeline.Call) []string { return toyPaths },
			Read: func(_ *pipeline.Call, path string) ([]pipeline.Content, error) { return text(path) }})
	registry.SetPrompts(func(*pipeline.Call) []pipeline.Prompt { return []pipeline.Prompt{*y.prompt.Load()} })
	y.Server = New(registry, Options{Name: "toy", Version: "1.2.3", Listing: listing})
	return y
}

// longestWait is how long a test waits for what must happen. It is longer than any of the server's own times.
const longestWait = 2 * time.Minute

func (y *toy) awaitHolding(t *testing.T, want int32) {
	t.Helper()
	eventually(t, "the number of calls inside hold", func() bool { return y.holding.Load() == want })
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(longestWait); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func within[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(longestWait):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.300s, want %.300s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func contains(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%.300s\nlacks %s", got, want)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
