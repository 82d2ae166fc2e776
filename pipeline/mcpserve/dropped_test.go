package mcpserve

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
)

func TestAConnectionThatDropsBetweenTwoWrites(t *testing.T) {
	const steps = `"name":"change","arguments":{"steps":["bump","hold","bump"]}`
	for name, c := range map[string]struct {
		params  string
		headers func(*web) []string
		writes  int32
		logged  string
	}{
		"in a session the list runs to its end": {steps, func(w *web) []string { return []string{sessionHeader, w.session()} },
			2, "1 bump: done, 2 hold: done, 3 bump: done"},
		"and without one": {steps, func(*web) []string { return nil },
			2, "3 bump: done"},
		"from 2026-07-28 on it is cancelled": {steps + "," + modernMeta, func(*web) []string {
			return []string{"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", "change"}
		}, 1, "1 bump: done, 2 hold: cancelled, 3 bump: skipped"},
	} {
		t.Run(name, func(t *testing.T) {
			var log strings.Builder
			defer slog.SetDefault(slog.Default())
			slog.SetDefault(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn})))
			synctest.Test(t, func(t *testing.T) {
				y := newToy("")
				w := listen(t, y.Server, HTTPOptions{})
				connection, drop := context.WithCancel(t.Context())
				go w.do(connection, http.MethodPost, "/mcp", strings.NewReader(rpc(1, "tools/call", "{"+c.params+"}")), c.headers(w)...)
				y.awaitHolding(t, 1)
				drop()
				synctest.Wait()
				close(y.release)
				synctest.Wait()
				equal(t, "the writes", y.writes.Load(), c.writes)
			})
			contains(t, log.String(), c.logged)
		})
	}
}
