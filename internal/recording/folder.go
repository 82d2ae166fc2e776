package recording

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/gofrs/flock"
	"github.com/klauspost/compress/zstd"

	"aimpipe/internal/fault"
)

const (
	lockName = ".aimpipe.lock"
	// idName holds the id that marks the files written in the folder.
	idName = ".aimpipe.id"
	// keepName holds the limit that the folder was last given, in bytes.
	keepName = ".aimpipe.keep"
)

// ErrBusy is the cause when another process records into the folder.
var ErrBusy = errors.New("another aimpipe records into the folder")

// Folder is where the files of an instance or a fleet are written. It keeps them within a size
// together, and removes no file but those that were written in it and still have their names.
type Folder struct {
	dir, host string
	lock      *flock.Flock
	encoder   *zstd.Encoder
	diskSpace func(dir string) (free, size int64, err error)

	mu      sync.Mutex
	id      string
	writers int
	files   map[string]*ownFile // by path
	// total is the size of the files, and largest the most that it has been in this run.
	total, largest int64
	// keep is the limit on total, and roomOnDisk the one that the disk set when it was last asked.
	keep, roomOnDisk int64

	// packing lets one file be packed at a time, so that the copies take little room.
	packing sync.Mutex
	packer  sync.WaitGroup
}

// ownFile is a file that was written in the folder.
type ownFile struct {
	size int64
	busy bool // being written or packed
}

// Lock makes the folder if need be, and takes it for this process. The folder remembers keep, its
// limit in bytes, for the runs that give 0. The caller must close the folder.
func Lock(dir string, keep int64) (*Folder, error) {
	f := &Folder{dir: dir, keep: keep, roomOnDisk: math.MaxInt64, diskSpace: diskSpace, lock: flock.New(filepath.Join(dir, lockName)), files: map[string]*ownFile{}}
	err := f.take()
	if errors.Is(err, ErrBusy) {
		return nil, fault.New(fault.CodeConflict, "another aimpipe records into %s", dir).WithHint("stop it, or choose another folder").Because(ErrBusy)
	}
	if err != nil {
		return nil, fault.Invalid("cannot record into %s: %v", dir, osCause(err)).WithHint("choose a folder that this user may write to").Because(err)
	}
	f.chooseLimit()
	f.host, _ = os.Hostname()                                                                                                      // Without it, the files only tell less of where they are from.
	f.encoder, _ = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(blockSize), zstd.WithEncoderCRC(false)) // The options are valid.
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
	if err := f.remember(keepName, strconv.FormatInt(f.keep, 10)); err != nil {
		return "", err
	}
	return f.id, f.remember(idName, f.id)
}

// remember stores a text in one of the folder's hidden files, unless it is there already. The file is
// written over in place, which a full disk allows, and so keeps its old text if the new one fails.
func (f *Folder) remember(name, text string) error {
	path := filepath.Join(f.dir, name)
	if stored, _ := os.ReadFile(path); string(stored) == text {
		return nil
	}
	handle, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer handle.Close()
	if _, err := handle.WriteString(text); err != nil {
		return err
	}
	return cmp.Or(handle.Truncate(int64(len(text))), handle.Sync())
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
		stem, unfinished := strings.CutSuffix(entry.Name(), packingSuffix)
		name, named := parseName(strings.TrimSuffix(stem, extension) + extension)
		info, err := entry.Info()
		if !named || err != nil || !info.Mode().IsRegular() {
			continue
		}
		if name.open && info.Size() == 0 { // A crash came before its first write.
			f.unlink(path)
			continue
		}
		if !f.wrote(path, member, name) {
			continue
		}
		if unfinished {
			f.unlink(path)
		} else if strings.HasSuffix(path, extension) && f.files[path] == nil {
			f.files[path] = &ownFile{size: info.Size()}
			f.total += info.Size()
		}
	}
}

// wrote reports whether a file's own metadata has this folder's id, the member whose folder it lies in, and its name.
func (f *Folder) wrote(path, member string, name fileName) bool {
	about := readAbout(path)
	return about[aboutFolder] == f.id && about[aboutMember] == member && about[aboutStart] == name.start
}

func (f *Folder) remove(path string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unlink(path)
}

// unlink reports whether the file is gone. One that stays, as on Windows while it is read, is still
// counted. It needs f.mu.
func (f *Folder) unlink(path string) bool {
	if err := os.Remove(path); err == nil || errors.Is(err, fs.ErrNotExist) {
		f.forget(path)
		return true
	}
	if file := f.files[path]; file != nil {
		file.busy = false
	}
	return false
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
	f.files[to] = &ownFile{size: f.files[from].size}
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
