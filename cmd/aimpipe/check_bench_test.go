//go:build linux

package main

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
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
	fleet := fleetOf(b, endpoints...)
	for _, list := range []string{"", "health"} {
		b.Run(fmt.Sprint("list=", list), func(b *testing.B) {
			peak := 0
			for b.Loop() {
				check := command(b, strings.Fields("check --fleet "+fleet+" "+list)...)
				got := finish(b, check, "")
				if hung := strings.Count(got.stdout, "\n  critical "); got.code != 2 || hung != 10 {
					b.Fatalf("%d members are reported: %.2000s", hung, got.stdout)
				}
				peak = max(peak, int(check.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)<<10)
			}
			b.ReportMetric(float64(peak)/1e6, "peak-MB")
		})
	}
}
