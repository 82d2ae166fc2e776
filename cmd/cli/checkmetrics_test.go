package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"aimpipe/aimx"
	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
)

// scraper returns a function that scrapes a server with those flags, as Prometheus would with that timeout.
func scraper(t *testing.T, args ...string) func(timeout string) string {
	return scraperThrough(t, rig.Dialer(t), args...)
}

func scraperThrough(t *testing.T, dial aimx.Dialer, args ...string) func(timeout string) string {
	s, err := parseSettings(append(args, "--discover-dir", t.TempDir()), func(string) string { return "" })
	if err != nil {
		t.Fatal(err)
	}
	catalog, err := process{dial: dial}.openCatalog(s)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(catalog.Close)
	handler := s.newScrapeHandler(t.Context(), catalog)
	return func(timeout string) string {
		request, response := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
		request.Header.Set("X-Prometheus-Scrape-Timeout-Seconds", timeout)
		handler.ServeHTTP(response, request)
		return response.Body.String()
	}
}

func TestAScrapeHoldsValuesToTheExpectations(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		instance := aimxtest.Sim(t, sim.Config{Records: []sim.Record{{Key: "level", Initial: json.RawMessage("1")}}})
		scrape := scraper(t, "--connect", instance.Endpoint(), "--expect", expecting(t, `record="level", holds="value < 5"`))
		for _, step := range [][2]string{{"1", "0"}, {"9", "2"}, {"9", "2"}, {"1", "0"}} {
			if err := instance.Produce("level", step[0]); err != nil {
				t.Fatal(err)
			}
			if body := scrape("10"); !strings.Contains(body, "\naimdb_check_status "+step[1]) {
				t.Errorf("the value %s gives %s", step[0], body)
			}
			time.Sleep(15 * time.Second)
		}
	})
}

func TestAScrapeIsAnsweredInTimeWhateverAMemberDoes(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		hung := aimxtest.Steady(t, "info")
		scrape := scraper(t, "--fleet", rig.FleetFile(t, aimxtest.Steady(t, "info").Endpoint(), hung.Endpoint()), "--timeout", "1m")
		scrape("10")
		t.Cleanup(hung.Pause())
		for header, timeout := range map[string]time.Duration{"2": 2 * time.Second, "": 10 * time.Second, "NaN": 10 * time.Second} {
			time.Sleep(15 * time.Second)
			start := time.Now()
			body := scrape(header)
			isRight := strings.Contains(body, `aimdb_status{instance_name="gw1"} 0`) && !strings.Contains(body, `aimdb_status{instance_name="gw2"} 0`)
			if took := time.Since(start); took >= timeout || !isRight {
				t.Errorf("with the timeout %q it took %s to give %s", header, took, body)
			}
		}
	})
}

// listingCounter is a connection that counts the requests for a list of records.
type listingCounter struct {
	net.Conn
	count *atomic.Int32
}

func (c listingCounter) Write(data []byte) (int, error) {
	c.count.Add(int32(bytes.Count(data, []byte(`"record.list"`))))
	return c.Conn.Write(data)
}

func TestManyScrapersCostOneListing(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		var listings atomic.Int32
		dial := func(ctx context.Context, to aimx.Endpoint) (net.Conn, error) {
			conn, err := rig.Dialer(t)(ctx, to)
			if err != nil {
				return nil, err
			}
			return listingCounter{conn, &listings}, nil
		}
		demo := aimxtest.Sim(t, sim.Config{})
		scrape := scraperThrough(t, dial, "--fleet", rig.FleetFile(t, demo.Endpoint(), filepath.Join(aimxtest.Dir(t), "gone.sock")))
		var scrapers sync.WaitGroup
		for range 20 {
			scrapers.Go(func() {
				body := scrape("10")
				for _, line := range []string{
					`aimdb_up{instance_name="gw1"} 1`,
					`aimdb_up{instance_name="gw2"} 0`,
					`aimdb_record_capacity{instance_name="gw1",record_key="work.jobs"} 8`,
					`aimdb_signal{instance_name="gw1",record_key="sensor.temp",signal="celsius",unit="°C"} 2`,
				} {
					if !strings.Contains(body, "\n"+line) {
						t.Errorf("no %s in %.600s", line, body)
					}
				}
			})
		}
		scrapers.Wait()
		// A finding on counters takes a second look.
		time.Sleep(scrapeSharedFor)
		if body := scrape("10"); !strings.Contains(body, `aimdb_findings{instance_name="gw1",severity="critical",kind="slow_consumer",record_key="work.jobs"} 1`) {
			t.Errorf("the second look gives %.600s", body)
		}
		if listings.Load() != 2 || demo.Stats().PeakSubscriptions > 0 {
			t.Errorf("two looks took %d listings: %+v", listings.Load(), demo.Stats())
		}
	})
}

func TestABrokenExpectationIsNoOutage(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		file := rig.WriteFile(t, "expect.toml", "[[expect]]\nrecord = 'settings'\n")
		scrape := scraper(t, "--connect", aimxtest.Steady(t, "info").Endpoint(), "--expect", file)
		if err := os.WriteFile(file, []byte("[[expect]]\nrecrd = 'settings'"), 0o600); err != nil {
			t.Fatal(err)
		}
		if body := scrape("10"); !strings.Contains(body, "\naimdb_check_status 3") || strings.Contains(body, "aimdb_up") {
			t.Errorf("got %s", body)
		}
	})
}
