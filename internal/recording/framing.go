package recording

import (
	"encoding/binary"
	"math"

	"github.com/foxglove/mcap/go/mcap"
)

// The sizes of the fixed parts of MCAP's records.
const (
	frameSize       = 1 + 8             // the opcode and the length
	messageHeadSize = 2 + 4 + 8 + 8     // channel, sequence, log time, publish time
	chunkHeadSize   = 8 + 8 + 8 + 4 + 4 // two times, size, checksum, the length of the compression's name
	indexEntrySize  = 8 + 8             // a message's time and offset, in a message index
	indexHeadSize   = 2 + 4             // a message index's channel, and the length of its entries
	longestHead     = frameSize + chunkHeadSize + 32 + 8
)

var le = binary.LittleEndian

// frame reads the start of a record that must end within room bytes.
func frame(data []byte, room int64) (op mcap.OpCode, length int64, ok bool) {
	if len(data) < frameSize || room < frameSize || data[0] == 0 || le.Uint64(data[1:]) > uint64(room-frameSize) {
		return 0, 0, false
	}
	return mcap.OpCode(data[0]), int64(le.Uint64(data[1:])), true
}

// message is a message record. Its data is the reader's buffer.
type message struct {
	at int64
	// clock is what the recorder's clock showed, which is at unless it had stepped back.
	clock int64
	data  []byte
}

func parseMessage(body []byte) (message, bool) {
	if len(body) < messageHeadSize || le.Uint64(body[6:]) > math.MaxInt64 {
		return message{}, false
	}
	return message{int64(le.Uint64(body[6:])), int64(le.Uint64(body[14:])), body[messageHeadSize:]}, true
}

// chunk is the head of a chunk record.
type chunk struct {
	times       span
	size        uint64 // once it is unpacked
	checksum    uint32
	compression mcap.CompressionFormat
	start       int64 // where the packed records begin in the body
}

// parseChunk needs only the start of the body, which has that length in all. The library's parser
// needs the whole chunk, and a scan that read them all would take as long as reading the file.
func parseChunk(body []byte, length int64) (c chunk, ok bool) {
	if len(body) < chunkHeadSize {
		return c, false
	}
	c.start = chunkHeadSize + int64(le.Uint32(body[28:])) + 8
	if c.start > min(int64(len(body)), length) || le.Uint64(body[c.start-8:]) != uint64(length-c.start) {
		return c, false
	}
	c.times = span{int64(le.Uint64(body)), int64(le.Uint64(body[8:]))}
	c.size = le.Uint64(body[16:])
	c.checksum = le.Uint32(body[24:])
	c.compression = mcap.CompressionFormat(body[chunkHeadSize : c.start-8])
	return c, true
}

// eachRecord visits the MCAP records that lie one after another in data.
func eachRecord(data []byte, visit visitor) error {
	for len(data) > 0 {
		op, length, ok := frame(data, int64(len(data)))
		if !ok {
			return damage{cause: errDamaged}
		}
		if err := visit(op, data[frameSize:frameSize+length]); err != nil {
			return err
		}
		data = data[frameSize+length:]
	}
	return nil
}

// parse runs one of the library's parsers, which on a 32-bit machine panic at a length over 2 GiB.
func parse[T any](parser func([]byte) (*T, error), body []byte) (record *T, ok bool) {
	defer func() { _ = recover() }()
	record, err := parser(body)
	return record, err == nil
}
