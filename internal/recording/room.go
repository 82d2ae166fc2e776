package recording

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

const (
	// DefaultKeep is the limit of a folder that has never been given one.
	DefaultKeep = 1 << 30
	// LeastKeep is the smallest limit on a folder, for each instance in it.
	LeastKeep = 256 << 10
	// A tenth of the disk is left to other programs, but no more than mostReserved.
	mostReserved = 256 << 20
)

// chooseLimit settles the limit when none was given. A run that forgets --keep must not cut down an
// archive, so the folder's last limit holds.
func (f *Folder) chooseLimit() {
	if f.keep > 0 {
		return
	}
	stored, _ := os.ReadFile(filepath.Join(f.dir, keepName))
	if keep, err := strconv.ParseInt(strings.TrimSpace(string(stored)), 10, 64); err == nil && keep >= LeastKeep {
		f.keep = keep
		return
	}
	f.keep = DefaultKeep
	if f.total > DefaultKeep {
		// The archive was written with a larger limit, which the folder does not tell.
		f.keep += f.total
		slog.Warn("the folder holds more than the default of --keep, so its limit is set higher; give --keep to choose another",
			"folder", f.dir, "limit", humanize.IBytes(uint64(f.keep)))
	}
}

// grow makes room for bytes that are about to be added to a file. It fails if they would fill the disk.
func (f *Folder) grow(path string, size int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.shrinkTo(f.keep-size, "the recording has reached --keep")
	f.largest = max(f.largest, f.total)
	if err := f.leaveRoomOnDisk(size); err != nil {
		return err
	}
	if f.files[path] == nil {
		f.files[path] = &ownFile{busy: true}
	}
	f.files[path].size += size
	f.total += size
	return nil
}

// leaveRoomOnDisk keeps a part of the disk free, since the application may store its own data there.
// The oldest files give way to new values. If another program fills the disk, that would go on until
// nothing was left, so the recording pauses rather than shrink to less than half. It needs f.mu.
func (f *Folder) leaveRoomOnDisk(size int64) error {
	free, diskSize, err := f.diskSpace(f.dir)
	if err != nil {
		return nil //nolint:nilerr // Some file systems do not tell, and a full one then fails the write itself.
	}
	reserved := min(diskSize/10, mostReserved)
	f.roomOnDisk = f.total + free - reserved
	target := f.roomOnDisk - size
	if target >= f.largest/2 {
		f.shrinkTo(target, "the disk is nearly full")
	}
	if f.total > target {
		return fmt.Errorf("the disk is nearly full, and its last %s are left to other programs", humanize.IBytes(uint64(reserved)))
	}
	return nil
}

// shrinkTo removes the oldest files that are not in use, until the rest fit a size. It needs f.mu.
func (f *Folder) shrinkTo(size int64, why string) {
	if f.total <= size {
		return
	}
	oldestFirst := slices.SortedFunc(maps.Keys(f.files), func(a, b string) int { return cmp.Compare(filepath.Base(a), filepath.Base(b)) })
	// A person may have moved files away to keep them, which has made room already.
	for _, path := range oldestFirst {
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) && !f.files[path].busy {
			f.forget(path)
		}
	}
	for _, path := range oldestFirst {
		if file := f.files[path]; f.total > size && file != nil && !file.busy && f.unlink(path) {
			slog.Warn("removed the oldest file, since "+why, "file", path, "keep", humanize.IBytes(uint64(f.keep)))
		}
	}
}

// fileLimit is the size at which a file is closed. Removing one then takes a small part of the whole.
func (f *Folder) fileLimit() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	const filesInFolder = 8
	return max(min(f.keep, f.roomOnDisk)/int64(f.writers), LeastKeep) / filesInFolder
}
