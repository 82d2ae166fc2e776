package frame

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestCOBSVectors(t *testing.T) {
	a := func(n int) string { return strings.Repeat("A", n) }
	for payload, wire := range map[string]string{
		`{"t":"ping"}`:     "\x0d" + `{"t":"ping"}` + "\x00",
		"":                 "\x01\x00",
		"\x11\x22\x00\x33": "\x03\x11\x22\x02\x33\x00",
		a(253):             "\xfe" + a(253) + "\x00",
		a(254):             "\xff" + a(254) + "\x00",
		a(255):             "\xff" + a(254) + "\x02A\x00",
		a(600):             "\xff" + a(254) + "\xff" + a(254) + "\x5d" + a(92) + "\x00",
	} {
		if got := (COBS{}).Append(nil, []byte(payload)); string(got) != wire {
			t.Errorf("%d bytes encode as %q, want %q", len(payload), got, wire)
		}
	}
}

func TestCOBSSkipsNoise(t *testing.T) {
	block := strings.Repeat("A", 254)
	in := "booting...\r\n\x00\x00\x01\x00\x05A\x00" + "\xff" + block + "\x01\x00"
	got, err := COBS{}.Read(bufio.NewReader(strings.NewReader(in)), 1000)
	if err != nil || string(got) != block {
		t.Fatalf("got %q, %v", got, err)
	}
}

// endless yields one byte for ever, so a codec that waits for the frame's end never returns.
type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func TestOversizeFrameIsRefusedEarly(t *testing.T) {
	for _, c := range []Codec{Line{}, Length{}, COBS{}} {
		if _, err := c.Read(bufio.NewReader(endless('x')), 10_000); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%T: %v", c, err)
		}
	}
}

func FuzzFrames(f *testing.F) {
	f.Add([]byte(`{"t":"ping"}`))
	f.Add([]byte("\x00\x00\x00\x02{}\n\x03ab\x00"))
	f.Add(append(bytes.Repeat([]byte("A"), 254), 0))
	f.Fuzz(func(t *testing.T, data []byte) {
		const limit = 300
		for _, c := range []Codec{Line{}, Length{}, COBS{}} {
			for r := bufio.NewReader(bytes.NewReader(data)); ; {
				got, err := c.Read(r, limit)
				if err != nil {
					break
				}
				if len(got) > limit {
					t.Fatalf("%T let %d bytes through", c, len(got))
				}
			}
			if len(data) == 0 || (c == Line{} && bytes.ContainsAny(data, "\r\n")) {
				continue
			}
			r := bufio.NewReader(iotest.OneByteReader(bytes.NewReader(c.Append(c.Append(nil, data), data))))
			for range 2 {
				if got, err := c.Read(r, len(data)); err != nil || !bytes.Equal(got, data) {
					t.Fatalf("%T: %q came back as %q, %v", c, data, got, err)
				}
			}
			if _, err := c.Read(r, limit); !errors.Is(err, io.EOF) {
				t.Fatalf("%T: after the last frame: %v", c, err)
			}
		}
	})
}
