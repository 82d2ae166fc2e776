package check

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/health"
	"aimpipe/internal/memory"
	"aimpipe/internal/safefile"
	"aimpipe/internal/timespec"
)

const (
	stateFormat  = "aimpipe check state"
	stateVersion = 1
	// forgetAfter is how long the file keeps an instance that has not been seen.
	forgetAfter  = 30 * 24 * time.Hour
	maxInstances = 4096
	maxFileMiB   = 64
	// recordCost is about what a record's state, or its entry in a listing, takes in memory.
	recordCost = 400
)

// stateFile is the stored format. Its instances go by their endpoints.
type stateFile struct {
	Format    string                        `json:"format"`
	Version   int                           `json:"version"`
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
	path string

	mu        sync.Mutex
	instances map[string]rememberedInstance
	account   memory.Account
}

// OpenStore reads the state file at path, which need not exist yet. With no path the store is only in memory.
func OpenStore(path string) (*Store, error) {
	s := &Store{path: path, instances: map[string]rememberedInstance{}}
	if path == "" {
		return s, nil
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fault.Invalid("the state file %s is not a plain file", path).WithHint("give --state the path of a file")
	}
	file, err := safefile.ReadFile(path, maxFileMiB)
	if err != nil {
		return nil, s.cannotKeep(err)
	}
	stored, err := s.decode(file.Text)
	for place, known := range stored {
		s.update(place, func(e *rememberedInstance) { *e = known })
	}
	return s, err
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
	if s.path == "" {
		return nil
	}
	return slices.Sorted(maps.Keys(s.instances))
}

// Close gives back the store's memory.
func (s *Store) Close() { s.account.ReleaseAll() }

// Save replaces the file whole, if there is one. It keeps what other runs have written meanwhile.
func (s *Store) Save() error {
	if s.path == "" {
		return nil
	}
	s.mu.Lock()
	all := maps.Clone(s.instances)
	s.mu.Unlock()
	// The context is not the caller's, since the state must be saved after a signal too.
	err := safefile.Update(context.Background(), s.path, maxFileMiB, func(old safefile.File) (string, error) {
		stored, err := s.decode(old.Text)
		if err != nil {
			return "", err
		}
		for place, theirs := range stored {
			// An entry from the future was written before the clock was set back.
			if changed := theirs.lastChanged(); changed.After(all[place].lastChanged()) && !changed.After(time.Now()) {
				all[place] = theirs
			}
		}
		maps.DeleteFunc(all, func(_ string, e rememberedInstance) bool { return time.Since(e.lastChanged()) > forgetAfter })
		text, err := json.Marshal(stateFile{stateFormat, stateVersion, all})
		return string(text) + "\n", err
	})
	if err != nil {
		return s.cannotKeep(err)
	}
	return nil
}

// decode refuses any file that is not ours, since Save would destroy it.
func (s *Store) decode(text string) (map[string]rememberedInstance, error) {
	const hint = "give --state a path of its own; deleting the file only makes the next check start afresh"
	var stored stateFile
	err := json.NewDecoder(strings.NewReader(text)).Decode(&stored)
	switch {
	case errors.Is(err, io.EOF):
		return nil, nil // the file is missing, or empty as mktemp leaves it
	case stored.Format == stateFormat && stored.Version != stateVersion:
		return nil, fault.Invalid("the state file %s has version %d, and this aimpipe reads version %d", s.path, stored.Version, stateVersion).WithHint(hint)
	case err != nil || stored.Format != stateFormat:
		return nil, fault.Invalid("%s is damaged, or is no state file of aimpipe", s.path).WithHint(hint)
	}
	return stored.Instances, nil
}

func (s *Store) cannotKeep(err error) error {
	return fault.Invalid("the state file %s cannot be kept: %v", s.path, err).WithHint("give --state a path in a folder that you can write to")
}
