package recording

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/foxglove/mcap/go/mcap"
)

// packingSuffix ends the name of a file that is not yet whole.
const packingSuffix = ".packing"

// packAll starts to pack every open file that is not being written, also those that a crash or a full disk left.
func (f *Folder) packAll() {
	f.packer.Go(func() {
		f.packing.Lock()
		defer f.packing.Unlock()
		tried := map[string]bool{}
		for path := f.nextToPack(tried); path != ""; path = f.nextToPack(tried) {
			tried[path] = true
			if err := f.pack(path); err != nil {
				slog.Info("a file of the recording stays open, and can be read as it is", "file", path, "cause", err)
				f.release(path)
			}
		}
	})
}

// nextToPack marks an open file as busy and returns its path, or "" if none is left.
func (f *Folder) nextToPack(tried map[string]bool) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	for path, file := range f.files {
		if name, _ := parseName(filepath.Base(path)); name.open && !file.busy && !tried[path] {
			file.busy = true
			return path
		}
	}
	return ""
}

// pack turns an open file, with its chunk for each second, into a closed one with large chunks and
// indexes. A crash at any moment leaves one of the two whole.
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
	o := f.create(start+openEnd+packingSuffix, x.about)
	o.indexes = map[uint16]*mcap.MessageIndex{}
	err = copyMessages(o, source, x)
	closed := start + nameOf(o.times.last) + extension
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
	channels := x.allChannels()
	for _, b := range x.blocks {
		damaged, err := d.messages(context.Background(), source, x, b, channels, func(t *topic, m message) error { return o.add(*t, m) })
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
