package safefile

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"

	"aimpipe/internal/fault"
)

const (
	lockWait = 10 * time.Second
	lockPoll = 5 * time.Millisecond
	// A lock on Windows keeps even its holder from reading and replacing the file.
	canLockDataFiles = runtime.GOOS != "windows"
)

// Lock keeps out every other program that locks lockFile, which it creates if need be. If dataFile
// is given and exists, it is locked too, for the sake of tools that lock the file which they write.
func (r *Root) Lock(ctx context.Context, lockFile, dataFile string) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	if err := r.Create(lockFile, ""); err != nil {
		return nil, err
	}
	unlockAll, err := r.lock(ctx, lockFile, (*flock.Flock).TryLockContext)
	if err != nil || !canLockDataFiles || dataFile == "" {
		return unlockAll, err
	}
	unlockFile, err := r.lock(ctx, dataFile, (*flock.Flock).TryLockContext)
	if err != nil {
		unlockAll()
		return nil, err
	}
	return func() {
		unlockFile()
		unlockAll()
	}, nil
}

// awaitWriter takes a shared lock if it can be had soon. A reader may go on without it, since
// [Root.Replace] refuses to write on the strength of a text that has changed.
func (r *Root) awaitWriter(ctx context.Context, path string) (release func()) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if canLockDataFiles {
		if release, err := r.lock(ctx, path, (*flock.Flock).TryRLockContext); err == nil {
			return release
		}
	}
	return func() {}
}

// lock locks the plain file that path names once the lock is held. With no such file it does nothing.
func (r *Root) lock(ctx context.Context, path string, take func(*flock.Flock, context.Context, time.Duration) (bool, error)) (func(), error) {
	for {
		real, err := r.resolve(path)
		if err != nil {
			return nil, err
		}
		if info, _ := r.root.Stat(real); info == nil || !info.Mode().IsRegular() {
			return func() {}, nil
		}
		lock := flock.New(filepath.Join(r.real, real), flock.SetFlag(os.O_RDONLY))
		unlock := func() { _ = lock.Close() } // closing the file drops the lock in any case
		locked, err := take(lock, ctx, lockPoll)
		if !locked && ctx.Err() != nil {
			return nil, fault.New(fault.CodeTimeout, "another program holds the lock on %s", path).WithHint("nothing was written; try again when it is done")
		}
		if err != nil {
			return nil, systemError("lock", path, err)
		}
		held, _ := lock.Stat()
		named, _ := r.root.Stat(real)
		if held != nil && named != nil && os.SameFile(held, named) {
			return unlock, nil
		}
		unlock() // it was replaced while we waited
	}
}
