package aimxtest_test

import (
	"bufio"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"go.bug.st/serial"
	"go.uber.org/goleak"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/internal/frame"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// greet opens the endpoint as a client would, and checks that an instance answers.
func greet(t *testing.T, endpoint, version string) {
	t.Helper()
	scheme, address, _ := strings.Cut(endpoint, "://")
	codec := map[string]frame.Codec{"unix": frame.Line{}, "tcp": frame.Length{}, "serial": frame.COBS{}}[scheme]
	var conn io.ReadWriteCloser
	var err error
	if scheme == "serial" {
		conn, err = serial.Open(strings.TrimSuffix(address, "?baud=115200&heap=unlimited"), &serial.Mode{BaudRate: 115200})
	} else {
		conn, err = net.Dial(scheme, address)
	}
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	defer time.AfterFunc(20*time.Second, func() { conn.Close() }).Stop()
	hello := `{"t":"req","id":1,"method":"hello","params":{"version":"` + version + `"},"version":"1.0","client":"test"}`
	if _, err := conn.Write(codec.Append(nil, []byte(hello))); err != nil {
		t.Fatal(err)
	}
	welcome, err := codec.Read(bufio.NewReader(conn), 1<<20)
	if err != nil || !strings.Contains(string(welcome), `"server":"aimdb"`) {
		t.Fatalf("welcome = %q, %v", welcome, err)
	}
}

func TestAnEndpointSurvivesReopeningAndRestarts(t *testing.T) {
	aimxtest.Each(t, aimxtest.Options{}, func(t *testing.T, s *aimxtest.Server) {
		if (s.Sim == nil) != s.Real {
			t.Errorf("Sim = %v on a peer with Real = %v", s.Sim, s.Real)
		}
		endpoint := s.Endpoint
		greet(t, endpoint, s.Wire)
		greet(t, endpoint, s.Wire)
		s.Restart()
		greet(t, endpoint, s.Wire)
		s.Stop()
		if s.Transport == "unix" {
			if conn, err := net.Dial("unix", strings.TrimPrefix(endpoint, "unix://")); err == nil {
				conn.Close()
				t.Error("a stopped instance took a connection")
			}
		}
		s.Restart()
		greet(t, endpoint, s.Wire)
	})
}
