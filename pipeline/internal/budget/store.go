package budget

import (
	"crypto/rand"
	"strconv"
	"strings"

	"aimpipe/internal/memory"
)

const handleLength = 16 // 80 bits

// Stored is a result that was cut.
type Stored struct {
	// Value must not be a small part of a large string, all of which it would keep alive.
	Value string
	// Rows names the list in Value, as its op declared it.
	Rows string
	// Partial is set if the result was incomplete before it was cut.
	Partial bool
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

// Store keeps results under handles that cannot be guessed. The zero value is empty.
type Store struct{ cache memory.Cache[Stored] }

func newID() string { return strings.ToLower(rand.Text()[:handleLength]) }

// Put stores a result and returns its handle, or "" if there is no room for it.
func (s *Store) Put(result Stored) (handle string) {
	handle = newID()
	if !s.put(handle, result) {
		return ""
	}
	return handle
}

func (s *Store) put(id string, result Stored) bool { return s.cache.Put(id, result, len(result.Value)) }

// Recall returns the result from row offset on, in its original shape, and how many rows the
// handle has. The handle of a cut page counts from where that page began.
func (s *Store) Recall(handle string, offset int) (page Page, total int, ok bool) {
	id, base, paged := strings.Cut(handle, ".")
	start, err := strconv.Atoi(base)
	stored, found := s.cache.Get(id)
	if !found || paged && (err != nil || start < 0) {
		return Page{}, 0, false
	}
	page = Page{Stored: stored, id: id}
	if page.path == nil && start == 0 && offset == 0 {
		return page, 1, true
	}
	if page.path == nil {
		page.path = []int{}
		if i, _, ok := wholeAsPart(page.Value).member(page.Rows); ok {
			page.path = []int{i}
		}
	}
	part := partAt(page.Value, page.path)
	all := part.len()
	total = max(0, all-start)
	page.offset = all - total + min(offset, total)
	page.Value = part.from(page.offset)
	return page, total, true
}

func (p *Page) handle() string {
	if p.offset == 0 {
		return p.id
	}
	return p.id + "." + strconv.Itoa(p.offset)
}
