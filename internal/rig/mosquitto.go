package rig

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"
)

// mosquitto is a real broker on 127.0.0.1.
type mosquitto struct {
	port    string
	config  string
	process *Process // nil while stopped
}

func newMosquitto(t testing.TB) *mosquitto {
	t.Helper()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	m := &mosquitto{port: strconv.Itoa(free.Addr().(*net.TCPAddr).Port), config: filepath.Join(Dir(t), "mosquitto.conf")}
	free.Close()
	// As root it would change user, and so outlive a test that dies.
	settings := "listener " + m.port + " 127.0.0.1\nallow_anonymous true\nuser root\n"
	if err := os.WriteFile(m.config, []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	return m
}

func (m *mosquitto) address() string { return "127.0.0.1:" + m.port }

func (m *mosquitto) start() error {
	program, err := installed("mosquitto")
	if err != nil {
		return err
	}
	process, err := startDaemon(program, "-c", m.config)
	if err != nil {
		return err
	}
	m.process = process
	for start := time.Now(); time.Since(start) < hangTimeout; time.Sleep(5 * time.Millisecond) {
		if conn, err := net.Dial("tcp", m.address()); err == nil {
			return conn.Close()
		}
	}
	m.stop()
	return fmt.Errorf("mosquitto does not listen on %s: %s", m.address(), &process.stderr)
}

func (m *mosquitto) stop() {
	if m.process != nil {
		m.process.kill()
		m.process = nil
	}
}

func (m *mosquitto) connect(key string) (io.WriteCloser, error) {
	program, err := installed("mosquitto_pub")
	if err != nil {
		return nil, err
	}
	process, err := startDaemon(program, "--host", "127.0.0.1", "--port", m.port, "--topic", inboundTopics[key], "--stdin-line")
	return mosquittoClient{process}, err
}

type mosquittoClient struct{ process *Process }

func (c mosquittoClient) Write(line []byte) (int, error) { return c.process.stdin.Write(line) }

func (c mosquittoClient) Close() error {
	c.process.kill()
	return nil
}
