package recording

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/foxglove/mcap/go/mcap"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"aimpipe/internal/memory"
)

var (
	errDamaged   = errors.New("it is damaged")
	errOverLimit = errors.New("over the limit")
)

// damage is a part of a file that cannot be read. As an error it means that the rest still can.
type damage struct {
	times span
	cause error
}

func (d damage) Error() string { return d.cause.Error() }

// decoder reads blocks into buffers that it uses again. It is for one goroutine, and must be closed.
type decoder struct {
	packed, plain []byte
	zstd          *zstd.Decoder
	account       memory.Account
}

func (d *decoder) close() {
	if d.zstd != nil {
		d.zstd.Close()
	}
	d.account.ReleaseAll()
}

// resize gives a buffer the size that a file claims, unless that is more than the memory limit allows.
func (d *decoder) resize(buffer *[]byte, size uint64) error {
	if most := uint64(memory.Room() / 2); size > most {
		return damage{cause: fmt.Errorf("it claims %s, %w of %s that --max-memory leaves for a chunk",
			humanize.IBytes(size), errOverLimit, humanize.IBytes(most))}
	}
	if more := int(size) - cap(*buffer); more > 0 {
		const spare = 16 << 10 // Chunks differ a little in size, and this saves growing for each.
		if err := d.account.Reserve(more + spare); err != nil {
			return err
		}
		*buffer = make([]byte, int(size)+spare)
	}
	*buffer = (*buffer)[:size]
	return nil
}

// visitor takes the body of an MCAP record, which is valid until the next chunk is unpacked.
type visitor func(op mcap.OpCode, body []byte) error

// records visits a block's MCAP records, with those of each chunk in its place. A chunk that cannot
// be read costs only itself, and is returned as damage.
func (d *decoder) records(ctx context.Context, file io.ReaderAt, b block, visit visitor) (damaged []damage, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	passOver := func(times span, err error) error {
		part, isDamage := errors.AsType[damage](err)
		if !isDamage {
			return err
		}
		damaged = append(damaged, damage{times, part.cause})
		return nil
	}
	err = d.load(file, b.offset, b.length)
	if err == nil {
		err = eachRecord(d.packed, func(op mcap.OpCode, body []byte) error {
			// A block from a summary is one chunk, whatever its opcode has become.
			if op != mcap.OpChunk && b.channels == nil {
				return visit(op, body)
			}
			c, ok := parseChunk(body, int64(len(body)))
			if !ok {
				return damage{cause: errDamaged}
			}
			records, err := d.unpack(c, body)
			if err == nil {
				err = eachRecord(records, visit)
			}
			return passOver(c.times, err)
		})
	}
	err = passOver(b.times, err)
	return damaged, err
}

// messages is like records, for a caller that wants only the messages of some channels. A channel that the
// file does not declare is damage, since its messages may be wanted ones.
func (d *decoder) messages(ctx context.Context, file io.ReaderAt, x *index, b block, wanted channelSet, visit func(*topic, message) error) ([]damage, error) {
	return d.records(ctx, file, b, func(op mcap.OpCode, body []byte) error {
		if op != mcap.OpMessage {
			return nil
		}
		if len(body) < messageHeadSize {
			return damage{cause: errDamaged}
		}
		// Most messages of a chunk may be of other records, so those are passed over without being parsed.
		id := le.Uint16(body)
		t := wanted.topicOf(id)
		if t == nil {
			return x.checkDeclared(id)
		}
		m, ok := parseMessage(body)
		if !ok {
			return damage{cause: errDamaged}
		}
		return visit(t, m)
	})
}

func (x *index) checkDeclared(id uint16) error {
	if x.summarized {
		return nil // A summary's checksum vouches for its channels.
	}
	if _, known := x.channels[id]; !known {
		return damage{cause: errors.New("the name of a channel is lost")}
	}
	return nil
}

// load reads a part of a file into d.packed.
func (d *decoder) load(file io.ReaderAt, offset, length int64) error {
	if err := d.resize(&d.packed, uint64(length)); err != nil {
		return err
	}
	if _, err := file.ReadAt(d.packed, offset); err != nil {
		return damage{cause: osCause(err)}
	}
	return nil
}

// unpack returns the records of a chunk, once their size and checksum have been found right.
func (d *decoder) unpack(c chunk, body []byte) (records []byte, err error) {
	if err := d.resize(&d.plain, c.size); err != nil {
		return nil, err
	}
	records = body[c.start:]
	switch c.compression {
	case mcap.CompressionZSTD:
		if d.zstd == nil {
			d.zstd, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true)) // The options are valid.
		}
		records, err = d.zstd.DecodeAll(records, d.plain[:0])
	case mcap.CompressionLZ4:
		_, err = io.ReadFull(lz4.NewReader(bytes.NewReader(records)), d.plain)
		records = d.plain
	default:
		if c.compression != mcap.CompressionNone {
			return nil, damage{cause: errors.New("its compression is neither zstd nor lz4")}
		}
	}
	if err != nil || uint64(len(records)) != c.size || c.checksum != 0 && crc32.ChecksumIEEE(records) != c.checksum {
		return nil, damage{cause: errDamaged}
	}
	return records, nil
}

// osCause leaves out the path, which the messages give in their own way.
func osCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
