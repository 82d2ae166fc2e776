package mcpserve

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sync"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"aimpipe/internal/rawjson"
	"aimpipe/pipeline"
)

// stdio is the state of one client on a pair of streams.
//
// The goroutine that reads a call runs it too, after passing the reading on to a spare one. Starting
// a goroutine for each call would be plainer, but the call would then wait for another thread to wake,
// which makes one get take a tenth longer (BenchmarkOneGet).
type stdio struct {
	server *Server
	ctx    context.Context // ends every call
	in     lineReader      // belongs to the goroutine whose turn it is
	out    *lineWriter
	roots  rootsAsker
	// clientName is a string, once the client has initialized.
	clientName atomic.Value

	readTurn    chan struct{} // passes the reading to the spare goroutine
	spareReader chan struct{} // is full while there is one
	ended       chan error    // tells how the input ended
	// Each of these holds a token for every request in that state, and its capacity is the limit.
	accepted, acceptedLarge chan struct{}

	mu    sync.Mutex
	calls map[*request]context.CancelCauseFunc
}

// errCancelledByClient ends a call that the client has cancelled, and that gets no answer.
var errCancelledByClient = errors.New("cancelled by the client")

// ServeStdio serves one client, a line for each message, and runs its calls concurrently.
//
// At the end of the input, accepted calls have 8 s to finish; when ctx ends they are cancelled at
// once. Either way they answer with what they have, and the result is nil. It is an error if a
// stream fails, or the client takes no output for a minute. A stream that is still blocked on
// return is closed, if it is an [io.Closer].
func (s *Server) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	calls, cancel := context.WithCancel(ctx)
	defer cancel()
	broken, fail := context.WithCancelCause(context.Background())
	defer fail(nil)
	c := &stdio{
		server: s, ctx: calls, in: lineReader{bufio.NewReaderSize(in, largeSize)},
		out:      newLineWriter(out, func(err error) { fail(err); cancel() }),
		readTurn: make(chan struct{}), spareReader: make(chan struct{}, 1), ended: make(chan error, 1),
		accepted: make(chan struct{}, maxAccepted), acceptedLarge: make(chan struct{}, maxLarge),
		calls: map[*request]context.CancelCauseFunc{},
	}
	c.roots.send = c.out.send
	defer c.out.close()
	go c.serve()

	var err error
	select {
	case err = <-c.ended:
		awaitFree(calls, c.accepted, finishTime)
	case <-calls.Done():
		interrupt(in)
	}
	cancel()
	awaitFree(context.Background(), s.running, rollbackTime)
	awaitFree(context.Background(), c.accepted, answerTime)
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("reading from the client: %w", err)
	}
	return context.Cause(broken)
}

// serve reads up to the next call, hands the reading on to another goroutine, and runs the call.
// Afterwards it waits to take the reading back, unless another goroutine is waiting for that already.
func (c *stdio) serve() {
	for {
		r, err := c.nextCall()
		if err != nil {
			c.ended <- err
			return
		}
		select {
		case c.readTurn <- struct{}{}:
		default:
			go c.serve()
		}
		c.run(r)
		if !tryAcquire(c.spareReader) {
			return
		}
		select {
		case <-c.readTurn:
			<-c.spareReader
		case <-c.ctx.Done():
			return
		}
	}
}

// nextCall reads and handles messages until one needs the registry. While too many of those are
// held it reads no further, so a script may pipe in any number.
func (c *stdio) nextCall() (*request, error) {
	for c.ctx.Err() == nil {
		line, cut, err := c.in.next()
		line = trim(line)
		if cut || len(line) > pipeline.MaxRequest {
			err = errors.Join(err, c.refuseLong(line, cut))
		} else if len(line) > 0 {
			if r := c.receive(line); r != nil {
				return r, nil // the end of the input shows again on the next read
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, io.EOF
}

// trailingID finds the id of a message that has it last, as the TypeScript SDK's do.
var trailingID = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`,\s*"id"\s*:\s*(-?\d+|"[^"\\]*")\s*(?:,\s*"\w+"\s*:\s*"[^"\\]*"\s*)*}\s*$`)
})

// refuseLong answers a line that is over the limit, and skips what is left of it.
func (c *stdio) refuseLong(start []byte, cut bool) (err error) {
	id := scanMessage(start[:largeSize]).replyID()
	if id != "" {
		c.out.send(errTooLarge.reply(id))
	}
	tail := lastBytes(start)
	if cut {
		tail, err = c.in.skip(start)
	}
	if id == "" {
		if match := trailingID().FindSubmatch(tail); match != nil {
			id = message{id: gjson.ParseBytes(match[1])}.replyID()
		}
		c.out.send(errTooLarge.reply(id))
	}
	return err
}

// receive handles a message in the order of arrival, unless it is a call, which it returns.
func (c *stdio) receive(line []byte) *request {
	m, err := parseMessage(line)
	r := &request{message: m, ctx: c.ctx, stdio: c}
	switch {
	case m.isNotification() && (err == nil || err.Code != mcp.PARSE_ERROR):
		if err == nil && m.method == mcp.MethodNotificationCancelled {
			c.cancelCall(m.params.Get("requestId"))
		}
	case err != nil:
		c.out.send(err.reply(m.replyID()))
	case m.isResponse():
		c.roots.takeResponse(m)
	case !needsRegistry(m.method):
		if m.method == mcp.MethodInitialize {
			c.roots.declare(m.params.Get("capabilities.roots").IsObject())
			c.clientName.Store(shortName(m.params.Get("clientInfo.name").Str))
		}
		c.out.send(c.answer(r))
	case c.accept(r):
		return r
	}
	return nil
}

func (r *request) isLarge() bool { return len(r.message.envelope)+len(r.message.arguments) > largeSize }

func (c *stdio) accept(r *request) bool {
	if c.ctx.Err() != nil || r.isLarge() && !acquire(c.ctx, c.acceptedLarge) || !acquire(c.ctx, c.accepted) {
		return false
	}
	if r.isLarge() {
		if err := reserveRequest(&r.held, len(r.message.arguments)); err != nil {
			c.out.send(err.reply(r.message.replyID()))
			<-c.acceptedLarge
			<-c.accepted
			return false
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	r.ctx, c.calls[r] = context.WithCancelCause(c.ctx)
	return true
}

func (c *stdio) run(r *request) {
	if line := c.answer(r); !errors.Is(context.Cause(r.ctx), errCancelledByClient) {
		c.out.send(line)
	}
	c.mu.Lock()
	c.calls[r](nil)
	delete(c.calls, r)
	c.mu.Unlock()
	if r.isLarge() {
		r.held.ReleaseAll()
		<-c.acceptedLarge
	}
	<-c.accepted
}

func (c *stdio) cancelCall(id gjson.Result) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for r, cancel := range c.calls {
		if isToken(id) && rawjson.Equal(r.message.id, id) {
			cancel(errCancelledByClient)
		}
	}
}
