package safefile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"aimpipe/internal/fault"
)

// Write is new text for a file that was read.
type Write struct {
	Old  File
	Text string
	// Delete removes the file instead.
	Delete bool
}

func (w Write) temporary() string {
	return filepath.Join(filepath.Dir(w.Old.real), "."+filepath.Base(w.Old.real)+".aimpipe-tmp")
}

// Replace makes the writes in order, under [Root.Lock], and returns how many it made. Every text
// is on disk before the first file is replaced, and none is if any has changed since it was read.
// Whenever the program dies, each file is whole: old or new.
func (r *Root) Replace(writes ...Write) (done int, err error) {
	defer func() {
		for _, w := range writes[done:] {
			_ = r.root.Remove(w.temporary()) // if it stays, the next write removes it
		}
	}()
	for _, w := range writes {
		if err := r.stage(w); err != nil {
			return 0, systemError("write", w.Old.Path, err)
		}
	}
	// Last to first, so that the file that matters most is seen just before it is replaced.
	for i := len(writes) - 1; i >= 0; i-- {
		old := writes[i].Old
		if now, err := r.Read(old.Path, int64(len(old.Text))>>20+1); err != nil || now != old {
			return 0, fault.New(fault.CodeConflict, "another program changed %s just now", old.Path).WithHint("nothing was written; try again")
		}
	}
	for i, w := range writes {
		if err := r.commit(w); err != nil {
			return i, systemError("replace", w.Old.Path, err)
		}
		if dir, err := r.root.Open(filepath.Dir(w.Old.real)); err == nil {
			_, _ = dir.Sync(), dir.Close() // not every system can sync a folder
		}
	}
	return len(writes), nil
}

func (r *Root) commit(w Write) error {
	if w.Delete {
		return r.root.Remove(w.Old.real)
	}
	return r.root.Rename(w.temporary(), w.Old.real)
}

func (r *Root) stage(w Write) error {
	if w.Delete {
		return nil
	}
	if w.Old.Exists { // a rename would replace even a file that this user may not write
		file, err := r.root.OpenFile(w.Old.real, os.O_WRONLY, 0)
		if errors.Is(err, fs.ErrPermission) {
			return err
		} else if err == nil {
			_ = file.Close() // nothing was written to it
		}
	}
	if err := r.root.MkdirAll(filepath.Dir(w.Old.real), 0o777); err != nil {
		return err
	}
	_ = r.root.Remove(w.temporary()) // left by a run that was killed; creating fails if it stays
	file, err := r.root.OpenFile(w.temporary(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if w.Old.Exists {
		err = file.Chmod(w.Old.mode)
	}
	if err == nil {
		_, err = file.WriteString(w.Text)
	}
	return errors.Join(err, file.Sync(), file.Close())
}

// Create makes a file and its folders, unless the file is there.
func (r *Root) Create(path, text string) error {
	real, err := r.resolve(path)
	if err != nil {
		return err
	}
	if err := r.root.MkdirAll(filepath.Dir(real), 0o777); err != nil {
		return systemError("create", filepath.Dir(path), err)
	}
	file, err := r.root.OpenFile(real, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err == nil {
		_, err = file.WriteString(text)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return systemError("write in", filepath.Dir(path), err)
	}
	return nil
}
