package wire

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"

	"github.com/coder/websocket"

	"aimpipe/aimx/internal/frame"
	"aimpipe/internal/fault"
)

// webSocket makes a WebSocket look like a TCP connection: each message is a frame with its length before it.
type webSocket struct {
	conn     *websocket.Conn
	received bytes.Buffer
}

// dialWebSocket also returns the version of AimX that the server has accepted.
func dialWebSocket(ctx context.Context, to Target) (*webSocket, string, error) {
	// The client takes no proxy and follows no redirect: either would reach past the allow list, with the token.
	client := &http.Client{
		Transport: &http.Transport{
			DisableKeepAlives: true,
			DialContext:       func(context.Context, string, string) (net.Conn, error) { return to.dial(ctx) },
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	options := &websocket.DialOptions{HTTPClient: client, HTTPHeader: http.Header{}}
	if to.Token != "" {
		options.HTTPHeader.Set("Authorization", "Bearer "+to.Token)
	}
	// The URL must name a version of AimX, and the server refuses any other than its own.
	url := to.Scheme + "://" + to.Address + to.Path + "?v="
	version := "3.0"
	conn, response, err := websocket.Dial(ctx, url+version, options) //nolint:bodyclose // the library does
	if response != nil && response.StatusCode == http.StatusUpgradeRequired {
		version = "4.0"
		conn, response, err = websocket.Dial(ctx, url+version, options) //nolint:bodyclose // as above
	}
	if err == nil {
		conn.SetReadLimit(maxFrame)
		return &webSocket{conn: conn}, version, nil
	}
	if response != nil {
		return nil, "", refusedUpgrade(response.StatusCode, to.Token)
	}
	if cause, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return nil, "", fault.New(fault.CodeUnreachable, "cannot connect: %v", cause.Err).
			WithHint("use the name that the certificate has; for a private authority, put its certificate in the system's store or in SSL_CERT_FILE")
	}
	return nil, "", dialError(to, err)
}

func refusedUpgrade(status int, token string) *fault.Error {
	denied := status == http.StatusUnauthorized || status == http.StatusForbidden
	switch {
	case denied && token == "":
		return fault.New(fault.CodeDenied, "the instance needs a token").WithHint("set AIMDB_TOKEN, and pin the instance with --connect")
	case denied:
		return fault.New(fault.CodeDenied, "the instance refused the token").WithHint("set AIMDB_TOKEN to a bearer token that the application accepts")
	case status == http.StatusUpgradeRequired:
		return fault.New(fault.CodeUnsupported, "the instance's WebSocket speaks neither AimX 3.0 nor 4.0").WithHint("use an instance built on aimdb-core 2 or 3")
	case status == http.StatusServiceUnavailable:
		return fault.New(fault.CodeLimit, "the instance is at its limit of WebSocket clients").WithHint("close another of its clients, or raise with_max_clients")
	}
	return fault.New(fault.CodeUnreachable, "cannot connect: the server answered with HTTP status %d", status).WithHint("check the path, which is /ws by default")
}

func (w *webSocket) Read(p []byte) (int, error) {
	for w.received.Len() == 0 {
		_, payload, err := w.conn.Read(context.Background())
		switch {
		case errors.Is(err, websocket.ErrMessageTooBig):
			return 0, frame.ErrTooLarge
		case websocket.CloseStatus(err) != -1:
			return 0, io.EOF
		case err != nil:
			return 0, err
		}
		w.received = *bytes.NewBuffer(frame.Length{}.Append(nil, payload))
	}
	return w.received.Read(p)
}

// Write takes whole frames.
func (w *webSocket) Write(p []byte) (int, error) {
	for payload := range frame.Split(p) {
		if err := w.conn.Write(context.Background(), websocket.MessageText, payload); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// Close does not wait for the instance, which may be hung.
func (w *webSocket) Close() error {
	go w.conn.CloseNow() //nolint:errcheck // nothing is left to do about it
	return nil
}
