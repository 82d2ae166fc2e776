package recording

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"aimpipe/internal/fault"
)

const (
	lockName = ".aimpipe.lock"
	// idName holds the id that marks the files written in the folder.
	idName = ".aimpipe.id"
	// LeastKeep is the smallest limit on a folder, for each instance in it.
	LeastKeep = 256 << 10
)

// ErrBusy is the cause when another process records into the folder.
var ErrBusy = errors.New("another aimpipe records into the folder")

// Folder is where the files of an instance or a fleet are written. It keeps them within a size
// together, and removes no file but those that were written in it and still have their names.
type Folder struct {
	dir  string
	keep int64
	lock *flock.Flock
	id   string

	mu      sync.Mutex
	writers int
	files   map[string]*kept // by path
	total   int64
	// packs is the files to pack. One at a time is, so that the copies take little room.
	packs   []string
	packing bool
	packer  sync.WaitGroup
}

type kept struct {
	size int64
	busy bool // being written or packed
}

// Lock makes the folder if need be, and takes it for this process. The caller must close it.
func Lock(dir string, keep int64) (*Folder, error) {
	f := &Folder{dir: dir, keep: keep, lock: flock.New(filepath.Join(dir, lockName)), files: map[string]*kept{}}
	err := f.take()
	if errors.Is(err, ErrBusy) {
		return nil, fault.New(fault.CodeConflict, "another aimpipe records into %s", dir).WithHint("stop it, or choose another folder").Because(ErrBusy)
	}
	if err != nil {
		return nil, fault.Invalid("cannot record into %s: %v", dir, osCause(err)).WithHint("choose a folder that this user may write to").Because(err)
	}
	return f, nil
}

// take locks the folder, unless it is locked already, and needs f.mu once there are writers. The
// lock is lost when a person clears the folder, and another process may have recorded there since.
func (f *Folder) take() error {
	if f.holdsLock() {
		return nil
	}
	_ = f.lock.Unlock() // it keeps nobody out any more
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return err
	}
	if locked, err := f.lock.TryLock(); !locked {
		return cmp.Or(err, ErrBusy)
	}
	id, _ := os.ReadFile(filepath.Join(f.dir, idName)) // without one, no file here is ours
	if len(id) > 0 && string(id) != f.id {
		f.id = string(id)
		f.adopt("")
	}
	f.id = cmp.Or(f.id, rand.Text())
	return nil
}

func (f *Folder) holdsLock() bool {
	if !f.lock.Locked() {
		return false
	}
	held, heldErr := f.lock.Stat()
	named, namedErr := os.Stat(f.lock.Path())
	return heldErr == nil && namedErr == nil && os.SameFile(held, named)
}

// Close waits for the files that are being packed, and gives the folder up.
func (f *Folder) Close() {
	f.packer.Wait()
	_ = f.lock.Unlock() // the process's end would do it too
}

// Size returns the bytes in the folder's own files.
func (f *Folder) Size() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.total
}

// prepare makes a member's folder, and returns the id for a file in it. It runs for each new file,
// since a full disk refuses it and a person may clear the folder.
func (f *Folder) prepare(dir string) (id string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.take(); err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	path := filepath.Join(f.dir, idName)
	if stored, _ := os.ReadFile(path); string(stored) == f.id {
		return f.id, nil
	}
	handle, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return "", err
	}
	_, err = handle.WriteString(f.id)
	return f.id, cmp.Or(err, handle.Sync(), handle.Close())
}

// adopt counts the files that earlier runs wrote for a member, or with no name all of them. It needs f.mu.
func (f *Folder) adopt(member string) {
	dir := filepath.Join(f.dir, member)
	entries, _ := os.ReadDir(dir) // what cannot be listed is left alone
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if entry.IsDir() && member == "" {
			f.adopt(entry.Name())
		}
		stem, unfinished := strings.CutSuffix(entry.Name(), packing)
		name, named := parseName(strings.TrimSuffix(stem, extension) + extension)
		info, err := entry.Info()
		if !named || err != nil || !info.Mode().IsRegular() {
			continue
		}
		switch {
		case name.open && info.Size() == 0: // a crash came before its first write
			f.unlink(path)
		case !f.wrote(path, member, name):
		case unfinished:
			f.unlink(path)
		case strings.HasSuffix(path, extension) && f.files[path] == nil:
			f.files[path] = &kept{size: info.Size()}
			f.total += info.Size()
		}
	}
}

// wrote reports whether a file's own metadata has this folder's id, the member whose folder it lies in, and its name.
func (f *Folder) wrote(path, member string, name fileName) bool {
	about := readAbout(path)
	return about[aboutFolder] == f.id && about[aboutMember] == member && about[aboutStart] == name.start
}

// grow makes room for bytes that are about to be added to a file.
func (f *Folder) grow(path string, size int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.files[path] == nil {
		f.files[path] = &kept{busy: true}
	}
	f.files[path].size += size
	f.total += size
	if f.total <= f.keep {
		return
	}
	oldest := slices.SortedFunc(maps.Keys(f.files), func(a, b string) int { return cmp.Compare(filepath.Base(a), filepath.Base(b)) })
	for _, path := range oldest {
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) && !f.files[path].busy {
			f.forget(path)
		}
	}
	for _, path := range oldest {
		if file := f.files[path]; f.total > f.keep && file != nil && !file.busy {
			f.unlink(path)
		}
	}
}

func (f *Folder) remove(path string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unlink(path)
}

// unlink needs f.mu. A file that stays, as on Windows while it is read, is still counted.
func (f *Folder) unlink(path string) {
	if err := os.Remove(path); err == nil || errors.Is(err, fs.ErrNotExist) {
		f.forget(path)
	} else if file := f.files[path]; file != nil {
		file.busy = false
	}
}

// forget needs f.mu.
func (f *Folder) forget(path string) {
	if file := f.files[path]; file != nil {
		f.total -= file.size
		delete(f.files, path)
	}
}

func (f *Folder) renamed(from, to string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.forget(to) // a crash may have left both the open file and its packed copy
	f.files[to] = &kept{size: f.files[from].size}
	delete(f.files, from)
}

// release ends the writing of a file.
func (f *Folder) release(path string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if file := f.files[path]; file != nil {
		file.busy = false
	}
}

// packAll starts to pack every open file that is not being written, also those that a crash or a full disk left.
func (f *Folder) packAll() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for path, file := range f.files {
		if name, _ := parseName(filepath.Base(path)); name.open && !file.busy && !slices.Contains(f.packs, path) {
			f.packs = append(f.packs, path)
		}
	}
	if !f.packing {
		f.packing = true
		f.packer.Go(f.packQueued)
	}
}

func (f *Folder) packQueued() {
	for path := f.nextPack(); path != ""; path = f.nextPack() {
		if err := f.pack(path); err != nil {
			slog.Info("a file of the recording stays open, and can be read as it is", "file", path, "cause", err)
			f.release(path)
		}
	}
}

func (f *Folder) nextPack() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	for len(f.packs) > 0 {
		path := f.packs[0]
		f.packs = f.packs[1:]
		if file := f.files[path]; file != nil {
			file.busy = true
			return path
		}
	}
	f.packing = false
	return ""
}

// fileLimit is the size at which a file is closed. Removing one then takes a small part of the whole.
func (f *Folder) fileLimit() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.keep / 8 / int64(f.writers)
}
