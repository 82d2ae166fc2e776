package aimx_test

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"aimpipe/aimx"
	"aimpipe/aimx/aimxtest"
	"aimpipe/internal/fault"
)

var goodEndpoints = map[string]string{
	"/run/a.sock":                                         "unix:///run/a.sock",
	" UDS:///run//x/../a%20b.sock\r\n":                    "unix:///run/a%20b.sock",
	"tcp://Board.Local:07001/":                            "tcp://board.local:7001",
	"tcp://[::1]:7001":                                    "tcp://[::1]:7001",
	"serial://COM3":                                       "serial://COM3?baud=115200",
	"serial:///dev/ttyACM0?x=1&baud=300":                  "serial:///dev/ttyACM0?baud=300",
	"serial://COM3?rx=1024&heap=10 kib":                   "serial://COM3?baud=115200&heap=10KiB&rx=1KiB",
	"serial://COM3?heap=9.5kB&latest=a/b,c.*&rings=x%26y": "serial://COM3?baud=115200&heap=9500&latest=a/b,c.*&rings=x%26y",
	"serial://COM3?heap=Unlimited":                        "serial://COM3?baud=115200&heap=unlimited",
	"tcp://hub:7001?rings=sensor.*":                       "tcp://hub:7001?rings=sensor.*",
	"WS://Hub:8080":                                       "ws://hub:8080/ws",
	"wss://hub/plant/Feed?v=3.0":                          "wss://hub:443/plant/Feed",
	"ws://[::1]/":                                         "ws://[::1]:80/ws",
}

var badEndpoints = []string{
	"", "unix://", "http://host:80", "tcp://host", "tcp://:1", "tcp://host:0", "tcp://host:65536", "tcp://a@b:1",
	"serial://?baud=1", "serial://COM3?baud=0", "serial://COM3?baud=fast", "/a\x00b", "/a\xff", "/a /",
	"serial://COM3?heap=0", "serial://COM3?heap=plenty", "serial://COM3?heap=9GiB", "serial://COM3?haep=4KiB", "serial://COM3?HEAP=4KiB", "serial://COM3?rx=8",
	"tcp://hub:1?heap=4KiB", "ws://me:secret@hub:80/ws", "ws://hub:80/ws?token=secret", "ws://hub:80/ws#x", "ws:///ws",
	"/" + strings.Repeat("a", 1020),
}

func TestParseEndpoint(t *testing.T) {
	for text, want := range goodEndpoints {
		if got, err := aimx.ParseEndpoint(text); err != nil || got.String() != want {
			t.Errorf("%q = %v, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range badEndpoints {
		_, err := aimx.ParseEndpoint(text)
		wantError(t, err, fault.CodeInvalid, "tcp://HOST:PORT")
	}
	if got := must(aimx.ParseEndpoint("a.sock"))(t); got.Address != filepath.Join(must(os.Getwd())(t), "a.sock") {
		t.Errorf("a relative path became %v", got)
	}
}

func TestNoErrorShowsAnEndpointsSecret(t *testing.T) {
	for _, text := range []string{
		"ws://hub/ws?token=s3cret", "wss://me:s3cret@hub", "ws://s3cret@hub/ws", "ws://hub/ws#s3cret", "ws://hub/ws?token=a@s3cret",
		"ws://me:s3cret?@hub", "ws://me:80/s3cret@hub", "ws://me:s3cret/@hub", "https://hub/ws?key=s3cret", "tcp://me:s3cret@hub:1",
		"hub:80/ws?token=s3cret", "me:s3cret@hub", "ws:/hub?token=s3cret", "ws://hub?s3cret", "ws://hub/ws?token=s3cret\x00",
		"unix:///run/a.sock?token=s3cret", "/run/a.sock?token=s3cret",
	} {
		_, err := aimx.ParseEndpoint(text)
		if e := wantError(t, err, fault.CodeInvalid, "endpoint"); strings.Contains(e.Full(), "s3cret") {
			t.Errorf("%q gave %q", text, e.Full())
		}
	}
}

// FuzzParseEndpoint checks that the normal form names the same endpoint, as allow lists rely on.
func FuzzParseEndpoint(f *testing.F) {
	for text := range goodEndpoints {
		f.Add(text)
	}
	for _, text := range badEndpoints {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, err := aimx.ParseEndpoint(text)
		if err != nil {
			wantError(t, err, fault.CodeInvalid, "endpoint")
			return
		}
		if again, err := aimx.ParseEndpoint(first.String()); err != nil || again != first {
			t.Fatalf("%q is %#v, which reads back as %#v, %v", text, first, again, err)
		}
	})
}

func TestSocketsListsOnlySocketsNamedSock(t *testing.T) {
	dir := aimxtest.Dir(t)
	for _, name := range []string{"a.sock", "other"} {
		defer must(net.Listen("unix", filepath.Join(dir, name)))(t).Close()
	}
	check(t, os.WriteFile(filepath.Join(dir, "file.sock"), nil, 0o600))
	got := aimx.Sockets([]string{dir, dir, filepath.Join(dir, "missing")})
	if want := []aimx.Endpoint{{Scheme: aimx.Unix, Address: filepath.Join(dir, "a.sock")}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
