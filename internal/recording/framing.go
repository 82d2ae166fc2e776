package recording

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math"
	"sync"

	"github.com/foxglove/mcap/go/mcap"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// The sizes of the fixed parts of MCAP's records.
const (
	frameSize       = 1 + 8             // the opcode and the length
	messageHeadSize = 2 + 4 + 8 + 8     // channel, sequence, log time, publish time
	chunkHeadSize   = 8 + 8 + 8 + 4 + 4 // two times, size, checksum, the length of the compression's name
	longestHead     = frameSize + chunkHeadSize + 32 + 8
)

var (
	le         = binary.LittleEndian
	errDamaged = errors.New("it is damaged")
)

// frame reads the start of a record that must end within room bytes.
func frame(data []byte, room int64) (op mcap.OpCode, length int64, ok bool) {
	if len(data) < frameSize || room < frameSize || data[0] == 0 || le.Uint64(data[1:]) > uint64(room-frameSize) {
		return 0, 0, false
	}
	return mcap.OpCode(data[0]), int64(le.Uint64(data[1:])), true
}

// message is a message record. Its data is the reader's buffer.
type message struct {
	channel uint16
	at      int64
	// clock is what the recorder's clock showed, which is at unless it had stepped back.
	clock int64
	data  []byte
}

func parseMessage(body []byte) (message, bool) {
	if len(body) < messageHeadSize || le.Uint64(body[6:]) > math.MaxInt64 {
		return message{}, false
	}
	return message{le.Uint16(body), int64(le.Uint64(body[6:])), int64(le.Uint64(body[14:])), body[messageHeadSize:]}, true
}

// chunk is the head of a chunk record.
type chunk struct {
	span
	size        uint64 // once it is unpacked
	checksum    uint32
	compression mcap.CompressionFormat
	// The packed records are body[start:end].
	start, end int64
}

// parseChunk needs only the start of the body, which has that length in all.
func parseChunk(body []byte, length int64) (c chunk, ok bool) {
	if len(body) < chunkHeadSize {
		return c, false
	}
	c.start = chunkHeadSize + int64(le.Uint32(body[28:])) + 8
	if c.start > min(int64(len(body)), length) || le.Uint64(body[c.start-8:]) != uint64(length-c.start) {
		return c, false
	}
	c.span, c.end = span{int64(le.Uint64(body)), int64(le.Uint64(body[8:]))}, length
	c.size, c.checksum = le.Uint64(body[16:]), le.Uint32(body[24:])
	c.compression = mcap.CompressionFormat(body[chunkHeadSize : c.start-8])
	return c, true
}

var zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(2), zstd.WithDecodeAllCapLimit(true)) // the options are valid
	return decoder
})

// unpack returns the chunk's records, in buffer if they are compressed. The buffer has the chunk's size.
func (c chunk) unpack(body, buffer []byte) (records []byte, err error) {
	records = body[c.start:c.end]
	switch c.compression {
	case mcap.CompressionNone:
	case mcap.CompressionZSTD:
		records, err = zstdDecoder().DecodeAll(records, buffer[:0:len(buffer)])
	case mcap.CompressionLZ4:
		_, err = io.ReadFull(lz4.NewReader(bytes.NewReader(records)), buffer)
		records = buffer
	default:
		return nil, errors.New("its compression is neither zstd nor lz4")
	}
	if err != nil || uint64(len(records)) != c.size || c.checksum != 0 && crc32.ChecksumIEEE(records) != c.checksum {
		return nil, errDamaged
	}
	return records, nil
}

// parse runs one of the library's parsers, which on a 32-bit machine panic at a length over 2 GiB.
func parse[T any](parser func([]byte) (*T, error), body []byte) (record *T, ok bool) {
	defer func() { _ = recover() }()
	record, err := parser(body)
	return record, err == nil
}
