package mcpserve

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"aimpipe/pipeline"
)

// script pipes text in, as a shell does, and returns the lines that come out.
func script(t *testing.T, s *Server, input string) []string {
	t.Helper()
	var out strings.Builder
	if err := s.ServeStdio(t.Context(), strings.NewReader(input), &out); err != nil {
		t.Fatal(err)
	}
	return strings.FieldsFunc(out.String(), func(r rune) bool { return r == '\n' })
}

func holdWithProgress(id int) string {
	return rpc(id, "tools/call", `{"name":"hold","_meta":{"progressToken":9007199254740993}}`)
}

func TestOnlyRequestsAreAnswered(t *testing.T) {
	t.Parallel()
	y := newToy("")
	lines := script(t, y.Server, strings.Join([]string{"\ufeff", "", " \t", cancellation(77), cancellation("{}"),
		`{"jsonrpc":"2.0","method":"notifications/initialized"}`, `{"method":"nope","params":5}`,
		`{"jsonrpc":"2.0","method":"nope","params":` + nested(500) + `}`,
		`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"bump"}}`,
		`{"jsonrpc":"2.0","id":1,"result":{}}`, `{"jsonrpc":"2.0","id":null,"error":{"code":1,"message":""}}`,
		rpc("1.0", "ping", "{}"), call(2, "noted", "{}")}, "\r\n"))
	equal(t, "the ids", gjson.Get("["+strings.Join(lines, ",")+"]", "#.id").Raw, "[1.0,2]")
	equal(t, "the writes", y.writes.Load(), 0)
}

func TestEveryPipedCallIsAnswered(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		y := newToy("")
		var input strings.Builder
		const calls = 4 * maxAccepted
		for id := range calls {
			input.WriteString(call(id, "look", `{"steps":[{"op":"wait","params":{"seconds":0.02}},{"op":"echo","params":{"value":`+marshal(id)+`}}]}`) + "\n")
		}
		answered := map[string]bool{}
		for _, line := range script(t, y.Server, input.String()) {
			id := gjson.Get(line, "id").Raw
			equal(t, "the result", gjson.Get(textOf(gjson.Parse(line)), "steps.1.result").Raw, id)
			answered[id] = true
		}
		equal(t, "the calls answered", len(answered), calls)
	})
}

func TestCallsRunTogetherUpToTheBound(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		y := newToy("")
		p := pipe(t, y.Server)
		for id := range maxRunning + 2 {
			p.send(call(id, "hold", "{}"))
			y.awaitHolding(t, int32(min(id+1, maxRunning)))
		}
		equal(t, "a ping meanwhile", p.ask(rpc(`"p"`, "ping", "{}")).Get("id").Str, "p")
		equal(t, "the calls running", y.holding.Load(), maxRunning)
		close(y.release)
		for range maxRunning + 2 {
			equal(t, "a result", textOf(p.next()), "true")
		}
	})
}

func TestACancelledCallEndsUnanswered(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		y := newToy("")
		p := pipe(t, y.Server)
		p.send(call(int64(9007199254740993), "change", `{"steps":[{"op":"hold"},{"op":"bump"}],"continueOnError":true}`))
		p.send(call(int64(9007199254740992), "hold", "{}"))
		p.send(call(`"9007199254740993"`, "hold", "{}"))
		y.awaitHolding(t, 3)
		p.send(cancellation(int64(9007199254740993)))
		y.awaitHolding(t, 2)
		close(y.release)
		p.in.Close()
		equal(t, "the other results", textOf(p.next())+textOf(p.next()), "truetrue")
		equal(t, "what follows", p.next().Raw, "")
		equal(t, "the writes", y.writes.Load(), 0)
	})
}

func TestACallThatIsCutShortAnswersWithWhatItHas(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		then func(*piped)
		took time.Duration
	}{
		"its time is up":   {func(*piped) {}, 49 * time.Second},
		"the input ends":   {func(p *piped) { p.in.Close() }, 8 * time.Second},
		"the server stops": {func(p *piped) { p.stop() }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p, start := pipe(t, newToy("").Server), time.Now()
				p.send(call(1, "look", `{"steps":[{"op":"noted"},{"op":"hold"}]}`))
				synctest.Wait()
				c.then(p)
				answer := gjson.Parse(textOf(p.next()))
				equal(t, "the time to the answer", time.Since(start), c.took)
				equal(t, "what it had", answer.Get("steps.0.result").Raw, "7")
				equal(t, "what failed", answer.Get("failed").Raw, "[2]")
			})
		})
	}
}

func TestNoProgressFollowsTheResult(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		y := newToy("")
		p := pipe(t, y.Server)
		equal(t, "the token", p.ask(holdWithProgress(1)).Get("params.progressToken").Raw, "9007199254740993")
		close(y.release)
		p.in.Close()
		var last gjson.Result
		for m := p.next(); m.Exists(); m = p.next() {
			last = m
		}
		equal(t, "the last message", textOf(last), "true")
	})
}

func TestALongLineIsRefusedBeforeItEnds(t *testing.T) {
	t.Parallel()
	p := pipe(t, newToy("").Server)
	p.lines()
	filler := strings.Repeat("x", pipeline.MaxRequest+2*largeSize)
	p.write(`{"jsonrpc":"2.0","id":8,"method":"tools/call","params":{"name":"echo","arguments":{"value":"` + filler)
	refusal := p.next()
	equal(t, "the refusal", refusal.Get("id").Raw+refusal.Get("error.data.code").Str, "8limit")
	p.send(filler + `"}}}`)

	for tail, id := range map[string]string{`"},"jsonrpc":"2.0","id":9}`: "9", `"}, "id": "a", "jsonrpc": "2.0"}`: `"a"`, `","id":9}}`: ""} {
		for _, size := range []int{pipeline.MaxRequest, len(filler)} {
			refusal = p.ask(`{"method":"tools/call","params":{"name":"` + filler[:size] + tail)
			equal(t, "the refusal of "+tail, refusal.Get("id").Raw+refusal.Get("error.data.code").Str, id+"limit")
		}
	}
	equal(t, "the next call", textOf(p.ask(call(10, "noted", "{}"))), "7")
}

func TestAClientThatStopsReadingLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		y := newToy("")
		p := pipe(t, y.Server)
		p.write(call(1, "hold", "{}") + "\n")
		y.awaitHolding(t, 1)
		p.write(holdWithProgress(2) + "\n" + call(3, "big", "{}") + "\n" + rpc(4, "ping", "{}") + "\n")
		contains(t, within(t, p.done).Error(), "the client has read nothing")
		y.awaitHolding(t, 0)
	})
}

func TestABrokenStreamEndsTheServer(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		y := newToy("")
		p := pipe(t, y.Server)
		p.out.Close()
		p.write(call(1, "hold", "{}") + "\n" + rpc(2, "ping", "{}") + "\n")
		equal(t, "the write's error", errors.Is(within(t, p.done), io.ErrClosedPipe), true)
		y.awaitHolding(t, 0)

		err := y.ServeStdio(t.Context(), iotest.ErrReader(io.ErrNoProgress), io.Discard)
		equal(t, "the read's error", errors.Is(err, io.ErrNoProgress), true)
	})
}

func TestRequestsWithoutAHandshake(t *testing.T) {
	t.Parallel()
	p := pipe(t, newToy("").Server)
	for method, params := range map[string]string{"server/discover": "", "tools/list": "", "resources/list": "", "prompts/list": "",
		"resources/templates/list": "", "resources/read": `"uri":"toy://roots",`, "prompts/get": `"name":"start",`, "tools/call": `"name":"noted",`} {
		result := p.ask(rpc(1, method, "{"+params+modernMeta+"}")).Get("result")
		equal(t, method, result.Get("resultType").Str, "complete")
		contains(t, result.Get("_meta").Raw, `"name":"toy"`)
		equal(t, method+" having cache hints", result.Get("ttlMs").Exists(), method != "tools/call" && method != "prompts/get")
	}
	missing := p.ask(rpc(2, "resources/read", `{"uri":"toy://nope",`+modernMeta+`}`))
	equal(t, "a missing resource", missing.Get("error.code").Int(), mcp.INVALID_PARAMS)
	future := p.ask(rpc(3, "tools/call", `{"name":"bump",`+strings.Replace(modernMeta, "2026", "2099", 1)+`}`))
	equal(t, "an unknown revision", future.Get("error.code").Int(), mcp.UNSUPPORTED_PROTOCOL_VERSION)

	acknowledged := p.ask(rpc(4, "subscriptions/listen", `{"notifications":{"toolsListChanged":true},`+modernMeta+`}`))
	equal(t, "what can be subscribed to", acknowledged.Get("params.notifications").Raw, "{}")
	equal(t, "the subscription's end", p.next().Get("id").Raw, "4")
}
