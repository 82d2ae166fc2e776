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
	source, err := os.Open(path)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	x, err := scan(context.Background(), source, info.Size())
	if err != nil {
		return err
	}
	if len(x.damage) > 0 {
		return x.damage[0] // A copy would hide it.
	}
	if len(x.blocks) == 0 {
		_ = source.Close()
		f.remove(path)
		return nil
	}
	start := filepath.Join(filepath.Dir(path), x.about[aboutStart]+"_")
	o := f.create(start+openEnd+packing, x.about)
	err = copyMessages(o, source, x)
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
	_ = source.Close() // Windows removes no file that is open.
	f.remove(path)
	return nil
}

// copyMessages fails for damage, which a copy would hide. A last chunk that a crash has cut is left out.
func copyMessages(o *output, source *os.File, x *index) error {
	var d decoder
	defer d.close()
	for id := range len(x.channels) {
		if _, err := o.declare(x.channels[uint16(id+1)].topic); err != nil {
			return err
		}
	}
	for _, b := range x.blocks {
		damaged, err := d.messages(context.Background(), source, b, func(m message) error {
			c, known := x.channels[m.channel]
			if !known {
				return errDamaged
			}
			return o.add(c.topic, m)
		})
		if err != nil {
			return err
		}
		if len(damaged) > 0 {
			return damaged[0]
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
