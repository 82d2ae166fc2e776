package track

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
)

const (
	format  = "aimpipe check state"
	version = 1
	// forgetAfter is how long the file keeps an instance that nobody looks at.
	forgetAfter = 30 * 24 * time.Hour
	// mostInstances are remembered at once, and maxSize is that of a file.
	mostInstances = 4096
	maxSize       = 64 << 20
	// recordCost is about what a feed or a listed record takes in memory.
	recordCost = 400
)

// Instance is what the looks at one instance have shown.
type Instance struct {
	Seen time.Time `json:"seen"`
	// Counted is whether it had counters.
	Counted bool             `json:"counted,omitempty"`
	Feeds   map[string]*Feed `json:"records"`
	// Listing is kept for the next look to compare with, and is not saved.
	Listing Listing `json:"-"`
}

// Listing is one list of the records, which the instance made between Asked and Got.
type Listing struct {
	Records    []aimx.Record
	Asked, Got time.Time
}

func (i Instance) size() int {
	size := (len(i.Feeds) + len(i.Listing.Records)) * recordCost
	for _, r := range i.Listing.Records {
		size += len(r.Metadata)
	}
	return size
}

type file struct {
	Format    string              `json:"format"`
	Version   int                 `json:"version"`
	Instances map[string]Instance `json:"instances"`
}

// Store holds instances by their endpoints. It is safe for concurrent use.
type Store struct {
	path string

	mu        sync.Mutex
	instances map[string]Instance
	account   memory.Account
}

// Open reads the state file at path, which need not exist yet. With no path the store is only in memory.
func Open(path string) (*Store, error) {
	s := &Store{path: path, instances: map[string]Instance{}}
	if path == "" {
		return s, nil
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		s.path = target
	}
	if _, err := os.Stat(filepath.Dir(s.path)); err != nil {
		return nil, s.trouble(err)
	}
	stored, err := s.read()
	for endpoint, instance := range stored {
		s.Put(endpoint, instance)
	}
	return s, err
}

// Get returns a copy of what is known of an instance, which may be nothing.
func (s *Store) Get(endpoint string) Instance {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.instances[endpoint]
	feeds := make(map[string]*Feed, len(known.Feeds))
	for key, feed := range known.Feeds {
		feeds[key] = feed.clone()
	}
	known.Feeds = feeds
	return known
}

// Put replaces what is known of an instance, which the caller must not change afterwards. What
// does not fit in memory is forgotten, and then shows as unchecked.
func (s *Store) Put(endpoint string, instance Instance) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forget(endpoint)
	if len(s.instances) >= mostInstances {
		s.forget(slices.MinFunc(slices.Collect(maps.Keys(s.instances)), func(a, b string) int {
			return s.instances[a].Seen.Compare(s.instances[b].Seen)
		}))
	}
	if s.account.Reserve(instance.size()) == nil {
		s.instances[endpoint] = instance
	}
}

func (s *Store) forget(endpoint string) {
	s.account.Release(s.instances[endpoint].size())
	delete(s.instances, endpoint)
}

// Close gives back the store's memory.
func (s *Store) Close() { s.account.ReleaseAll() }

// Save replaces the file whole, if there is one. It keeps what other runs have written meanwhile.
func (s *Store) Save() error {
	if s.path == "" {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	unlock, err := s.lock()
	if err != nil {
		return s.trouble(err)
	}
	defer unlock()
	stored, err := s.read()
	if err != nil {
		return err
	}
	all := maps.Clone(s.instances)
	for endpoint, theirs := range stored {
		if theirs.Seen.After(all[endpoint].Seen) && theirs.Seen.Before(time.Now()) {
			all[endpoint] = theirs
		}
	}
	maps.DeleteFunc(all, func(_ string, i Instance) bool { return time.Since(i.Seen) > forgetAfter })
	text, err := json.Marshal(file{format, version, all})
	if err == nil {
		err = replace(s.path, append(text, '\n'))
	}
	if err != nil {
		return s.trouble(err)
	}
	return nil
}

// lock keeps runs that end together, as cron's do, from replacing each other's file.
func (s *Store) lock() (unlock func(), err error) {
	const longestWait = 10 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), longestWait)
	defer cancel()
	lock := flock.New(s.path+".lock", flock.SetPermissions(0o644))
	_, err = lock.TryLockContext(ctx, 10*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("another run has held %s for %s", lock.Path(), longestWait)
	}
	return func() { _ = lock.Unlock() }, err // the process's end unlocks too
}

func replace(path string, text []byte) error {
	temporary, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temporary.Name()) }() // it is gone if all went well
	_, err = temporary.Write(text)
	if err := errors.Join(err, temporary.Sync(), temporary.Close()); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), path)
}

// read refuses any file that is not ours, since Save would destroy it.
func (s *Store) read() (map[string]Instance, error) {
	const elsewhere = "give --state a path of its own; deleting the file only makes the next check start afresh"
	info, err := os.Stat(s.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, s.trouble(err)
	case !info.Mode().IsRegular():
		return nil, fault.Invalid("the state file %s is not a plain file", s.path).WithHint("give --state the path of a file")
	case info.Size() > maxSize:
		return nil, fault.New(fault.CodeLimit, "the state file %s is over the limit of %d MiB", s.path, maxSize>>20).WithHint(elsewhere)
	}
	text, err := os.ReadFile(s.path)
	if err != nil {
		return nil, s.trouble(err)
	}
	var stored file
	err = json.NewDecoder(bytes.NewReader(text)).Decode(&stored)
	switch {
	case errors.Is(err, io.EOF):
		return nil, nil // as mktemp leaves it
	case stored.Format == format && stored.Version != version:
		return nil, fault.Invalid("the state file %s has version %d, and this aimpipe reads version %d", s.path, stored.Version, version).WithHint(elsewhere)
	case err != nil || stored.Format != format:
		return nil, fault.Invalid("%s is damaged, or is no state file of aimpipe", s.path).WithHint(elsewhere)
	}
	for _, instance := range stored.Instances {
		maps.DeleteFunc(instance.Feeds, func(_ string, feed *Feed) bool { return feed == nil })
	}
	return stored.Instances, nil
}

func (s *Store) trouble(err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return fault.Invalid("the state file %s cannot be kept: %v", s.path, err).WithHint("give --state a path in a folder that you can write to")
}
