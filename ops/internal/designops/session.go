package designops

import (
	"slices"
	"strings"
	"sync"
	"time"

	"aimpipe/design"
	"aimpipe/pipeline"
)

// session counts what this process has resolved. Nothing depends on it: it is there for clients of aimdb-mcp.
type session struct {
	mu       sync.Mutex
	started  time.Time
	resolved int
}

func (s *session) resolve() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.resolved++
}

func (s *session) reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.started, s.resolved = time.Time{}, 0
}

type sessionResult struct {
	ID            string    `json:"id"`
	Phase         string    `json:"phase" enum:"gathering,proposing"`
	CreatedAt     time.Time `json:"created_at"`
	ResolvedCount int       `json:"resolved_count"`
	Gathering     struct{}  `json:"gathering"`
	Pending       *pending  `json:"pending_proposal" doc:"The newest."`
	PendingIDs    []string  `json:"pending_ids"`
}

type pending struct {
	ID          string `json:"id"`
	ChangeType  string `json:"change_type"`
	Description string `json:"description"`
	CreatedAt   string `json:"created_at"`
	Change      struct {
		Kind    string          `json:"kind"`
		Changes []design.Change `json:"changes"`
	} `json:"change"`
}

func (s *session) describe(c *pipeline.Call, w workspace) sessionResult {
	s.mu.Lock()
	if s.started.IsZero() {
		s.started = time.Now().UTC()
	}
	id := "session-" + strings.Replace(s.started.Format("20060102150405.000"), ".", "", 1)
	result := sessionResult{ID: id, Phase: "gathering", CreatedAt: s.started, ResolvedCount: s.resolved}
	s.mu.Unlock()

	var newest design.Pending
	var err error
	result.PendingIDs, err = w.PendingIDs()
	if len(result.PendingIDs) > 0 {
		newest, err = w.Pending(result.PendingIDs[len(result.PendingIDs)-1])
	}
	if err != nil {
		c.Note("%v", err)
	} else if newest.ID != "" {
		var reasons []string
		for _, change := range newest.Changes {
			if change.Reason != "" {
				reasons = append(reasons, change.Reason)
			}
		}
		p := &pending{ID: newest.ID, ChangeType: newest.ChangeType, Description: strings.Join(slices.Compact(reasons), "; "), CreatedAt: newest.CreatedAt}
		p.Change.Kind, p.Change.Changes = newest.ChangeType, newest.Changes
		result.Phase, result.Pending = "proposing", p
	}
	return result
}
