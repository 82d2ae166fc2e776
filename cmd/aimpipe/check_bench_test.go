//go:build linux

package main

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
)

// BenchmarkCheckOfAFleet checks 100 members with the demo's records, ten of them hung, with the default timeout and window.
func BenchmarkCheckOfAFleet(b *testing.B) {
	records := sim.Demo()
	for _, r := range records {
		if r.Source != nil {
			r.Source.Period = max(r.Source.Period, 100*time.Millisecond) // the simulators share this machine
		}
	}
	endpoints := make([]string, 100)
	for i := range endpoints {
		member := aimxtest.Sim(b, sim.Config{Records: records, Uptime: 5 * time.Second})
		if i%10 == 0 {
			b.Cleanup(member.Pause())
		}
		endpoints[i] = member.Endpoint()
	}
	fleet := rig.FleetFile(b, endpoints...)
	binary(b)
	for _, list := range []string{"", "health"} {
		b.Run(fmt.Sprint("list=", list), func(b *testing.B) {
			peak := 0
			for b.Loop() {
				check := command(b, strings.Fields("check --fleet "+fleet+" "+list)...)
				var report strings.Builder
				check.Stdout = &report
				peak = max(peak, runForPeak(b, check))
				if hung := strings.Count(report.String(), "\n  critical "); hung != 10 {
					b.Fatalf("%d members are reported: %.2000s", hung, &report)
				}
			}
			b.ReportMetric(float64(peak)/1e6, "peak-MB")
		})
	}
}

// runForPeak returns the most bytes that the program had resident. The system's own figure at its end would count ours.
func runForPeak(b *testing.B, c *exec.Cmd) int {
	if err := c.Start(); err != nil {
		b.Fatal(err)
	}
	defer c.Wait() //nolint:errcheck // its output tells
	for kibibytes := 0; ; time.Sleep(5 * time.Millisecond) {
		_, peak, _ := strings.Cut(readFile(b, fmt.Sprintf("/proc/%d/status", c.Process.Pid)), "VmHWM:")
		if _, err := fmt.Sscan(peak, &kibibytes); err != nil {
			return kibibytes << 10 // it has ended
		}
	}
}
