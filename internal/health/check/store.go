package check

import (
	"maps"
	"slices"
	"sync"
	"time"

	"aimpipe/internal/health"
	"aimpipe/internal/jsonstate"
	"aimpipe/internal/memory"
	"aimpipe/internal/timespec"
)

const (
	// forgetAfter is how long the file keeps an instance that has not been seen.
	forgetAfter  = 30 * 24 * time.Hour
	maxInstances = 4096
	// recordCost is about what a record's state, or its entry in a listing, takes in memory.
	recordCost = 400
)

// stateFile is the stored format. Its instances go by their endpoints.
type stateFile struct {
	jsonstate.Header
	Instances map[string]rememberedInstance `json:"instances"`
}

// rememberedInstance is what is known of one instance.
type rememberedInstance struct {
	health.State
	// PastJudgedTo is the time up to which its recording has been judged.
	PastJudgedTo time.Time `json:"past_judged_to,omitzero"`
	// listing is kept for the next quick observation to compare with, and is not saved.
	listing health.Listing
}

func (e rememberedInstance) size() int {
	size := (len(e.Records) + len(e.listing.Records)) * recordCost
	for _, r := range e.listing.Records {
		size += len(r.Metadata)
	}
	return size
}

func (e rememberedInstance) lastChanged() time.Time {
	return timespec.Later(e.Seen, e.PastJudgedTo)
}

// Store keeps what observations have shown, between calls and, in a file, between runs. It is safe for concurrent use.
type Store struct {
	// file has no path if the store is only in memory.
	file jsonstate.File[stateFile]

	mu        sync.Mutex
	instances map[string]rememberedInstance
	account   memory.Account
}

// OpenStore reads the state file at path, which need not exist yet. With no path the store is only in memory.
func OpenStore(path string) (*Store, error) {
	file := jsonstate.File[stateFile]{Path: path, Command: "check", IfDeleted: "the next check only starts afresh"}
	s := &Store{file: file, instances: map[string]rememberedInstance{}}
	if path == "" {
		return s, nil
	}
	stored, err := file.Read()
	if err != nil {
		return nil, err
	}
	for place, known := range stored.Instances {
		s.update(place, func(e *rememberedInstance) { *e = known })
	}
	return s, nil
}

// get returns a copy of what is known of an instance, which may be nothing.
func (s *Store) get(place string) rememberedInstance {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.instances[place]
	known.State = known.Clone()
	return known
}

// update changes what is known of an instance. What does not fit in memory is forgotten, and then shows as unchecked.
func (s *Store) update(place string, change func(*rememberedInstance)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.instances[place]
	s.forget(place)
	change(&known)
	if len(s.instances) >= maxInstances {
		s.forget(slices.MinFunc(slices.Collect(maps.Keys(s.instances)), func(a, b string) int {
			return s.instances[a].lastChanged().Compare(s.instances[b].lastChanged())
		}))
	}
	if s.account.Reserve(known.size()) == nil {
		s.instances[place] = known
	}
}

func (s *Store) forget(place string) {
	s.account.Release(s.instances[place].size())
	delete(s.instances, place)
}

// placesInFile returns the endpoints that are known, if they are kept between runs.
func (s *Store) placesInFile() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file.Path == "" {
		return nil
	}
	return slices.Sorted(maps.Keys(s.instances))
}

// Close gives back the store's memory.
func (s *Store) Close() { s.account.ReleaseAll() }

// Save replaces the file whole, if there is one. It keeps what other runs have written meanwhile.
func (s *Store) Save() error {
	if s.file.Path == "" {
		return nil
	}
	s.mu.Lock()
	all := maps.Clone(s.instances)
	s.mu.Unlock()
	return s.file.Update(func(stored stateFile) stateFile {
		for place, theirs := range stored.Instances {
			// An entry from the future was written before the clock was set back.
			if changed := theirs.lastChanged(); changed.After(all[place].lastChanged()) && !changed.After(time.Now()) {
				all[place] = theirs
			}
		}
		maps.DeleteFunc(all, func(_ string, e rememberedInstance) bool { return time.Since(e.lastChanged()) > forgetAfter })
		return stateFile{s.file.Header(), all}
	})
}
