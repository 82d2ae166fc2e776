package safefile

import (
	"context"
	"path/filepath"
)

// ReadFile is [Root.Read] for a file anywhere. The file may be missing, but not its folder.
func ReadFile(path string, mebibytes int64) (File, error) {
	root, name, err := openFolderOf(path)
	if err != nil {
		return File{}, err
	}
	defer root.Close()
	return root.Read(name, mebibytes)
}

// Update replaces a file with the text that change makes of it. It holds the lock of PATH.lock
// meanwhile, so that programs which update the file at the same time see each other's changes.
func Update(ctx context.Context, path string, mebibytes int64, change func(old File) (string, error)) error {
	root, name, err := openFolderOf(path)
	if err != nil {
		return err
	}
	defer root.Close()
	unlock, err := root.Lock(ctx, name+".lock", "")
	if err != nil {
		return err
	}
	defer unlock()
	old, err := root.Read(name, mebibytes)
	if err != nil {
		return err
	}
	text, err := change(old)
	if err != nil {
		return err
	}
	_, err = root.Replace(Write{Old: old, Text: text})
	return err
}

// openFolderOf follows a symlink to wherever it leads, since the caller has named that very file.
func openFolderOf(path string) (root *Root, absolute string, err error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	absolute, err = filepath.Abs(path)
	if err != nil {
		return nil, "", systemError("find", path, err)
	}
	root, err = Open(filepath.Dir(absolute))
	return root, absolute, err
}
