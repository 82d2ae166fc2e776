package recording

import (
	"bytes"
	"errors"
	"hash/crc32"
	"math"
	"os"
	"sync"

	"github.com/foxglove/mcap/go/mcap"
	"github.com/klauspost/compress/zstd"
)

// output is one file being written. Its chunks are cut here, since the library's writer cannot be
// told to end one.
type output struct {
	folder *Folder
	path   string
	handle *os.File
	span
	size, plainSize int64

	// records encodes into plain, which becomes a chunk that file encodes into unwritten.
	records, file    *mcap.Writer
	plain, unwritten bytes.Buffer
	packed           []byte
	chunk            span
	channels         map[topic]uint16
}

var zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
	// The options are valid.
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(blockSize), zstd.WithEncoderCRC(false))
	return encoder
})

// create starts a file, which the folder counts and will not remove until it is released. It is on
// the disk from its first write on, so that a crash hardly ever leaves an empty one.
func (f *Folder) create(path string, about map[string]string) *output {
	o := &output{folder: f, path: path, span: never, chunk: never, channels: map[topic]uint16{}}
	// Both write to memory, so they fail only for wrong options. An index of messages would double
	// the size, and without one Foxglove refuses an index of chunks.
	o.records, _ = mcap.NewWriter(&o.plain, &mcap.WriterOptions{SkipMagic: true})
	o.file, _ = mcap.NewWriter(&o.unwritten, &mcap.WriterOptions{IncludeCRC: true, SkipMessageIndexing: true, SkipChunkIndex: true})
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
	_ = o.records.WriteMessage(&mcap.Message{ChannelID: id, LogTime: uint64(m.at), PublishTime: uint64(m.clock), Data: m.data}) // the channel is known
	o.chunk = o.chunk.join(span{m.at, m.at})
	if o.plain.Len() >= blockSize {
		return o.write()
	}
	return nil
}

// write ends the chunk, and appends it to the file.
func (o *output) write() error {
	if plain := o.plain.Bytes(); len(plain) > 0 {
		o.packed = zstdEncoder().EncodeAll(plain, o.packed[:0])
		_ = o.file.WriteChunkWithIndexes(&mcap.Chunk{MessageStartTime: uint64(o.chunk.first), MessageEndTime: uint64(o.chunk.last),
			UncompressedSize: uint64(len(plain)), UncompressedCRC: crc32.ChecksumIEEE(plain),
			Compression: string(mcap.CompressionZSTD), Records: o.packed}, nil) // it writes to memory
		o.plainSize += int64(len(plain))
		o.plain.Reset()
	}
	if o.handle == nil {
		handle, err := os.OpenFile(o.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		o.handle = handle
	}
	o.folder.grow(o.path, int64(o.unwritten.Len()))
	n, err := o.unwritten.WriteTo(o.handle)
	o.size += n
	if err == nil {
		o.span, o.chunk = o.join(o.chunk), never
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
