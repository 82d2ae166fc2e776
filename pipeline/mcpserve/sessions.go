package mcpserve

import (
	"crypto/rand"
	"sync"
)

// maxSessions is how many HTTP sessions there are at most. Past it a client is served without one.
const maxSessions = 2048

// sessions issues the ids of HTTP sessions, and accepts no others. mcp-go ends the idle ones.
// A request with no id is served too, as a client that cannot be told from others.
type sessions struct {
	mu   sync.Mutex
	open map[string]bool
}

func (s *sessions) Generate() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.open) >= maxSessions {
		return ""
	}
	id := rand.Text()
	s.open[id] = true
	return id
}

func (s *sessions) Validate(id string) (terminated bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return id != "" && !s.open[id], nil
}

func (s *sessions) Terminate(id string) (notAllowed bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, id)
	return false, nil
}
