package mcpserve

import (
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func fileURI(path string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()
}

func rootsReply(id string, uris ...string) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"result":{"roots":[{"uri":"` + strings.Join(uris, `"},{"uri":"`) + `"}]}}`
}

func TestAClientWithoutRootsIsNotAsked(t *testing.T) {
	t.Parallel()
	p := pipe(t, newToy("").Server)
	equal(t, "before initialize", textOf(p.ask(call(1, "roots", "{}"))), `""`)
	p.ask(initialize(`{"sampling":{}}`))
	equal(t, "after it", textOf(p.ask(call(1, "roots", "{}"))), `""`)
	p.ask(initialize(`{"roots":{}}`))
	equal(t, "a request that speaks for itself", textOf(p.ask(rpc(1, "tools/call", `{"name":"roots",`+modernMeta+`}`))), `""`)
	equal(t, "an op that needs none", textOf(p.ask(call(1, "noted", "{}"))), "7")
}

func TestRootsBecomeLocalPaths(t *testing.T) {
	t.Parallel()
	y, a, b := newToy(""), filepath.Join(t.TempDir(), "ü #1"), t.TempDir()
	p := pipe(t, y.Server)
	p.ask(initialize(`{"roots":{}}`))
	asked := p.ask(call(1, "roots", "{}"))
	equal(t, "the request", asked.Get("method").Str, "roots/list")
	p.send(rootsReply("999", fileURI(b))) // answers nothing that was asked
	got := p.ask(rootsReply(asked.Get("id").Raw, "https://example.com/x", "file:relative", "%", fileURI(a),
		strings.Replace(fileURI(b), "//", "//localhost", 1)+"/"))
	equal(t, "the paths", textOf(got), marshal(a+"|"+b))

	asked = p.ask(call(2, "roots", "{}"))
	equal(t, "changed roots", textOf(p.ask(rootsReply(asked.Get("id").Raw, fileURI(b)))), marshal(b))
	asked = p.ask(call(3, "roots", "{}"))
	got = p.ask(`{"jsonrpc":"2.0","id":` + asked.Get("id").Raw + `,"error":{"code":-32603,"message":"not now"}}`)
	equal(t, "the roots after an error", textOf(got), marshal(b))
}

func TestASilentClientIsAskedForRootsOnce(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		y := newToy("")
		start := time.Now()
		p := pipe(t, y.Server)
		p.ask(initialize(`{"roots":{}}`))
		first, second := p.ask(call(1, "roots", "{}")), p.next()
		equal(t, "the question", first.Get("method").Str+second.Get("method").Str, "roots/list")
		equal(t, "the answer", textOf(first)+textOf(second), `""`)
		equal(t, "the next answer", textOf(p.ask(call(2, "roots", "{}"))), `""`)
		equal(t, "the time of both calls", time.Since(start), 3*time.Second)
	})
}
