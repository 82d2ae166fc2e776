package safefile

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"

	"aimpipe/internal/fault"
)

// Local is the folder for what belongs to one checkout and stays out of version control.
const Local = ".aimdb/local"

const (
	lockWait = 10 * time.Second
	lockPoll = 5 * time.Millisecond
	// A lock on Windows keeps even its holder from reading and replacing the file.
	locksFiles = runtime.GOOS != "windows"
)

// Lock keeps other copies of this program from writing in the workspace. If the file at path is
// there it is locked too, which is the lock that AimDB's own tools take.
func (r *Root) Lock(ctx context.Context, path string) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	if err := r.prepareLocal(); err != nil {
		return nil, err
	}
	unlockAll, err := r.lock(ctx, Local+"/lock", (*flock.Flock).TryLockContext)
	if err != nil || !locksFiles || path == "" {
		return unlockAll, err
	}
	unlockFile, err := r.lock(ctx, path, (*flock.Flock).TryLockContext)
	if err != nil {
		unlockAll()
		return nil, err
	}
	return func() { unlockFile(); unlockAll() }, nil
}

func (r *Root) prepareLocal() error {
	dir, err := r.Resolve(Local)
	if err != nil {
		return err
	}
	if err := r.root.MkdirAll(dir, 0o777); err != nil {
		return trouble("create", Local, err)
	}
	for name, text := range map[string]string{"lock": "", ".gitignore": "*\n"} {
		file, err := r.root.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err == nil {
			_, err = file.WriteString(text)
			err = errors.Join(err, file.Close())
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return trouble("write in", Local, err)
		}
	}
	return nil
}

// awaitWriter takes a shared lock if it can be had soon. A reader goes on without it, since a
// confirm looks at the file again.
func (r *Root) awaitWriter(ctx context.Context, path string) (release func()) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if locksFiles {
		if release, err := r.lock(ctx, path, (*flock.Flock).TryRLockContext); err == nil {
			return release
		}
	}
	return func() {}
}

// lock locks the plain file that path names once the lock is held. With no such file it does nothing.
func (r *Root) lock(ctx context.Context, path string, take func(*flock.Flock, context.Context, time.Duration) (bool, error)) (func(), error) {
	for {
		real, err := r.Resolve(path)
		if err != nil {
			return nil, err
		}
		if info, _ := r.root.Stat(real); info == nil || !info.Mode().IsRegular() {
			return func() {}, nil
		}
		lock := flock.New(filepath.Join(r.real, real), flock.SetFlag(os.O_RDONLY))
		unlock := func() { _ = lock.Close() } // closing the file drops the lock in any case
		if locked, err := take(lock, ctx, lockPoll); !locked && ctx.Err() != nil {
			return nil, fault.New(fault.CodeTimeout, "another program holds the lock on %s", path).WithHint("nothing was written; try again when it is done")
		} else if err != nil {
			return nil, trouble("lock", path, err)
		}
		held, _ := lock.Stat()
		if named, _ := r.root.Stat(real); held != nil && named != nil && os.SameFile(held, named) {
			return unlock, nil
		}
		unlock() // it was replaced while we waited
	}
}
