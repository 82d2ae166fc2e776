package budget

import (
	"crypto/rand"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

const (
	// MaxStored is the size of all stored results together, in bytes.
	MaxStored = 64 << 20
	// Lifetime is how long a result is stored.
	Lifetime = 30 * time.Minute

	handleLength = 16  // 80 bits
	entryCost    = 256 // so that many small results count too
)

// Stored is a result that was cut.
type Stored struct {
	Value string
	// Rows names the list in Value, as its op declared it.
	Rows string
	// path leads to the part that is paged: an index among the elements or members at each level.
	// It is nil until a cut has chosen one.
	path []int
}

// Page is a stored result from some row on.
type Page struct {
	Stored
	id     string
	offset int
}

type storeEntry struct {
	Stored
	id      string
	expires time.Time
}

// Store keeps results under handles that cannot be guessed. The oldest make room for new ones.
type Store struct {
	mu     sync.Mutex
	byID   map[string]*storeEntry
	oldest []*storeEntry
	size   int
	sweep  *time.Timer
}

// NewStore returns an empty store.
func NewStore() *Store { return &Store{byID: map[string]*storeEntry{}} }

func newID() string { return strings.ToLower(rand.Text()[:handleLength]) }

// Put stores a result and returns its handle, unless it is larger than the whole store.
func (s *Store) Put(result Stored) (handle string, ok bool) {
	handle = newID()
	return handle, s.put(handle, result)
}

func (s *Store) put(id string, result Stored) bool {
	if !storable(result.Value) {
		return false
	}
	// A substring would keep all of its source alive.
	result.Value = strings.Clone(result.Value)
	s.mu.Lock()
	defer s.mu.Unlock()
	e := &storeEntry{result, id, time.Now().Add(Lifetime)}
	s.byID[id], s.oldest = e, append(s.oldest, e)
	s.size += len(e.Value) + entryCost
	s.evict()
	return true
}

func storable(value string) bool { return len(value)+entryCost <= MaxStored }

// evict needs s.mu.
func (s *Store) evict() {
	for len(s.oldest) > 0 && (s.size > MaxStored || !time.Now().Before(s.oldest[0].expires)) {
		s.size -= len(s.oldest[0].Value) + entryCost
		delete(s.byID, s.oldest[0].id)
		s.oldest[0], s.oldest = nil, s.oldest[1:]
	}
	if len(s.oldest) > 0 && s.sweep == nil {
		s.sweep = time.AfterFunc(time.Until(s.oldest[0].expires), func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.sweep = nil
			s.evict()
		})
	}
}

// Recall returns the result from row offset on, in its original shape, and how many rows the
// handle has. The handle of a cut page counts from where that page began.
func (s *Store) Recall(handle string, offset int) (page Page, total int, ok bool) {
	id, base, paged := strings.Cut(handle, ".")
	start, err := strconv.Atoi(base)
	s.mu.Lock()
	e := s.byID[id]
	s.mu.Unlock()
	if e == nil || paged && (err != nil || start < 0) {
		return Page{}, 0, false
	}
	page = Page{Stored: e.Stored, id: id}
	if page.path == nil && start == 0 && offset == 0 {
		return page, 1, true
	}
	value := gjson.Parse(e.Value)
	if page.path == nil {
		page.path = rowsPath(value, e.Rows)
	}
	part := spineAt(value, page.path)
	total = max(0, part.len()-start)
	page.offset = part.len() - total + min(offset, total)
	page.Value = part.slice(page.offset, part.len())
	return page, total, true
}

func (p *Page) handle() string {
	if p.offset == 0 {
		return p.id
	}
	return p.id + "." + strconv.Itoa(p.offset)
}
