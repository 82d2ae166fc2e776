package main

import (
	"io"
	"net/http"
	"os"
	"testing"

	"aimpipe/aimx/aimxtest"
	"aimpipe/internal/rig"
)

const httpToken = "s3cret"

func serveFleet(t *testing.T, endpoints ...string) string {
	c := command(t, "--fleet", rig.FleetFile(t, endpoints...))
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

func TestMetricsAreBehindTheToken(t *testing.T) {
	t.Parallel()
	url := serveFleet(t, aimxtest.Steady(t, "info").Endpoint()) + "/metrics"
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
