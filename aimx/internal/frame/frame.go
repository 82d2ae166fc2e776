// Package frame splits a byte stream into AimX frames, one codec per transport.
package frame

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"iter"
)

// ErrTooLarge reports a frame longer than the reader's limit.
var ErrTooLarge = errors.New("frame too large")

// Codec is one transport's framing.
type Codec interface {
	// Read returns the next payload of at most limit bytes, in memory that the caller owns.
	Read(r *bufio.Reader, limit int) ([]byte, error)
	// Append adds the framed payload to dst.
	Append(dst, payload []byte) []byte
}

// Line frames a unix socket: the payload, then a newline.
type Line struct{}

func (Line) Read(r *bufio.Reader, limit int) ([]byte, error) {
	line, err := readUntil(r, '\n', limit)
	return bytes.TrimSuffix(line, []byte("\r")), err
}

func (Line) Append(dst, payload []byte) []byte {
	return append(append(dst, payload...), '\n')
}

// Length frames TCP: a 4-byte big-endian length, then the payload.
type Length struct{}

func (Length) Read(r *bufio.Reader, limit int) ([]byte, error) {
	var head [4]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return nil, err
	}
	size := int64(binary.BigEndian.Uint32(head[:]))
	if size > int64(limit) {
		return nil, ErrTooLarge
	}
	// Grow with the bytes that arrive, so that a false length costs no memory.
	payload := bytes.NewBuffer(make([]byte, 0, min(size, 64<<10)+bytes.MinRead))
	if _, err := io.CopyN(payload, r, size); err != nil {
		return nil, err
	}
	return payload.Bytes(), nil
}

func (Length) Append(dst, payload []byte) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(payload))), payload...)
}

// Split returns the payloads of whole frames that [Length.Append] made.
func Split(frames []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(frames) > 0 {
			end := 4 + binary.BigEndian.Uint32(frames)
			if !yield(frames[4:end]) {
				return
			}
			frames = frames[end:]
		}
	}
}

// readUntil reads up to and without delim, and gives up as soon as limit is passed.
func readUntil(r *bufio.Reader, delim byte, limit int) ([]byte, error) {
	var out []byte
	for {
		part, err := r.ReadSlice(delim)
		if err == nil {
			part = part[:len(part)-1]
		}
		if len(out)+len(part) > limit {
			return nil, ErrTooLarge
		}
		out = append(out, part...)
		if err == nil {
			return out, nil
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
	}
}
