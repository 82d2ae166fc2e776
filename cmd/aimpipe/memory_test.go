//go:build linux

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
)

// These tests send small requests that make large work to a server on a small gateway.

// onSmallGateway prepares the binary with 128 MiB to use. Past 256 MB the system refuses it memory, and it dies.
func onSmallGateway(t *testing.T, args ...string) *exec.Cmd {
	c := underLimit(command(t, append([]string{"--max-memory", "128MiB"}, args...)...), "-d 250000")
	return underLimit(c, "-s 256") // With cgo each thread reserves a whole stack, which counts as data.
}

func connectToSmallGateway(t *testing.T, args ...string) mcpClient {
	c := onSmallGateway(t, args...)
	return connect(t, c.Path, nil, c.Args[1:]...)
}

func repeated(element string, n int) string {
	return "[" + strings.Join(slices.Repeat([]string{element}, n), ",") + "]"
}

func sequence(format string, n int) string {
	elements := make([]string, n)
	for i := range elements {
		elements[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(elements, ",")
}

func longText(size int) json.RawMessage {
	return json.RawMessage(`"` + strings.Repeat("x", size) + `"`)
}

// answersOrLimits sends a list, and expects a result, the code limit, or the refusal of a long text as a key.
func (c mcpClient) answersOrLimits(steps string) {
	c.t.Helper()
	result, err := c.CallTool(c.t.Context(), mcp.CallToolRequest{Params: mcp.CallToolParams{Name: "inspect", Arguments: json.RawMessage(`{"steps":` + steps + `}`)}})
	if err != nil {
		c.t.Fatalf("the server gave no answer: %v", err)
	}
	mustBeOKOrLimit(c.t, gjson.Parse(mcp.GetTextFromContent(result.Content[0])))
}

func mustBeOKOrLimit(t *testing.T, answer gjson.Result) {
	t.Helper()
	if !answer.Get("ok").Bool() && !strings.Contains(answer.Raw, `"code":"limit"`) && !strings.Contains(answer.Raw, `no record \"xxx`) {
		t.Errorf("the answer is neither ok nor limit: %.1000s", answer.Get("[error,steps.#.error,steps.#.errors]").Raw)
	}
}

func (c mcpClient) stillWorks() {
	c.t.Helper()
	if got := c.call("inspect", `{"steps":[{"op":"get_record","params":{"record_name":"small"}}]}`); got.Get("steps.0.result").Raw != "1" {
		c.t.Errorf("the next call gives %s", got.Raw)
	}
}

var smallRecord = sim.Record{Key: "small", Initial: json.RawMessage("1")}

func TestLargeWorkEndsInAnAnswerOrALimit(t *testing.T) {
	t.Parallel()
	records := append(sim.Demo(), smallRecord,
		sim.Record{Key: "megabyte", Initial: longText(1 << 20)},
		sim.Record{Key: "table", Initial: json.RawMessage("{" + sequence(`"k%d":1`, 10_000) + "}")},
		sim.Record{Key: "keys", Initial: json.RawMessage("[" + sequence(`"k%d"`, 10_000) + "]")})
	instance := aimxtest.Sim(t, sim.Config{Records: records})
	for _, c := range []struct {
		name, steps string
		public      bool
	}{
		{name: "many long texts", steps: repeated(`{"op":"get_record","record_name":"megabyte"}`, 100)},
		{name: "many long texts under each", steps: `[{"op":"get_record","each":` + repeated("0", 100) + `,"record_name":"megabyte"}]`},
		{name: "expressions that multiply", steps: `[{"op":"eval","id":"a","expr":"` + repeated("0", 22) + `"},
			{"op":"eval","expr":"string(map($a,map($a,map($a,$a))))"},{"op":"eval","each":"$a","expr":"map($a,$prev)"}]`},
		{name: "many descriptions", public: true, steps: repeated(`{"op":"describe","each":`+repeated("0", 1300)+`}`, 45)},
		{name: "many listings", public: true, steps: `[{"op":"list_records","each":` + repeated("0", 20_000) + `}]`},
		{name: "one op described many times", public: true, steps: `[{"op":"describe","each":` + repeated("0", 2000) + `,"target":"` + strings.Repeat("list_records,", 150) + `"}]`},
		{name: "a long target", public: true, steps: `[{"op":"describe","target":"` + strings.Repeat("describe,", 300_000) + `"}]`},
		{name: "long params in groups side by side", steps: `[{"op":"get_record","id":"b","record_name":"megabyte"},
			{"each":` + repeated("0", 128) + `,"steps":[{"op":"stats","of":` + repeated(`"$b"`, 3) + `}]}]`},
		{name: "errors about a long key", steps: `[{"op":"get_record","id":"b","record_name":"megabyte"},
			{"op":"get_record","each":` + repeated("0", 300) + `,"record_name":"$b"}]`},
		{name: "a lookup for each key", steps: `[{"op":"get_record","id":"s","record_name":"table"},{"op":"get_record","id":"keys","record_name":"keys"},
			{"op":"eval","each":"$keys","expr":"$s[$item]"}]`},
		{name: "a search for each key", steps: `[{"op":"get_record","id":"keys","record_name":"keys"},{"op":"eval","expr":"$keys","where":"value in $keys","top":1}]`},
	} {
		t.Run(c.name, func(t *testing.T) {
			server := connectToSmallGateway(t, "--connect", instance.Endpoint(), "--timeout", "45s", fmt.Sprint("--public=", c.public))
			server.answersOrLimits(c.steps)
			server.stillWorks()
		})
	}
}

// This takes seconds of processor time, so it runs as a command: a busy machine would reach the time limit of an MCP call.
func TestFilteringMillionsOfRowsFitsTheMemory(t *testing.T) {
	t.Parallel()
	instance := aimxtest.Sim(t, sim.Config{Records: []sim.Record{{Key: "integers", Initial: json.RawMessage("[" + sequence("%d", 210_000) + "]")}}})
	steps := `[{"op":"get_record","each":` + repeated("0", 12) + `,"record_name":"integers","where":"value > 4000","top":1}]`
	mustBeOKOrLimit(t, gjson.Parse(finish(t, onSmallGateway(t, "run", "--connect", instance.Endpoint(), "--timeout", "10m", "-"), steps).stdout))
}

func TestManyLargeRequestsFitTheMemory(t *testing.T) {
	t.Parallel()
	const requests = 16
	const request = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"inspect","arguments":{"description":%s,"steps":[{"op":"wait","seconds":1}]}}}` + "\n"
	server := onSmallGateway(t)
	stdin, _ := server.StdinPipe() // These fail only after Start.
	stdout, _ := server.StdoutPipe()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	// The input stays open until all are answered, since its end would leave them only a few seconds.
	go func() {
		_, _ = io.WriteString(stdin, strings.Repeat(fmt.Sprintf(request, longText(4_000_000)), requests))
	}()
	var replies strings.Builder
	for lines, n := bufio.NewScanner(stdout), 0; n < requests && lines.Scan(); n++ {
		replies.WriteString(lines.Text())
	}
	_ = stdin.Close()
	answered, refused := strings.Count(replies.String(), `\"ok\":true`), strings.Count(replies.String(), `"code":"limit"`)
	if err := server.Wait(); err != nil || answered == 0 || answered+refused != requests {
		t.Errorf("%d were answered and %d refused (%v): %.1000s", answered, refused, err, &replies)
	}
}

func TestIdleDrainsFitTheMemory(t *testing.T) {
	t.Parallel()
	const drains, enough = 12, 3000 // values, which are more than the cap together
	var made atomic.Int64
	value := longText(100_000)
	records := []sim.Record{smallRecord}
	for i := range drains {
		records = append(records, sim.Record{Key: fmt.Sprint("ring", i), Buffer: sim.Ring, Source: &sim.Source{Period: 40 * time.Millisecond,
			Value: func(int, time.Time) json.RawMessage {
				if made.Add(1) > enough { // so that a starved simulator gets round to answering
					return json.RawMessage("0")
				}
				return value
			}}})
	}
	server := connectToSmallGateway(t, "--connect", aimxtest.Sim(t, sim.Config{Records: records}).Endpoint(), "--timeout", "45s")
	drain := `[{"op":"drain_record","each":[` + sequence(`"ring%d"`, drains) + `],"record_name":"$item","limit":1}]`
	server.answersOrLimits(drain)
	for made.Store(0); made.Load() < enough; time.Sleep(200 * time.Millisecond) {
		server.stillWorks()
	}
	server.answersOrLimits(drain)
	server.stillWorks()
}

func connectOverHTTP(t *testing.T, address string) mcpClient {
	c, err := client.NewStreamableHttpClient(address + "/mcp")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := c.Initialize(t.Context(), mcp.InitializeRequest{Params: mcp.InitializeParams{ProtocolVersion: "2025-06-18"}}); err != nil {
		t.Fatal(err)
	}
	return mcpClient{c, t}
}

func TestOnePublicCallerCannotKeepAnotherWaiting(t *testing.T) {
	t.Parallel()
	instance := aimxtest.Sim(t, sim.Config{Records: []sim.Record{smallRecord, {Key: "quiet", Buffer: sim.Ring}}})
	address := serveHTTP(t, onSmallGateway(t, "--public", "--connect", instance.Endpoint()))
	greedy, other := connectOverHTTP(t, address), connectOverHTTP(t, address)
	slow := json.RawMessage(`{"continueOnError":true,"steps":` + repeated(`{"op":"get_record","record_name":"quiet"}`, 17) + `}`)
	refused := make(chan error, 64)
	var ended atomic.Int32
	for range cap(refused) {
		go func() {
			if _, err := greedy.CallTool(t.Context(), mcp.CallToolRequest{Params: mcp.CallToolParams{Name: "inspect", Arguments: slow}}); err != nil {
				refused <- err
			} else {
				ended.Add(1)
			}
		}()
	}
	if err := <-refused; !strings.Contains(err.Error(), "its share") {
		t.Errorf("a call past the share gives %v", err)
	}
	other.stillWorks()
	if ended.Load() > 0 {
		t.Error("the other caller had to wait for a slow call's end")
	}
}

func TestCtrlCKeepsWhatAWatchHasSeen(t *testing.T) {
	t.Parallel()
	var made atomic.Int64
	counter := &sim.Source{Period: 20 * time.Millisecond, Value: func(int, time.Time) json.RawMessage { return fmt.Append(nil, made.Add(1)) }}
	instance := aimxtest.Sim(t, sim.Config{Records: []sim.Record{{Key: "ring", Buffer: sim.Ring, Source: counter}}})
	var printed strings.Builder
	c := onSmallGateway(t, "call", "--connect", instance.Endpoint(), "watch", "record_name=ring", "seconds=600")
	c.Stdout = &printed
	if err := c.Start(); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the subscription", func() bool { return instance.Stats().Subscriptions > 0 })
	made.Store(0)
	eventually(t, "values", func() bool { return made.Load() > 50 })
	if err := c.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	_ = c.Wait() // the answer tells
	step := gjson.Get(printed.String(), "steps.0")
	if step.Get("result.count").Int() == 0 || !step.Get("result.partial").Bool() || !strings.Contains(step.Get("note").Str, "cancelled") {
		t.Errorf("the answer is %.1000s", &printed)
	}
}
