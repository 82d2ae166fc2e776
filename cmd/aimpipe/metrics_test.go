package main

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
)

const httpToken = "s3cret"

func serveFleet(t *testing.T, endpoints ...string) string {
	c := command(t, "--fleet", fleetOf(t, endpoints...))
	c.Env = append(os.Environ(), "AIMPIPE_HTTP_TOKEN="+httpToken)
	return serveHTTP(t, c)
}

// get sends a request with headers given as name, value. The status is 0 if it failed.
func get(t *testing.T, url string, headers ...string) (status int, body string) {
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil) // the tests' own URLs
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // a cut body fails the comparison
	return response.StatusCode, string(text)
}

// listingCounter counts the requests for a list of records that pass through it.
type listingCounter struct{ atomic.Int32 }

func (c *listingCounter) Write(p []byte) (int, error) {
	c.Add(int32(bytes.Count(p, []byte(`"record.list"`))))
	return len(p), nil
}

// before returns an endpoint that leads to the instance.
func (c *listingCounter) before(t *testing.T, instance *sim.Instance) string {
	path := filepath.Join(aimxtest.Dir(t), "relay.sock")
	listener, err := net.Listen("unix", path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("unix", strings.TrimPrefix(instance.Endpoint(), "unix://"))
			if err != nil {
				return
			}
			go func() { _, _ = io.Copy(near, far); _ = near.Close() }()
			go func() { _, _ = io.Copy(far, io.TeeReader(near, c)); _ = far.Close() }()
		}
	}()
	return path
}

func TestManyScrapersCostOneListing(t *testing.T) {
	t.Parallel()
	var listings listingCounter
	demo := aimxtest.Sim(t, sim.Config{})
	url := serveFleet(t, listings.before(t, demo), filepath.Join(aimxtest.Dir(t), "gone.sock")) + "/metrics"
	scrape := func() string {
		_, body := get(t, url, "Authorization", "Bearer "+httpToken)
		return body
	}
	start := time.Now()
	var scrapers sync.WaitGroup
	for range 20 {
		scrapers.Go(func() {
			body := scrape()
			for _, line := range []string{`aimdb_up{instance_name="gw1"} 1`, `aimdb_up{instance_name="gw2"} 0`,
				`aimdb_record_capacity{instance_name="gw1",record_key="work.jobs"} 8`, `aimdb_signal{instance_name="gw1",record_key="sensor.temp",signal="celsius",unit="°C"} 2`} {
				if !strings.Contains(body, "\n"+line) {
					t.Errorf("no %s in %.600s", line, body)
				}
			}
		})
	}
	scrapers.Wait()
	eventually(t, "a finding, which takes a second look", func() bool {
		time.Sleep(200 * time.Millisecond)
		return strings.Contains(scrape(), `aimdb_findings{instance_name="gw1",severity="critical",kind="slow_consumer",record_key="work.jobs"} 1`)
	})
	if looks := 1 + int32(time.Since(start)/(5*time.Second)); listings.Load() > looks || listings.Load() == 0 || demo.Stats().PeakSubscriptions > 0 {
		t.Errorf("%d looks at most took %d listings: %+v", looks, listings.Load(), demo.Stats())
	}
}

func TestABrokenExpectationIsNoOutage(t *testing.T) {
	t.Parallel()
	file := writeFile(t, "expect.toml", "[[expect]]\nrecord = 'settings'\n")
	url := serveHTTP(t, command(t, "--connect", steady(t, "info").Endpoint(), "--expect", file))
	if err := os.WriteFile(file, []byte("[[expect]]\nrecrd = 'settings'"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, body := get(t, url+"/metrics"); !strings.Contains(body, "\naimdb_check_status 3") || strings.Contains(body, "aimdb_up") {
		t.Errorf("got %s", body)
	}
}

func TestMetricsAreBehindTheToken(t *testing.T) {
	t.Parallel()
	url := serveFleet(t, steady(t, "info").Endpoint()) + "/metrics"
	public := serveHTTP(t, command(t, "--demo", "--public")) + "/metrics"
	for _, c := range []struct {
		url, token, host string
		status           int
	}{
		{url, httpToken, "localhost", http.StatusOK},
		{url, "wrong", "", http.StatusUnauthorized},
		{url, httpToken, "rebound.example", http.StatusForbidden},
		{public, "", "", http.StatusNotFound},
	} {
		if status, body := get(t, c.url, "Authorization", "Bearer "+c.token, "Host", c.host); status != c.status {
			t.Errorf("%+v gives %d %s", c, status, body)
		}
	}
}
