package mcpserve

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/pipeline"
)

var ping = rpc(1, "ping", "{}")

func TestOffLoopbackNeedsATokenOrLeave(t *testing.T) {
	t.Parallel()
	s := newToy("").Server
	contains(t, s.Serve(t.Context(), newPort(publicAddress), HTTPOptions{}).Error(), "192.0.2.1:80, so it needs a bearer token")
	equal(t, "when open", listenOn(t, s, newPort(publicAddress), HTTPOptions{Open: true}).post(ping, "Host", "plant.example").status, http.StatusOK)
	w := listenOn(t, s, newPort(publicAddress), HTTPOptions{Open: true, Token: "t"})
	equal(t, "with the token", w.post(ping, "Authorization", "Bearer t").status, http.StatusOK)
	equal(t, "without it, though open", w.post(ping).status, http.StatusUnauthorized)
}

func TestBearerToken(t *testing.T) {
	t.Parallel()
	y := newToy("")
	w := listen(t, y.Server, HTTPOptions{Token: "secret"})
	for _, header := range []string{"", "Bearer", "secret", "Basic secret", "Bearer secre", "Bearer secrets", "Bearer SECRET"} {
		for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
			got := w.do(t.Context(), method, "/mcp", strings.NewReader(call(1, "bump", "{}")), "Authorization", header)
			equal(t, method+" "+header, got.status, http.StatusUnauthorized)
			equal(t, "the challenge", got.header.Get("WWW-Authenticate"), "Bearer")
		}
	}
	equal(t, "the first write", textOf(w.post(call(1, "bump", "{}"), "Authorization", "bearer secret").Result), "1")
	equal(t, "health", w.do(t.Context(), http.MethodGet, "/health", nil).body, "ok\n")
	equal(t, "another path", w.do(t.Context(), http.MethodGet, "/", nil).status, http.StatusNotFound)
	for _, method := range []string{http.MethodGet, http.MethodPut} {
		equal(t, method, w.do(t.Context(), method, "/mcp", nil, "Authorization", "Bearer secret").status, http.StatusMethodNotAllowed)
	}
}

func TestOriginAndHost(t *testing.T) {
	t.Parallel()
	s := newToy("").Server
	local, public := listen(t, s, HTTPOptions{}), listenOn(t, s, newPort(publicAddress), HTTPOptions{Open: true})
	for _, c := range []struct {
		server       *web
		host, origin string
		want         int
	}{
		{local, "", local.url, http.StatusOK},
		{local, "localhost:9", "http://localhost:9", http.StatusOK},
		{local, "localhost:9", "http://localhost:3000", http.StatusForbidden},
		{local, "", "https://page.example", http.StatusForbidden},
		{local, "", "null", http.StatusForbidden},
		{local, "rebound.example", "http://rebound.example", http.StatusForbidden},
		{public, "rebound.example", "http://rebound.example", http.StatusForbidden},
	} {
		equal(t, c.host+" from "+c.origin, c.server.post(ping, "Host", c.host, "Origin", c.origin).status, c.want)
	}
	equal(t, "a foreign host", local.post(ping, "Host", "rebound.example").status, http.StatusForbidden)
}

func TestRateLimit(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := listenOn(t, newToy("").Server, newPort(publicAddress), HTTPOptions{Open: true})
		for range remoteRate + 20 {
			equal(t, "a request that awaited the last", w.post(ping).status, http.StatusOK)
		}
		time.Sleep(time.Minute)
		var flood []<-chan posted
		for range 3 * remoteRate {
			flood = append(flood, w.postAside(ping))
		}
		refused := 0
		for _, response := range flood {
			if got := within(t, response); got.status != http.StatusOK {
				refused++
				equal(t, "the status", got.status, http.StatusTooManyRequests)
				equal(t, "the advice", got.header.Get("Retry-After")+got.Get("error.data.code").Str, "1limit")
			}
		}
		equal(t, "the requests refused, past one burst and one second's worth", refused, remoteRate)
	})
}

func TestRequestsAtOnceAreCapped(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ most, size int }{"small": {maxAccepted, 0}, "large": {maxLarge, largeSize}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			y := newToy("")
			w := listen(t, y.Server, HTTPOptions{})
			responses := make(chan posted, c.most+1)
			for id := range c.most + 1 {
				go func() { responses <- w.post(call(id, "hold", `{"padding":"`+strings.Repeat("x", c.size)+`"}`)) }()
			}
			refusal := within(t, responses)
			equal(t, "the status", refusal.status, http.StatusServiceUnavailable)
			equal(t, "the refusal", refusal.Get("error.data.code").Str, "limit")
			equal(t, "its id", refusal.Get("id").Type, gjson.Number)
			y.awaitHolding(t, int32(min(c.most, maxRunning)))
			equal(t, "a ping meanwhile", w.post(ping).status, http.StatusOK)
			close(y.release)
			for range c.most {
				equal(t, "a result", textOf(within(t, responses).Result), "true")
			}
		})
	}
}

func TestABodyOfUnstatedLengthIsLimitedToo(t *testing.T) {
	t.Parallel()
	w := listen(t, newToy("").Server, HTTPOptions{})
	for size, want := range map[int]int{pipeline.MaxRequest: http.StatusOK, pipeline.MaxRequest + 1: http.StatusRequestEntityTooLarge} {
		equal(t, "the status", w.do(t.Context(), http.MethodPost, "/mcp", io.MultiReader(strings.NewReader(padded(1, size)))).status, want)
	}
}

func TestSessions(t *testing.T) {
	t.Parallel()
	w := listen(t, newToy("").Server, HTTPOptions{})
	who := func(headers ...string) string {
		return gjson.Get(textOf(w.post(call(1, "who", "{}"), headers...).Result), "id").Raw
	}
	a, b := w.session(), w.session()
	equal(t, "two sessions differing", a != b, true)
	equal(t, "in a session", who(sessionHeader, a), marshal(a))
	equal(t, "without one", who(), `""`)
	equal(t, "an id that was never issued", w.post(ping, sessionHeader, stdioCaller).status, http.StatusNotFound)
	modern := w.post(rpc(1, "tools/call", `{"name":"who",`+modernMeta+`}`), sessionHeader, "made-up",
		"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", "who")
	equal(t, "one in a revision that has none", gjson.Get(textOf(modern.Result), "id").Raw, `""`)

	for range maxSessions - 2 {
		w.session()
	}
	equal(t, "a session past the bound", w.session(), "")
	equal(t, "ending one", w.do(t.Context(), http.MethodDelete, "/mcp", nil, sessionHeader, a).status, http.StatusOK)
	equal(t, "an ended session", w.post(ping, sessionHeader, a).status, http.StatusNotFound)
	equal(t, "the other", who(sessionHeader, b), marshal(b))
	equal(t, "there being room again", w.session() != "", true)
}

func TestAnIdleSessionEnds(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		y := newToy("")
		w := listen(t, y.Server, HTTPOptions{})
		id := w.session()
		time.Sleep(59 * time.Minute)
		equal(t, "within the hour", w.post(ping, sessionHeader, id).status, http.StatusOK)
		time.Sleep(2 * time.Hour)
		equal(t, "after an idle hour", w.post(ping, sessionHeader, id).status, http.StatusNotFound)
	})
}

func TestOnlyItsOwnClientCancelsACall(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		y := newToy("")
		w := listen(t, y.Server, HTTPOptions{})
		hold, session := call(1, "hold", "{}"), w.session()
		anonymous, inSession := w.postAside(hold), w.postAside(hold, sessionHeader, session)
		leaving, leave := context.WithCancel(t.Context())
		go w.do(leaving, http.MethodPost, "/mcp", strings.NewReader(call(2, "hold", "{}")))
		y.awaitHolding(t, 3)

		equal(t, "a stranger's notification", w.post(cancellation(1)).status, http.StatusAccepted)
		w.post(cancellation(1), sessionHeader, w.session())
		leave()
		y.awaitHolding(t, 2)
		w.post(cancellation(1), sessionHeader, session)
		cancelled := within(t, inSession)
		equal(t, "the response to the cancelled call", cancelled.body, "")
		equal(t, "its type", cancelled.header.Get("Content-Type"), "text/event-stream")
		close(y.release)
		equal(t, "the other call", textOf(within(t, anonymous).Result), "true")
	})
}

func TestShutdown(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		needs time.Duration
		ok    bool
	}{"finishes calls": {7 * time.Second, true}, "cancels late ones": {9 * time.Second, false}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				y := newToy("")
				w := listen(t, y.Server, HTTPOptions{})
				response := w.postAside(call(1, "look", `{"steps":[{"op":"noted"},{"op":"hold"}]}`), sessionHeader, w.session())
				synctest.Wait()
				w.stop()
				synctest.Wait()
				equal(t, "the status of a new request", w.post(ping).status, 0)
				time.Sleep(c.needs)
				close(y.release)
				answer := gjson.Parse(textOf(within(t, response).Result))
				equal(t, "what it had", answer.Get("steps.0.result").Raw, "7")
				equal(t, "ok", answer.Get("ok").Bool(), c.ok)
				equal(t, "Serve's result", within(t, w.done), nil)
			})
		})
	}
}

func TestALongBodyGetsItsReasonWhetherOrNotItIsAllSent(t *testing.T) {
	t.Parallel()
	listener := must(net.Listen("tcp", "127.0.0.1:0")) // what a client sees depends on the system's buffers
	start(t, func(ctx context.Context) error { return newToy("").Serve(ctx, listener, HTTPOptions{}) })
	body := padded(1, 4*pipeline.MaxRequest)
	for _, sent := range []string{body, body[:2*largeSize]} {
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if _, err := fmt.Fprintf(conn, "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", len(body), sent); err != nil {
			t.Fatal(err)
		}
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatal(err)
		}
		reason, _ := io.ReadAll(response.Body)
		contains(t, string(reason), "4 MiB")
	}
}
