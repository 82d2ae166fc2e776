package recording

import (
	"context"
	"os"
	"path/filepath"
)

// packing ends the name of a file that is not yet whole.
const packing = ".packing"

// pack turns an open file, with its chunk for each second, into a closed one with large chunks and
// a summary. A crash at any moment leaves one of the two whole.
func (f *Folder) pack(path string) error {
	open := &file{path: path}
	handle, err := os.Open(path)
	if err != nil {
		return err
	}
	open.handle = handle
	defer open.close()
	info, err := handle.Stat()
	if err != nil {
		return err
	}
	open.index, err = scan(context.Background(), handle, info.Size())
	if err != nil {
		return err
	}
	if len(open.blocks) == 0 && len(open.damage) == 0 {
		open.close()
		f.remove(path)
		return nil
	}
	start := filepath.Join(filepath.Dir(path), open.about[aboutStart]+"_")
	o := f.create(start+openEnd+packing, open.about)
	err = open.copyTo(o)
	closed := start + nameOf(o.last) + extension
	if err == nil {
		err = os.Rename(o.path, closed)
	}
	if err != nil {
		o.discard()
		return err
	}
	syncFolder(filepath.Dir(path))
	f.renamed(o.path, closed)
	open.close()
	f.remove(path)
	return nil
}

// copyTo fails for damage, which a copy would hide. A last chunk that a crash has cut is left out.
func (f *file) copyTo(o *output) error {
	if len(f.damage) > 0 {
		return unreadable{errDamaged}
	}
	var d decoder
	defer d.close()
	for id := range len(f.channels) {
		if _, err := o.declare(f.channels[uint16(id+1)].topic); err != nil {
			return err
		}
	}
	for _, b := range f.blocks {
		err := d.messages(context.Background(), f.handle, b, func(m message) error {
			c, known := f.channels[m.channel]
			if !known {
				return unreadable{errDamaged}
			}
			return o.add(c.topic, m)
		})
		if err != nil {
			return err
		}
	}
	return o.finish()
}

// syncFolder makes a new name outlast a power cut, where the system can do that.
func syncFolder(dir string) {
	if handle, err := os.Open(dir); err == nil {
		_ = handle.Sync()
		_ = handle.Close()
	}
}
