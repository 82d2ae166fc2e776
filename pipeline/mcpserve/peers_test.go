package mcpserve

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

// modernMeta is what a request carries from 2026-07-28 on.
const modernMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`

func rpc(id any, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"method":%q,"params":%s}`, id, method, params)
}

func call(id any, name, arguments string) string {
	return rpc(id, "tools/call", `{"name":"`+name+`","arguments":`+arguments+`}`)
}

func initialize(capabilities string) string {
	return rpc(0, "initialize", `{"protocolVersion":"2025-11-25","capabilities":`+capabilities+`,"clientInfo":{"name":"t","version":"1"}}`)
}

func cancellation(id any) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%v}}`, id)
}

func textOf(response gjson.Result) string { return response.Get("result.content.0.text").Str }

// running is a server that a test has started, and that is stopped when the test ends.
type running struct {
	stop context.CancelFunc
	done chan error // gives the result, then nil
}

func start(t *testing.T, serve func(context.Context) error) running {
	ctx, stop := context.WithCancel(context.Background())
	r := running{stop, make(chan error, 1)}
	go func() {
		r.done <- serve(ctx)
		close(r.done)
	}()
	t.Cleanup(func() {
		stop()
		if err := within(t, r.done); err != nil {
			t.Errorf("the server ended with %v", err)
		}
	})
	return r
}

// piped is a client of ServeStdio that sends and reads raw lines.
type piped struct {
	running
	t     *testing.T
	in    *io.PipeWriter
	out   *io.PipeReader
	lines func() <-chan string // nothing is read before its first call
}

func pipe(t *testing.T, s *Server) *piped {
	serverIn, in := io.Pipe()
	out, serverOut := io.Pipe()
	p := &piped{t: t, in: in, out: out, running: start(t, func(ctx context.Context) error {
		defer serverOut.Close()
		return s.ServeStdio(ctx, serverIn, serverOut)
	})}
	p.lines = sync.OnceValue(func() <-chan string {
		lines := make(chan string, 10_000)
		go func() {
			defer close(lines)
			scanner := bufio.NewScanner(out)
			for scanner.Buffer(nil, 16<<20); scanner.Scan(); {
				lines <- scanner.Text()
			}
		}()
		return lines
	})
	return p
}

func (p *piped) write(text string) {
	p.t.Helper()
	if _, err := io.WriteString(p.in, text); err != nil {
		p.t.Fatal(err)
	}
}

func (p *piped) send(line string) {
	p.t.Helper()
	p.lines()
	p.write(line + "\n")
}

// next returns the next message, which does not exist once the server has ended.
func (p *piped) next() gjson.Result {
	p.t.Helper()
	line := within(p.t, p.lines())
	if line != "" && !gjson.Valid(line) {
		p.t.Fatalf("the server wrote %.300s", line)
	}
	return gjson.Parse(line)
}

func (p *piped) ask(line string) gjson.Result {
	p.t.Helper()
	p.send(line)
	return p.next()
}

// web is a client of Serve that posts raw bodies.
type web struct {
	running
	t      *testing.T
	url    string
	client *http.Client
}

var (
	loopback      = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 8080}
	publicAddress = &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 80}
)

func listen(t *testing.T, s *Server, options HTTPOptions) *web {
	return listenOn(t, s, newPort(loopback), options)
}

func listenOn(t *testing.T, s *Server, p *port, options HTTPOptions) *web {
	w := &web{t: t, url: "http://" + p.address.String(), client: &http.Client{Transport: &http.Transport{DialContext: p.dial}},
		running: start(t, func(ctx context.Context) error { return s.Serve(ctx, p, options) })}
	t.Cleanup(w.client.CloseIdleConnections)
	return w
}

// port is a listener in memory, which can run on the fake clock. It gives one address as its own and as its peers'.
type port struct {
	address  net.Addr
	incoming chan net.Conn
	closed   chan struct{}
	once     sync.Once
}

func newPort(address net.Addr) *port {
	return &port{address: address, incoming: make(chan net.Conn), closed: make(chan struct{})}
}

func (p *port) Addr() net.Addr { return p.address }

func (p *port) Close() error {
	p.once.Do(func() { close(p.closed) })
	return nil
}

func (p *port) Accept() (net.Conn, error) {
	select {
	case conn := <-p.incoming:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *port) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case p.incoming <- addressed{server, p.address}:
		return client, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

type addressed struct {
	net.Conn
	address net.Addr
}

func (c addressed) LocalAddr() net.Addr  { return c.address }
func (c addressed) RemoteAddr() net.Addr { return c.address }

// posted is a response. Its status is 0 if the request failed.
type posted struct {
	gjson.Result
	status int
	header http.Header
	body   string
}

// do sends a request with headers given as name, value, name, value.
func (w *web) do(ctx context.Context, method, path string, body io.Reader, headers ...string) posted {
	request := must(http.NewRequestWithContext(ctx, method, w.url+path, body))
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := w.client.Do(request)
	if err != nil {
		return posted{body: err.Error()}
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	return posted{gjson.ParseBytes(data), response.StatusCode, response.Header, string(data)}
}

func (w *web) post(body string, headers ...string) posted {
	return w.do(w.t.Context(), http.MethodPost, "/mcp", strings.NewReader(body), headers...)
}

func (w *web) postAside(body string, headers ...string) <-chan posted {
	response := make(chan posted, 1)
	go func() { response <- w.post(body, headers...) }()
	return response
}

const sessionHeader = "Mcp-Session-Id"

func (w *web) session() string { return w.post(initialize("{}")).header.Get(sessionHeader) }

// onBoth runs a test of raw requests on each transport.
func onBoth(t *testing.T, test func(t *testing.T, y *toy, ask func(string) gjson.Result)) {
	t.Run("stdio", func(t *testing.T) {
		t.Parallel()
		y := newToy("")
		test(t, y, pipe(t, y.Server).ask)
	})
	t.Run("http", func(t *testing.T) {
		t.Parallel()
		y := newToy("")
		w := listen(t, y.Server, HTTPOptions{})
		test(t, y, func(body string) gjson.Result { return w.post(body).Result })
	})
}
