// Package safefile reads and replaces files so that neither a kill nor a second program can damage
// them. A [Root] does so under one folder and nowhere else, and [Update] for a single file.
package safefile

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"aimpipe/internal/fault"
)

// Root is an open folder. Paths are under it, with slashes or the system's separator, or absolute.
type Root struct {
	dir, real string // as given, and without symlinks
	root      *os.Root
}

// Open opens the folder at an absolute path.
func Open(dir string) (*Root, error) {
	real, err := filepath.EvalSymlinks(dir)
	var root *os.Root
	if err == nil {
		root, err = os.OpenRoot(real)
	}
	if err != nil {
		return nil, systemError("open the folder", dir, err)
	}
	return &Root{dir, real, root}, nil
}

// Close releases the folder.
func (r *Root) Close() error { return r.root.Close() }

// resolve follows the symlinks in a path, which need not exist, and refuses one that leaves the root.
// The result is relative. os.Root then holds to that, even if a symlink changes meanwhile.
func (r *Root) resolve(path string) (string, error) {
	full := filepath.Clean(path)
	if !filepath.IsAbs(full) {
		full = filepath.Join(r.real, full)
	}
	outside := fault.New(fault.CodeNotAllowed, "%s leads outside the workspace %s", fault.Quote(path), r.dir).
		WithHint("use a path inside it, or choose another folder with --workspace")
	existing, missing := full, ""
	for {
		if _, err := os.Lstat(existing); err == nil || existing == filepath.Dir(existing) {
			break
		}
		existing, missing = filepath.Dir(existing), filepath.Join(filepath.Base(existing), missing)
	}
	real, err := filepath.EvalSymlinks(existing)
	if err != nil {
		return "", fault.Invalid("%s is, or lies under, a symlink that leads nowhere", fault.Quote(path)).WithHint("mend or delete the link")
	}
	relative, err := filepath.Rel(r.real, filepath.Join(real, missing))
	if err != nil || !filepath.IsLocal(relative) {
		return "", outside
	}
	return relative, nil
}

// File is a file as it was read.
type File struct {
	Path   string // as given
	Text   string
	Exists bool

	real string
	mode fs.FileMode
}

// Same reports whether both paths lead to one place.
func (f File) Same(other File) bool { return f.real == other.real }

// Target is the path under the root, once symlinks are followed.
func (f File) Target() string { return filepath.ToSlash(f.real) }

// Read reads a file of at most that many MiB. One that is missing is no error.
func (r *Root) Read(path string, mebibytes int64) (File, error) {
	real, err := r.resolve(path)
	if err != nil {
		return File{}, err
	}
	f := File{Path: path, real: real}
	tooLarge := fault.New(fault.CodeLimit, "%s is larger than the limit of %d MiB", path, mebibytes).WithHint("check that it is the right file, or shorten it")
	info, err := r.root.Stat(real)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return f, nil
	case err != nil:
		return f, systemError("read", path, err)
	case !info.Mode().IsRegular(): // opening a pipe would hang
		return f, fault.Invalid("%s is not a plain file", fault.Quote(path)).WithHint("move it away, or name a file")
	case info.Size() > mebibytes<<20:
		return f, tooLarge
	}
	file, err := r.root.Open(real)
	if err != nil {
		return f, systemError("read", path, err)
	}
	defer file.Close()
	var text strings.Builder
	text.Grow(int(info.Size()))
	if n, err := io.Copy(&text, io.LimitReader(file, mebibytes<<20+1)); err != nil {
		return f, systemError("read", path, err)
	} else if n > mebibytes<<20 {
		return f, tooLarge
	}
	f.Exists = true
	f.Text = text.String()
	f.mode = info.Mode().Perm()
	return f, nil
}

// ReadSettled is Read for a file that another program may be saving in place. It waits a moment
// for that program's lock, and reads again while the file is empty or accept refuses a changing text.
func (r *Root) ReadSettled(ctx context.Context, path string, mebibytes int64, accept func(File) error) (File, error) {
	const tries, pause = 6, 50 * time.Millisecond
	var last File
	var refusal error
	for try := 1; ; try++ {
		release := r.awaitWriter(ctx, path)
		f, err := r.Read(path, mebibytes)
		release()
		if err != nil {
			return f, err
		}
		// The same text twice is no save in progress, so the refusal stands.
		if try > 1 && f.Text == last.Text && f.Text != "" {
			return f, refusal
		}
		last = f
		refusal = accept(f)
		if refusal == nil || try == tries {
			return f, refusal
		}
		time.Sleep(pause)
	}
}

// List returns the names in a folder, sorted; none if it is missing.
func (r *Root) List(dir string) ([]string, error) {
	real, err := r.resolve(dir)
	if err != nil {
		return nil, err
	}
	entries, err := fs.ReadDir(r.root.FS(), filepath.ToSlash(real))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, systemError("list", dir, err)
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, nil
}

// Glob returns the paths that match a pattern with slashes, sorted. It passes over what cannot be read.
func (r *Root) Glob(pattern string) []string {
	paths, _ := fs.Glob(r.root.FS(), pattern) // only a bad pattern is an error
	return paths
}

// Remove deletes a file, if it is there. A symlink goes, and not its target.
func (r *Root) Remove(path string) error {
	dir, err := r.resolve(filepath.Dir(path))
	if err != nil {
		return err
	}
	if err := r.root.Remove(filepath.Join(dir, filepath.Base(path))); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return systemError("delete", path, err)
	}
	return nil
}

func systemError(verb, path string, err error) *fault.Error {
	for errors.Unwrap(err) != nil { // down to the system's own words
		err = errors.Unwrap(err)
	}
	code, fix := fault.CodeInvalid, "check the path, and that the disk is writable and has room"
	if errors.Is(err, fs.ErrPermission) {
		code, fix = fault.CodeDenied, "give this user access to it and to its folder"
	} else if errors.Is(err, fs.ErrNotExist) {
		code = fault.CodeNotFound
	}
	return fault.New(code, "cannot %s %s: %v", verb, fault.Quote(path), err).WithHint("%s", fix)
}
