package fleet

import (
	"testing"

	"aimpipe/aimx"
)

// Patterns are matched without dialling, so no host here is ever reached.
func TestPatternsAdmitNoLookAlike(t *testing.T) {
	for _, c := range []struct {
		pattern, endpoint string
		want              bool
	}{
		{"*", "serial://COM3", true},
		{"tcp://*", "tcp://plant.example:7000", true},
		{"tcp://*", "serial:///dev/ttyUSB0", false},
		{"tcp://Plant.example:7000", "TCP://plant.EXAMPLE:07000", true},
		{"tcp://plant.example:7000", "tcp://plant.example:70", false},
		{"tcp://plant.example:*", "tcp://plant.example.other.example:7000", false},
		{"tcp://plant.example:*", "tcp://plantxexample:7000", false},
		{"tcp://*.plant.example:7000", "tcp://hub.plant.example:7000", true},
		{"tcp://*.plant.example:7000", "tcp://otherplant.example:7000", false},
		{"tcp://plant*", "tcp://plant.other.example:7000", false},
		{"tcp://192.0.2.1:*", "tcp://192.0.2.11:7000", false},
		{"tcp://192.0.2.*", "tcp://192.0.2.11:7000", true},
		{"tcp://192.0.2.*:7000", "tcp://192.0.2.1.example:7000", false},
		{"tcp://192.0.2.*:7000", "tcp://192.0.2.example:7000", false},
		{"tcp://[2001:db8::1]:*", "tcp://[2001:db8::1]:7000", true},
		{"serial:///dev/ttyUSB*", "serial:///dev/ttyUSB0?baud=9600", true},
		{"serial:///dev/ttyUSB*", "serial:///dev/ttyUSB0/../ttyS0", false},
		{"serial:///dev/*", "serial:///dev/pts/1", false},
		{"serial://COM3?baud=9600", "serial://COM3", false},
		{"serial://COM3", "serial://COM30", false},
		{"serial://COM3?baud=9600&heap=10KiB", "serial://COM3?baud=9600&heap=4KiB&rx=512", true},
		{"serial://COM3?heap=10KiB", "serial://COM3?baud=9600", true},
		{"serial://COM*?heap=64KiB", "serial://COM3?heap=64KiB", true},
		{"serial://COM*?heap=64KiB", "serial://COM3?heap=unlimited", false},
		{"*", "serial://COM3?heap=11KiB", false},
		{"ws://*", "ws://hub.example:8080/ws", true},
		{"ws://*", "wss://hub.example:8080/ws", false},
		{"tcp://*", "ws://hub.example:8080/ws", false},
		{"wss://hub.example", "wss://hub.example/live", true},
		{"wss://hub.example", "wss://hub.example:8443/ws", false},
		{"ws://hub.example:*/ws", "ws://hub.example:8080", true},
		{"ws://hub.example:*/ws", "ws://hub.example:8080/admin", false},
		{"ws://hub.example:80/*/ws", "ws://hub.example/a/b/ws", false},
	} {
		p, err := parseAllowed(c.pattern)
		endpoint, endpointErr := aimx.ParseEndpoint(c.endpoint)
		if err != nil || endpointErr != nil {
			t.Fatal(err, endpointErr)
		}
		if p.matches(endpoint) != c.want {
			t.Errorf("%s admits %s: %v, want %v", c.pattern, c.endpoint, !c.want, c.want)
		}
	}
}

func TestAPatternThatCouldMatchNothingIsRefused(t *testing.T) {
	for _, text := range []string{"plant.example:7000", "tcp://plant.example", "tcp://plant.example:http", "http://*", "serial://", "serial://COM3?rate=1", "serial://COM3?heap=plenty"} {
		if _, err := parseAllowed(text); err == nil {
			t.Errorf("%s was taken", text)
		}
	}
}
