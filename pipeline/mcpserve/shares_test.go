package mcpserve

import (
	"net/http"
	"testing"
)

func TestOnAnOpenServerNoCallerTakesMoreThanItsShare(t *testing.T) {
	t.Parallel()
	const forwarded = "X-Forwarded-For"
	for name, c := range map[string]struct {
		parts        int
		flood, other func(w *web, session string) []string
	}{
		"one session": {sessionParts,
			func(_ *web, session string) []string { return []string{sessionHeader, session} },
			func(*web, string) []string { return nil }},
		"no session": {sessionParts,
			func(*web, string) []string { return nil },
			func(_ *web, session string) []string { return []string{sessionHeader, session} }},
		"a new session for each call, behind a proxy": {addressParts,
			func(w *web, _ string) []string {
				return []string{sessionHeader, w.session(), forwarded, "192.0.2.9, 192.0.2.7"}
			},
			func(*web, string) []string { return []string{forwarded, "192.0.2.9"} }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			y := newToy("")
			w := listen(t, y.Server, HTTPOptions{Open: true})
			session, held := w.session(), maxAccepted/c.parts
			responses := make(chan posted, held+1)
			for id := range held + 1 {
				headers := c.flood(w, session)
				go func() { responses <- w.post(call(id, "hold", "{}"), headers...) }()
			}
			refusal := within(t, responses)
			equal(t, "the status past the share", refusal.status, http.StatusTooManyRequests)
			equal(t, "its code", refusal.Get("error.data.code").Str, "limit")
			y.awaitHolding(t, int32(maxRunning/c.parts))
			equal(t, "another caller's answer", textOf(w.post(call(1, "noted", "{}"), c.other(w, session)...).Result), "7")
			equal(t, "the calls that run", y.holding.Load(), int32(maxRunning/c.parts))
			close(y.release)
			for range held {
				equal(t, "a call that waited", textOf(within(t, responses).Result), "true")
			}
		})
	}
}

func TestOnlyAProxyOnThisMachineIsBelieved(t *testing.T) {
	for peer, want := range map[string]string{"127.0.0.1:9": "192.0.2.7", "[::1]:9": "192.0.2.7", "192.0.2.1:9": "192.0.2.1", "[2001:db8::5]:9": "2001:db8::"} {
		r := &http.Request{RemoteAddr: peer, Header: http.Header{"X-Forwarded-For": {"192.0.2.7"}}}
		equal(t, peer, senderOf(r).address.String(), want)
	}
}
