package anomaly_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"
	_ "time/tzdata"

	"aimpipe/internal/sample"
)

// A plant is a generated factory of ten records. It works two shifts on weekdays, which start up to a
// quarter of an hour early or late. Its levels drift, and the clocks go back on its 35th day.
type plant struct {
	seed   uint64
	period time.Duration
	days   int
	// fault, if set, may change a record's value. It returns nil to leave the value out.
	fault func(key string, at time.Time, value any) any
}

var berlin, _ = time.LoadLocation("Europe/Berlin")

// plantTime returns a local time on one of the plant's days. Day 0 is a Monday.
func plantTime(day int, hour float64) time.Time {
	return time.Date(2026, 9, 21+day, 0, 0, int(hour*3600), 0, berlin)
}

func (p plant) events() (events []sample.Event) {
	random := rand.New(rand.NewPCG(p.seed, 20))
	noise := random.NormFloat64
	reported := map[string]any{}
	report := func(key string, at time.Time, value any, onChange bool) {
		if p.fault != nil {
			value = p.fault(key, at, value)
		}
		if number, ok := value.(float64); ok {
			value = math.Round(number*100) / 100
		}
		if value != nil && (!onChange || value != reported[key]) {
			events = append(events, sampleOf(key, at, value))
			reported[key] = value
		}
	}
	meter, oven, weather, minutes := 5000.0, 20.0, 0.0, p.period.Minutes()
	var doorShuts time.Time
	for day := range p.days {
		jitter := func() float64 { return (random.Float64() - 0.5) / 2 }
		start, end, morning, evening := 6+jitter(), 22+jitter(), 7+jitter(), 17+jitter()
		load := 1 + 0.02*noise()
		for at := plantTime(day, 0); at.Before(plantTime(day+1, 0)); at = at.Add(p.period) {
			hour, age := float64(at.Hour())+float64(at.Minute())/60, at.Sub(plantTime(0, 0)).Hours()/24
			isWorking := day%7 < 5 && start <= hour && hour < end
			isPumping := morning <= hour && hour < morning+2 || evening <= hour && hour < evening+2
			power, heat, flow, mode := 12+0.5*noise(), 20.0, 0.0, `"idle"`
			if isWorking {
				power, heat, mode = (80+age/10)*load+3*noise(), 180, `"producing"`
			}
			if isPumping {
				flow = 32 - age/50 + 0.5*noise()
			}
			if isWorking && at.After(doorShuts) && random.Float64() < minutes/90 {
				doorShuts = at.Add(time.Duration(3 * math.Exp(noise()/2) * float64(time.Minute)))
			}
			meter += power * minutes / 60
			oven += (heat - oven) * (1 - math.Exp(-minutes/25))
			weather += -weather*minutes/1440 + 0.04*math.Sqrt(minutes)*noise()
			report("line.power", at, power, false)
			report("line.energy", at, meter, false)
			report("line.mode", at, mode, true)
			report("oven.celsius", at, oven+0.4*noise(), false)
			report("pump.running", at, isPumping, true)
			report("pump.flow", at, flow, false)
			report("hall.door", at, at.Before(doorShuts), true)
			report("yard.celsius", at, 14-age/10+4*math.Sin((hour-9)*math.Pi/12)+weather+0.1*noise(), false)
			report("store.celsius", at, math.Round(10*(4+math.Abs(math.Mod(age*1440, 47)-23.5)/15+0.05*noise()))/10, false)
			report("air.bar", at, 6+age/200+0.05*noise(), false)
		}
	}
	return events
}

// falseFindings returns what is found in 30 healthy days, after a baseline of so many.
func falseFindings(t testing.TB, seed uint64, period time.Duration, baseline int) (count int, lines string) {
	found := search(t, plant{seed: seed, period: period, days: baseline + 30}.events(), plantTime(baseline, 0)).Findings
	return len(found), messages(found)
}

func TestAHealthyMonthHasAtMostOneFinding(t *testing.T) {
	t.Parallel()
	for seed, baseline := range []int{28, 14, 7} {
		if count, lines := falseFindings(t, uint64(seed), 5*time.Minute, baseline); count > 1 {
			t.Errorf("with a baseline of %d days:%s", baseline, lines)
		}
	}
}

// BenchmarkHealthyPlants counts the findings in 30 days of ten plants, each after four weeks of baseline.
func BenchmarkHealthyPlants(b *testing.B) {
	const plants = 10
	for _, period := range []time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute} {
		b.Run(fmt.Sprint(period), func(b *testing.B) {
			total, worst := 0, 0
			for b.Loop() {
				for seed := range uint64(plants) {
					count, _ := falseFindings(b, 2000+seed, period, 28)
					total, worst = total+count, max(worst, count)
				}
			}
			b.ReportMetric(float64(total)/float64(plants*b.N), "findings/plant")
			b.ReportMetric(float64(worst), "worst")
		})
	}
}
