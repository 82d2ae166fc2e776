package cli

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
)

// scraper returns a function that scrapes a server with those flags, as Prometheus would with that timeout.
func scraper(t *testing.T, args ...string) func(timeout string) string {
	s, err := parseSettings(append(args, "--discover-dir", t.TempDir()), func(string) string { return "" })
	if err != nil {
		t.Fatal(err)
	}
	catalog, err := process{dial: rig.Dialer(t)}.openCatalog(s)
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
		hung := steady(t, "info")
		scrape := scraper(t, "--fleet", fleetOf(t, steady(t, "info").Endpoint(), hung.Endpoint()), "--timeout", "1m")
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
