package recording

import (
	"bytes"
	"cmp"
	"errors"
	"hash/crc32"
	"maps"
	"math"
	"os"
	"slices"

	"github.com/foxglove/mcap/go/mcap"
)

// output is one file being written. Its chunks are cut here, since the library's writer cannot be
// told to end one.
type output struct {
	folder *Folder
	path   string
	handle *os.File
	// times are those of the messages that are on the disk, and chunkTimes those of the rest.
	times, chunkTimes span
	size, plainSize   int64

	// Two of the library's writers work in turn. records encodes messages into plain. That is compressed
	// into packed, which file encodes as a chunk into unwritten.
	records, file    *mcap.Writer
	plain, unwritten bytes.Buffer
	packed           []byte
	channels         map[topic]uint16
	// indexes has the places of each channel's messages in the chunk. It is nil in an open file, whose
	// chunks are so small that their indexes would outweigh them.
	indexes map[uint16]*mcap.MessageIndex
}

// create starts a file, which the folder counts and will not remove until it is released. It is on
// the disk from its first write on, so that a crash hardly ever leaves an empty one.
func (f *Folder) create(path string, about map[string]string) *output {
	o := &output{folder: f, path: path, times: never, chunkTimes: never, channels: map[topic]uint16{}}
	// Both write to memory, so they fail only for wrong options.
	o.records, _ = mcap.NewWriter(&o.plain, &mcap.WriterOptions{SkipMagic: true})
	o.file, _ = mcap.NewWriter(&o.unwritten, &mcap.WriterOptions{IncludeCRC: true})
	_ = o.file.WriteHeader(&mcap.Header{Library: aboutName})
	_ = o.file.WriteMetadata(&mcap.Metadata{Name: aboutName, Metadata: about})
	return o
}

// declare returns a topic's channel. Channels stand outside the chunks, so that they are found without unpacking.
func (o *output) declare(t topic) (uint16, error) {
	if id, ok := o.channels[t]; ok {
		return id, nil
	}
	if len(o.channels) == math.MaxUint16 {
		return 0, errors.New("a file holds at most 65,535 records")
	}
	c := &mcap.Channel{ID: uint16(len(o.channels) + 1), Topic: t.name, MessageEncoding: "json"}
	if t.own {
		c.Metadata = map[string]string{aboutName: version}
	}
	o.channels[t] = c.ID
	o.records.AddChannel(c)
	return c.ID, o.file.WriteChannel(c)
}

func (o *output) add(t topic, m message) error {
	id, err := o.declare(t)
	if err != nil {
		return err
	}
	if o.indexes != nil {
		if o.indexes[id] == nil {
			o.indexes[id] = &mcap.MessageIndex{ChannelID: id}
		}
		o.indexes[id].Add(uint64(m.at), uint64(o.plain.Len()))
	}
	_ = o.records.WriteMessage(&mcap.Message{ChannelID: id, LogTime: uint64(m.at), PublishTime: uint64(m.clock), Data: m.data}) // the channel is known
	o.chunkTimes = o.chunkTimes.join(span{m.at, m.at})
	if o.plain.Len() >= blockSize {
		return o.write()
	}
	return nil
}

// packedSize returns about what the file will take once it has its indexes, which are not compressed.
func (o *output) packedSize() int64 {
	const perChannel = frameSize + indexHeadSize + 2 + 8 // in each chunk, with the entry in the summary
	chunks := o.plainSize / blockSize
	return o.size + int64(o.records.Statistics.MessageCount)*indexEntrySize + chunks*int64(len(o.channels))*perChannel
}

func (o *output) endChunk() {
	plain := o.plain.Bytes()
	o.packed = o.folder.encoder.EncodeAll(plain, o.packed[:0])
	chunk := &mcap.Chunk{
		MessageStartTime: uint64(o.chunkTimes.first),
		MessageEndTime:   uint64(o.chunkTimes.last),
		UncompressedSize: uint64(len(plain)),
		UncompressedCRC:  crc32.ChecksumIEEE(plain),
		Compression:      string(mcap.CompressionZSTD),
		Records:          o.packed,
	}
	indexes := slices.SortedFunc(maps.Values(o.indexes), func(a, b *mcap.MessageIndex) int { return cmp.Compare(a.ChannelID, b.ChannelID) })
	_ = o.file.WriteChunkWithIndexes(chunk, indexes) // It writes to memory.
	if o.indexes == nil {
		o.file.ChunkIndexes = nil // An open file gets no summary, so they would only pile up.
	}
	clear(o.indexes)
	o.plainSize += int64(len(plain))
	o.plain.Reset()
}

// write ends the chunk, and appends it to the file.
func (o *output) write() error {
	if o.plain.Len() > 0 {
		o.endChunk()
	}
	if err := o.folder.grow(o.path, int64(o.unwritten.Len())); err != nil {
		return err
	}
	if o.handle == nil {
		handle, err := os.OpenFile(o.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			o.folder.release(o.path)
			return err
		}
		o.handle = handle
	}
	n, err := o.unwritten.WriteTo(o.handle)
	o.size += n
	if err == nil {
		o.times, o.chunkTimes = o.times.join(o.chunkTimes), never
	}
	return err
}

func (o *output) sync() error {
	if err := o.write(); err != nil {
		return err
	}
	return o.handle.Sync()
}

// finish adds the summary, and closes the file.
func (o *output) finish() error {
	err := o.write()
	if err == nil {
		o.file.Statistics.MessageCount = o.records.Statistics.MessageCount
		o.file.Statistics.ChannelMessageCounts = o.records.Statistics.ChannelMessageCounts
		_ = o.file.Close() // it writes to memory
		err = o.sync()
	}
	return errors.Join(err, o.handle.Close())
}

// discard removes the file.
func (o *output) discard() {
	if o.handle != nil {
		_ = o.handle.Close() // it may be closed already
		o.folder.remove(o.path)
	}
}
