package recording

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/foxglove/mcap/go/mcap"

	"aimpipe/internal/memory"
)

// blockSize is what a chunk of ours holds, and what smaller records are read together up to.
const blockSize = 256 << 10

// block is a run of records in a file, which are read together.
type block struct {
	span
	offset, length int64
	size           uint64 // with its chunks unpacked
}

// decoder reads blocks into buffers that it keeps. It must be closed.
type decoder struct {
	packed, plain []byte
	account       memory.Account
}

func (d *decoder) close() { d.account.ReleaseAll() }

// unreadable is why a part of a file was passed over. The rest can still be read.
type unreadable struct{ error }

func (u unreadable) Unwrap() error { return u.error }

var errOverLimit = errors.New("over the limit")

// fit gives a buffer that size.
func (d *decoder) fit(buffer *[]byte, size uint64) error {
	if size > uint64(memory.Room()/2) {
		return unreadable{fmt.Errorf("it claims %s, %w of %s that --max-memory leaves for a chunk",
			humanize.IBytes(size), errOverLimit, humanize.IBytes(uint64(memory.Room()/2)))}
	}
	if more := int(size) - cap(*buffer); more > 0 {
		const spare = 16 << 10 // blocks differ a little
		if err := d.account.Reserve(more + spare); err != nil {
			return err
		}
		*buffer = make([]byte, int(size)+spare)
	}
	*buffer = (*buffer)[:size]
	return nil
}

// visitor takes the body of a record, which is valid until the next chunk is unpacked.
type visitor func(op mcap.OpCode, body []byte) error

// read visits a block's records, with those of each chunk in its place. If some are passed over,
// the error is [unreadable].
func (d *decoder) read(ctx context.Context, file io.ReaderAt, b block, visit visitor) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := d.fit(&d.packed, uint64(b.length)); err != nil {
		return err
	}
	if _, err := file.ReadAt(d.packed, b.offset); err != nil {
		return unreadable{osCause(err)}
	}
	return eachRecord(d.packed, func(op mcap.OpCode, body []byte) error {
		if op != mcap.OpChunk {
			return visit(op, body)
		}
		c, ok := parseChunk(body, int64(len(body)))
		if !ok {
			return unreadable{errDamaged}
		}
		if err := d.fit(&d.plain, c.size); err != nil {
			return err
		}
		records, err := c.unpack(body, d.plain)
		if err != nil {
			return unreadable{err}
		}
		return eachRecord(records, visit)
	})
}

func (d *decoder) messages(ctx context.Context, file io.ReaderAt, b block, visit func(message) error) error {
	return d.read(ctx, file, b, func(op mcap.OpCode, body []byte) error {
		if op != mcap.OpMessage {
			return nil
		}
		m, ok := parseMessage(body)
		if !ok {
			return unreadable{errDamaged}
		}
		return visit(m)
	})
}

func eachRecord(records []byte, visit visitor) (passedOver error) {
	for len(records) > 0 {
		op, length, ok := frame(records, int64(len(records)))
		if !ok {
			return unreadable{errDamaged}
		}
		if err := visit(op, records[frameSize:frameSize+length]); err != nil {
			if !isUnreadable(err) {
				return err
			}
			passedOver = err
		}
		records = records[frameSize+length:]
	}
	return passedOver
}

func isUnreadable(err error) bool { return errors.As(err, new(unreadable)) }

// osCause leaves out the path, which the messages give in their own way.
func osCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
