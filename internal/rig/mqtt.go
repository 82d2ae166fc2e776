package rig

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"
)

const publishEvery = 100 * time.Millisecond

// inboundTopics are the MQTT topics that feed the plant.
var inboundTopics = []string{"plant/boiler/temp", "plant/tank/level"}

// broker is the MQTT broker between the publisher and the plant.
type broker interface {
	start() error
	stop()
	// connect returns a writer that publishes each line to the topic.
	connect(topic string) (io.WriteCloser, error)
}

// StartPublisher sends {"n":1,"value":V}, {"n":2,...} to boiler.temp and tank.level, ten times a
// second, with V between 60 and 70. A publisher that runs is replaced.
func (p *Plant) StartPublisher() {
	p.t.Helper()
	p.StopPublisher()
	stop := make(chan struct{})
	var running sync.WaitGroup
	p.stopPublisher = sync.OnceFunc(func() {
		close(stop)
		running.Wait()
	})
	for _, topic := range inboundTopics {
		out, err := p.broker.connect(topic)
		if err != nil {
			p.t.Fatalf("starting the publisher: %v", err)
		}
		running.Go(func() { publish(out, stop) })
	}
}

func publish(out io.WriteCloser, stop <-chan struct{}) {
	defer out.Close()
	for n := 1; ; n++ {
		fmt.Fprintf(out, "{\"n\":%d,\"value\":%d.5}\n", n, 60+n%10)
		select {
		case <-stop:
			return
		case <-time.After(publishEvery):
		}
	}
}

// StopPublisher silences the inbound MQTT links.
func (p *Plant) StopPublisher() { p.stopPublisher() }

// StopBroker ends the broker at once, and the publisher with it.
func (p *Plant) StopBroker() {
	p.StopPublisher()
	p.broker.stop()
}

// StartBroker starts a fresh broker at the same address, and the publisher. AimDB does not
// subscribe again, so its inbound links stay silent.
func (p *Plant) StartBroker() {
	p.t.Helper()
	p.StopBroker()
	if err := p.broker.start(); err != nil {
		p.t.Fatalf("starting the broker: %v", err)
	}
	p.StartPublisher()
}

// mosquitto is a real broker on 127.0.0.1.
type mosquitto struct {
	port    string
	config  string
	process *Process // nil while stopped
}

func newMosquitto(t testing.TB) (*mosquitto, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	m := &mosquitto{port: strconv.Itoa(free.Addr().(*net.TCPAddr).Port), config: filepath.Join(Dir(t), "mosquitto.conf")}
	free.Close()
	t.Cleanup(m.stop)
	// As root it would change user, and so outlive a test that dies.
	settings := "listener " + m.port + " 127.0.0.1\nallow_anonymous true\nuser root\n"
	if err := os.WriteFile(m.config, []byte(settings), 0o600); err != nil {
		return nil, err
	}
	return m, m.start()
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
	for start := time.Now(); time.Since(start) < patience; time.Sleep(5 * time.Millisecond) {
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

func (m *mosquitto) connect(topic string) (io.WriteCloser, error) {
	program, err := installed("mosquitto_pub")
	if err != nil {
		return nil, err
	}
	process, err := startDaemon(program, "--host", "127.0.0.1", "--port", m.port, "--topic", topic, "--stdin-line")
	return mosquittoClient{process}, err
}

type mosquittoClient struct{ process *Process }

func (c mosquittoClient) Write(line []byte) (int, error) { return c.process.stdin.Write(line) }

func (c mosquittoClient) Close() error {
	c.process.kill()
	return nil
}
