package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"time"

	"aimpipe/internal/fault"
)

// A Receiver takes messages. Its String and its errors are fit for a log: they hold no secret.
type Receiver interface {
	// Send delivers one message, which is JSON.
	Send(ctx context.Context, message []byte) error
	fmt.Stringer
}

// errRejected is the cause when a receiver is there, but will never take this message.
var errRejected = errors.New("it rejects the message")

// Webhook is a URL. Its path and query are secret, since they are all that it takes to post to a chat.
type Webhook struct {
	url       *url.URL
	transport http.RoundTripper
}

// NewWebhook checks a URL. The error does not repeat it.
func NewWebhook(text string, transport http.RoundTripper) (*Webhook, error) {
	parsed, err := url.Parse(strings.TrimSpace(text))
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return nil, errors.New("it is not a URL that starts with https:// or http://")
	}
	return &Webhook{parsed, transport}, nil
}

func (w *Webhook) String() string { return w.url.Scheme + "://" + w.url.Host }

// Send posts a message.
func (w *Webhook) Send(ctx context.Context, message []byte) error {
	return w.request(ctx, http.MethodPost, message)
}

// Fetch gets the URL, as a heartbeat does.
func (w *Webhook) Fetch(ctx context.Context) error { return w.request(ctx, http.MethodGet, nil) }

// request goes to the transport directly, since an http.Client follows redirects and puts the URL into its errors.
func (w *Webhook) request(ctx context.Context, method string, body []byte) error {
	const timeout = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, w.url.String(), bytes.NewReader(body))
	if err != nil {
		return errors.New("its URL cannot be requested")
	}
	request.Header.Set("User-Agent", "aimpipe")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if user := w.url.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	response, err := w.transport.RoundTrip(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("it did not answer within %s", timeout)
	}
	if err != nil {
		// What is no HTTP server may echo the request, which the transport then quotes.
		return errors.New(w.withoutSecret(err.Error()))
	}
	defer response.Body.Close()
	const mostRead = 64 << 10 // Reading the answer lets the connection be used again.
	_, _ = io.CopyN(io.Discard, response.Body, mostRead)
	return errorOfStatus(response.StatusCode)
}

func (w *Webhook) withoutSecret(text string) string {
	if secret := w.url.RequestURI(); secret != "/" {
		return strings.ReplaceAll(text, secret, "/…")
	}
	return text
}

func errorOfStatus(code int) error {
	status := fmt.Sprint(code, " ", http.StatusText(code))
	switch {
	case code/100 == 2:
		return nil
	case code/100 == 3:
		return fmt.Errorf("it answers %s, and a redirect is not followed; give the final URL", status)
	case slices.Contains([]int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}, code):
		return fmt.Errorf("%w with %s", errRejected, status)
	}
	return fmt.Errorf("it answers %s", status)
}

// Program is started for each message, with no shell and no arguments, and reads the message on stdin.
type Program struct{ path string }

// NewProgram finds a program by its path, or by its name in $PATH.
func NewProgram(name string) (*Program, error) {
	path, err := exec.LookPath(name)
	if failure, ok := errors.AsType[*exec.Error](err); ok {
		return nil, failure.Err
	}
	return &Program{path}, err
}

func (p *Program) String() string { return p.path }

// Send fails unless the program exits with 0 in time.
func (p *Program) Send(ctx context.Context, message []byte) error {
	const timeout = 30 * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var said firstBytes
	command := exec.CommandContext(ctx, p.path)
	command.Stdin = bytes.NewReader(message)
	command.Stderr = &said
	command.WaitDelay = time.Second // A child that it leaves behind may keep stderr open.
	err := command.Run()
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("it did not end within %s", timeout)
	case len(said) > 0:
		return fmt.Errorf("%w: %s", err, fault.Clip(strings.TrimSpace(string(said)), 200))
	}
	return err
}

// firstBytes keeps the start of what is written to it.
type firstBytes []byte

func (b *firstBytes) Write(data []byte) (int, error) {
	const most = 1 << 10
	*b = append(*b, data[:min(len(data), most-len(*b))]...)
	return len(data), nil
}
