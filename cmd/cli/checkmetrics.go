package cli

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"time"

	"aimpipe/cmd/cli/internal/render"
	"aimpipe/internal/health/check"
	"aimpipe/ops"
)

const (
	// scrapeSharedFor is how long scrapers share one check, so that their number does not reach the instances.
	scrapeSharedFor = 5 * time.Second
	// defaultScrapeTimeout is Prometheus's own default. It also bounds a longer one.
	defaultScrapeTimeout = 10 * time.Second
)

// scrapeHandler serves /metrics of an MCP server by checking the instances, never twice at once.
type scrapeHandler struct {
	check func(timeout time.Duration) check.Verdict

	// latest holds the last answer, unless a scraper has taken it out and may be making a new one.
	latest chan scrape
}

type scrape struct {
	text  string
	ended time.Time
}

func (s *settings) newScrapeHandler(ctx context.Context, catalog *ops.Catalog) http.Handler {
	latest := make(chan scrape, 1)
	latest <- scrape{}
	return &scrapeHandler{latest: latest, check: func(timeout time.Duration) check.Verdict {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		request := check.Request{Mode: check.Scrape, Length: min(time.Second, timeout/2), Workspace: s.workspaceDir()}
		return s.checkInstances(ctx, catalog, check.Plan{Request: request})
	}}
}

func (h *scrapeHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	timeout := defaultScrapeTimeout
	if seconds, err := strconv.ParseFloat(r.Header.Get("X-Prometheus-Scrape-Timeout-Seconds"), 64); err == nil && seconds > 0 {
		timeout = time.Duration(min(seconds, timeout.Seconds()) * float64(time.Second))
	}
	answerScrape(w, h.metrics(timeout))
}

func (h *scrapeHandler) metrics(timeout time.Duration) string {
	current := <-h.latest
	defer func() { h.latest <- current }()
	if time.Since(current.ended) >= scrapeSharedFor {
		// A member that has not answered by then is unknown. The rest of the time is for the answer's way back.
		current.text = render.MetricsOf(h.check(timeout * 3 / 4)).String()
		current.ended = time.Now()
	}
	return current.text
}

func answerScrape(w http.ResponseWriter, metrics string) {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = io.WriteString(w, metrics) // A scraper that has gone needs no answer.
}
