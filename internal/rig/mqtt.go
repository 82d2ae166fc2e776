package rig

import (
	"fmt"
	"io"
	"sync"
	"time"
)

const publishEvery = 100 * time.Millisecond

// inboundTopics are the MQTT topics that feed the plant, by the key of their record.
var inboundTopics = map[string]string{"boiler.temp": "plant/boiler/temp", "tank.level": "plant/tank/level"}

// broker is the MQTT broker between the publishers and the plant.
type broker interface {
	Start()
	Kill()
	// connect returns a writer that publishes each line to the topic of a record.
	connect(key string) io.WriteCloser
}

// sensor is the publisher of one topic.
type sensor struct {
	mu      sync.Mutex
	reading func(n int) float64 // nil while stopped
	sent    int
}

func healthyReading(n int) float64 { return 60.5 + float64(n%10) }

func newSensors() map[string]*sensor {
	sensors := map[string]*sensor{}
	for key := range inboundTopics {
		sensors[key] = &sensor{reading: healthyReading}
	}
	return sensors
}

func (s *sensor) sends() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reading != nil
}

func (s *sensor) publish(out io.WriteCloser, stop <-chan struct{}) {
	defer out.Close()
	for {
		s.mu.Lock()
		if s.reading != nil {
			s.sent++
			fmt.Fprintf(out, "{\"n\":%d,\"value\":%v}\n", s.sent, s.reading(s.sent))
		}
		s.mu.Unlock()
		select {
		case <-stop:
			return
		case <-time.After(publishEvery):
		}
	}
}

func (p *Plant) setSensor(key string, reading func(n int) float64) {
	p.t.Helper()
	s, found := p.sensors[key]
	if !found {
		p.t.Fatalf("%s has no publisher: only boiler.temp and tank.level do", key)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reading = reading
}

// StartPublisher makes the publisher of boiler.temp or tank.level healthy, as it is at first: it sends
// {"n":1,"value":V}, {"n":2,...} ten times a second, with V going round from 60.5 to 69.5.
func (p *Plant) StartPublisher(key string) { p.setSensor(key, healthyReading) }

// StopPublisher silences boiler.temp or tank.level until StartPublisher.
func (p *Plant) StopPublisher(key string) { p.setSensor(key, nil) }

// FreezeSensor makes every reading of boiler.temp or tank.level that value, such as 65 or -9999,
// until StartPublisher. The messages still come, and their n still rises.
func (p *Plant) FreezeSensor(key string, value float64) {
	p.setSensor(key, func(int) float64 { return value })
}

// StopBroker ends the broker at once. The inbound links fall silent, and the outbound ones soon hang.
func (p *Plant) StopBroker() {
	p.stopSensors()
	p.broker.Kill()
	p.brokerUp = false
}

// StartBroker starts a fresh broker at the same address. The outbound links go on within seconds,
// but AimDB does not subscribe again: the inbound ones stay silent until Restart.
func (p *Plant) StartBroker() {
	p.t.Helper()
	p.StopBroker()
	p.broker.Start()
	p.brokerUp = true
	stop := make(chan struct{})
	var running sync.WaitGroup
	p.stopSensors = sync.OnceFunc(func() {
		close(stop)
		running.Wait()
	})
	for key, sensor := range p.sensors {
		out := p.broker.connect(key)
		running.Go(func() { sensor.publish(out, stop) })
	}
}
