package cli

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"sync"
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

	mu     sync.Mutex
	latest *scrape
}

// scrape is one check. Its other fields are set before done is closed.
type scrape struct {
	done  chan struct{}
	text  string
	ended time.Time
}

func (s *settings) newScrapeHandler(ctx context.Context, catalog *ops.Catalog) http.Handler {
	return &scrapeHandler{check: func(timeout time.Duration) check.Verdict {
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
	// A member that has not answered by then is unknown. The rest of the time is for the answer's way back.
	current := h.current(timeout * 3 / 4)
	select {
	case <-current.done:
		answerScrape(w, current.text)
	case <-r.Context().Done():
	}
}

func answerScrape(w http.ResponseWriter, metrics string) {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = io.WriteString(w, metrics) // A scraper that has gone needs no answer.
}

// current returns the check that is running or has just ended, or else starts one.
func (h *scrapeHandler) current(timeout time.Duration) *scrape {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.latest != nil && !h.latest.isStale() {
		return h.latest
	}
	next := &scrape{done: make(chan struct{})}
	h.latest = next
	go func() {
		defer close(next.done)
		next.text = render.MetricsOf(h.check(timeout)).String()
		next.ended = time.Now()
	}()
	return next
}

func (s *scrape) isStale() bool {
	select {
	case <-s.done:
		return time.Since(s.ended) >= scrapeSharedFor
	default:
		return false
	}
}
