package rig

import (
	"io"
	"net"
	"strings"
	"testing"
)

// Broker is a real MQTT broker on 127.0.0.1, which lasts until the test ends.
type Broker struct {
	// Address is its host and port.
	Address string

	t       testing.TB
	config  string
	process *Process // nil while stopped
}

// Mosquitto starts a broker. Any settings are added to its configuration, one to a line.
func Mosquitto(t testing.TB, settings ...string) *Broker {
	t.Helper()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	free.Close()
	b := &Broker{Address: free.Addr().String(), t: t}
	// As root it would change user, and so outlive a test that dies.
	usual := "listener " + b.port() + " 127.0.0.1\nallow_anonymous true\nuser root\n"
	b.config = WriteFile(t, "mosquitto.conf", usual+strings.Join(settings, "\n")+"\n")
	t.Cleanup(b.Kill)
	b.Start()
	return b
}

func (b *Broker) port() string { return strings.TrimPrefix(b.Address, "127.0.0.1:") }

// Start starts the broker again, on the same port.
func (b *Broker) Start() {
	b.t.Helper()
	b.process = b.startProgram("mosquitto", "-c", b.config)
	Eventually(b.t, "mosquitto listens on "+b.Address, func() bool {
		conn, err := net.Dial("tcp", b.Address)
		return err == nil && conn.Close() == nil
	})
}

// Kill ends the broker, which forgets its sessions and its retained messages.
func (b *Broker) Kill() {
	if b.process != nil {
		b.process.kill()
		b.process = nil
	}
}

func (b *Broker) connect(key string) io.WriteCloser {
	return mosquittoClient{b.startProgram("mosquitto_pub", "--host", "127.0.0.1", "--port", b.port(), "--topic", inboundTopics[key], "--stdin-line")}
}

// startProgram starts one that .ci/equipment installs.
func (b *Broker) startProgram(name string, args ...string) *Process {
	b.t.Helper()
	program, err := installed(name)
	if err != nil {
		b.t.Fatal(err)
	}
	process, err := startDaemon(append([]string{program}, args...)...)
	if err != nil {
		b.t.Fatal(err)
	}
	return process
}

type mosquittoClient struct{ process *Process }

func (c mosquittoClient) Write(line []byte) (int, error) { return c.process.stdin.Write(line) }

func (c mosquittoClient) Close() error {
	c.process.kill()
	return nil
}
