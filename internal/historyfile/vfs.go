package historyfile

import (
	"github.com/ncruces/go-sqlite3/util/vfsutil"
	"github.com/ncruces/go-sqlite3/vfs"
)

const (
	readOnlyVFSName = "aimpipe-read-only"
	// withoutLocks is the setting of a URI that has the file read as if no other program had it open.
	withoutLocks = "without_locks"
)

func init() { vfs.Register(readOnlyVFSName, readOnlyVFS{vfs.Find("os")}) }

// readOnlyVFS is SQLite's way to the files. Even for a read-only connection, SQLite opens the
// write-ahead log for writing, creates it if it has gone, and may delete it. Through this it cannot.
type readOnlyVFS struct{ vfs.VFS }

// OpenFilename opens a file for reading, whatever SQLite asks for.
func (v readOnlyVFS) OpenFilename(name *vfs.Filename, flags vfs.OpenFlag) (vfs.File, vfs.OpenFlag, error) {
	flags = flags&^(vfs.OPEN_READWRITE|vfs.OPEN_CREATE) | vfs.OPEN_READONLY
	file, flags, err := vfsutil.WrapOpenFilename(v.VFS, name, flags)
	if err == nil && name.URIBoolean(withoutLocks, false) {
		file = unlockedFile{file}
	}
	return file, flags, err
}

// Delete leaves the file where it is.
func (readOnlyVFS) Delete(string, bool) error { return nil }

// unlockedFile takes no lock, and hides that the file could share memory with other programs.
type unlockedFile struct{ vfs.File }

func (unlockedFile) Lock(vfs.LockLevel) error { return nil }

func (unlockedFile) Unlock(vfs.LockLevel) error { return nil }
