package frame

import (
	"bufio"
	"bytes"
)

// cobsBlock is the longest run of bytes that one COBS code byte covers.
const cobsBlock = 254

// COBS frames a serial line: the payload with its zeros stuffed away, then a zero.
type COBS struct{}

// Read skips empty frames and those that do not decode: a line carries boot noise too.
func (COBS) Read(r *bufio.Reader, limit int) ([]byte, error) {
	for {
		stuffed, err := readUntil(r, 0, limit+limit/cobsBlock+2)
		if err != nil {
			return nil, err
		}
		payload := unstuff(stuffed)
		if len(payload) > limit {
			return nil, ErrTooLarge
		}
		if len(payload) > 0 {
			return payload, nil
		}
	}
}

func (COBS) Append(dst, payload []byte) []byte {
	for {
		block := payload[:min(len(payload), cobsBlock)]
		zero := bytes.IndexByte(block, 0)
		if zero >= 0 {
			block = block[:zero]
		}
		dst = append(append(dst, byte(len(block)+1)), block...)
		payload = payload[len(block):]
		if zero >= 0 {
			payload = payload[1:]
		} else if len(payload) == 0 {
			return append(dst, 0)
		}
	}
}

// unstuff decodes in place, and returns nil if a block is shorter than its code.
func unstuff(in []byte) []byte {
	out := in[:0]
	for len(in) > 0 {
		code := int(in[0])
		if code > len(in) {
			return nil
		}
		out = append(out, in[1:code]...)
		in = in[code:]
		if code <= cobsBlock && len(in) > 0 {
			out = append(out, 0)
		}
	}
	return out
}
