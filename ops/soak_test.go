//go:build aimdb

package ops_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"aimpipe/aimx/aimxtest"
	"aimpipe/ops"
	"aimpipe/pipeline/mcpserve"
)

const (
	soakClients = 32
	soakCalls   = 100_000
	soakRecords = 20
)

// soaker is one HTTP client, and what it knows must be true.
type soaker struct {
	*client.Client
	random   *rand.Rand
	lastTick int64 // of its drain; 0 after a gap that was reported
	handle   string
}

// call sends one random call. It returns what was wrong with the answer, and whether the instance was down.
func (s *soaker) call(ctx context.Context) (wrong string, down bool) {
	i, token := s.random.IntN(soakRecords), s.random.Uint64()
	get := func(key any) string { return fmt.Sprintf(`{"op":"get_record","params":{"record_name":"%v"}}`, key) }
	var steps, path, want string
	switch kind := s.random.IntN(20); {
	case kind < 8:
		steps, path, want = get(fmt.Sprint("bench.", i)), "steps.0.result.n", fmt.Sprint(i)
	case kind < 11:
		steps, path, want = get(fmt.Sprint("bench.", i))+","+get("data.wide")+","+get("bench.3"), "steps.#.result.[n,big]", fmt.Sprintf("[[%d],[18446744073709551615],[3]]", i)
	case kind < 13:
		steps = `{"op":"list_records","where":"record_key in ['bench.1','bench.7']"},{"op":"get_record","each":"$prev","params":{"record_name":"$item.record_key"}}`
		path, want = "steps.1.result.#.result.n", "[1,7]"
	case kind < 15:
		steps, path, want = fmt.Sprintf(`{"op":"set_record","params":{"record_name":"data.any","value":%d}}`, token), "steps.0.result.value", fmt.Sprint(token)
	case kind < 16:
		steps, path, want = get("nothing"), "steps.0.error.code", `"not_found"`
	case kind < 17:
		steps, path, want = `{"op":"watch","params":{"record_name":"fast.ticks","seconds":5,"count":2}},{"op":"eval","params":{"expr":"$prev.count <= 2"}}`, "steps.1.result", "true"
	default:
		steps = fmt.Sprintf(`{"op":"drain_record","params":{"record_name":"fast.ticks","handle":%q}}`, s.handle)
	}
	result, err := s.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{Name: "mutate", Arguments: json.RawMessage(`{"budget":20000,"steps":[` + steps + `]}`)}})
	if err != nil {
		return err.Error(), false
	}
	answer := gjson.Parse(mcp.GetTextFromContent(result.Content[0]))
	for code := range answer.Get("[steps.#.error.code,steps.#.errors.#.code]|@flatten:{\"deep\":true}").Values() {
		down = down || code.Str == "unreachable" || code.Str == "no_value" // it listens before it has written its values
	}
	if down || path == "" && s.drainedInOrder(answer) || path != "" && answer.Get(path).Raw == want {
		return "", down
	}
	return steps + " gives " + answer.Raw, false
}

// drainedInOrder reports whether every gap between the drained numbers was counted or declared unknown.
func (s *soaker) drainedInOrder(answer gjson.Result) bool {
	result := answer.Get("steps.0.result")
	lost, ticks := result.Get("lost"), result.Get("values.#.n").Array()
	if s.handle = result.Get("handle").Str; lost.Type != gjson.Number {
		s.lastTick = 0
		return answer.Get("ok").Bool()
	}
	if len(ticks) == 0 {
		return true
	}
	before := s.lastTick
	s.lastTick = ticks[len(ticks)-1].Int()
	return before == 0 || s.lastTick-before == int64(len(ticks))+lost.Int()
}

type usage struct{ heapMB, goroutines, descriptors int }

func measure(t *testing.T) usage {
	var memory runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&memory)
	open, err := os.ReadDir("/dev/fd")
	if err != nil {
		t.Fatal(err)
	}
	return usage{int(memory.HeapAlloc >> 20), runtime.NumGoroutine(), len(open)}
}

// TestSoak runs mixed calls from many HTTP clients against a real AimDB that keeps restarting.
func TestSoak(t *testing.T) {
	instance := aimxtest.Peer{Name: "real", Wire: "3.0", Transport: "unix", Real: true}.Start(t, aimxtest.Options{Extra: soakRecords})
	catalog, err := ops.Open(ops.Config{Connect: instance.Endpoint, AllowWrites: true, Timeout: 20 * time.Second, Workspace: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer catalog.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go mcpserve.New(catalog.Registry, mcpserve.Options{}).Serve(t.Context(), listener, mcpserve.HTTPOptions{}) //nolint:errcheck // the calls would fail
	soakers := make([]*soaker, soakClients)
	for i := range soakers {
		c, err := client.NewStreamableHttpClient("http://"+listener.Addr().String()+"/mcp", transport.WithHTTPBasicClient(&http.Client{Transport: &http.Transport{}}))
		if err == nil {
			// Half have a session, and half speak the revision that has none.
			version := []string{"2025-06-18", mcp.LATEST_PROTOCOL_VERSION}[i%2]
			_, err = c.Initialize(t.Context(), mcp.InitializeRequest{Params: mcp.InitializeParams{ProtocolVersion: version}})
		}
		if err != nil {
			t.Fatal(err)
		}
		defer c.Close()
		soakers[i] = &soaker{Client: c, random: rand.New(rand.NewPCG(1, uint64(i)))}
	}
	const rounds = 5
	var first usage
	for round := range rounds {
		restarts, refused := soakRound(t, instance, soakers, soakCalls/rounds)
		now := measure(t)
		t.Logf("round %d: %d restarts, %d calls found the instance down, then %+v", round+1, restarts, refused, now)
		if round == 0 {
			first = now
		} else if now.heapMB > first.heapMB+4 || now.goroutines > first.goroutines+16 || now.descriptors > first.descriptors+8 {
			t.Errorf("%+v has grown from %+v", now, first)
		}
		if refused > soakCalls/rounds/2 {
			t.Errorf("most calls did not reach the instance")
		}
	}
}

func soakRound(t *testing.T, instance *aimxtest.Server, soakers []*soaker, calls int64) (restarts int, refused int64) {
	var sent, down atomic.Int64
	var clients sync.WaitGroup
	for _, s := range soakers {
		clients.Go(func() {
			for sent.Add(1) <= calls && !t.Failed() {
				wrong, wasDown := s.call(t.Context())
				if wasDown {
					down.Add(1)
				} else if wrong != "" {
					t.Errorf("%.1500s", wrong)
				}
			}
		})
	}
	done := make(chan struct{})
	go func() {
		clients.Wait()
		close(done)
	}()
	for tick := time.Tick(2 * time.Second); ; restarts++ {
		select {
		case <-done:
			return restarts, down.Load()
		case <-tick:
			instance.Restart()
		}
	}
}
