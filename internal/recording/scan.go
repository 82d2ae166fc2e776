package recording

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/foxglove/mcap/go/mcap"

	"aimpipe/internal/fault"
)

// scanner makes an index from the heads of a file's MCAP records. It serves the files that have no
// usable summary: those that are still growing, are cut or damaged, or were closed without indexes.
type scanner struct {
	ctx     context.Context
	file    io.ReaderAt
	size    int64
	index   *index
	decoder decoder

	// window holds the bytes of the file from windowOffset on.
	window       []byte
	windowOffset int64

	chunks    uint32
	inSummary bool
	// listsChannels is set if the summary repeats the channels, which other tools keep inside chunks.
	listsChannels bool
	// disorderly is set if the times in a chunk's head cannot be right.
	disorderly bool
	// afterDamage holds the numbers of the blocks before which something had to be skipped.
	afterDamage map[int]bool
}

func scan(ctx context.Context, file io.ReaderAt, size int64) (*index, error) {
	x := &index{times: never, cut: true, channels: map[uint16]channel{}}
	s := &scanner{ctx: ctx, file: file, size: size, index: x, afterDamage: map[int]bool{}}
	defer s.decoder.close()
	if start := s.peek(0, len(mcap.Magic)); !bytes.HasPrefix(mcap.Magic, start) {
		return nil, fault.Invalid("it is not an MCAP file").WithHint("name a file or a folder that aimpipe record wrote, or an MCAP file of JSON messages")
	}
	for offset := int64(len(mcap.Magic)); offset < size && x.cut; {
		next, err := s.record(offset)
		if errors.Is(err, errDamaged) {
			next, err = s.skipDamage(offset), ctx.Err()
		}
		if err != nil {
			return nil, err
		}
		offset = next
	}
	return x, s.verifyTimes()
}

// peek returns the bytes at an offset, or as many of them as can be read.
func (s *scanner) peek(offset int64, n int) []byte {
	const windowSize = 16 << 10
	if offset < s.windowOffset || offset+int64(n) > s.windowOffset+int64(len(s.window)) {
		length := int(min(int64(max(n, windowSize)), s.size-offset))
		s.window = slices.Grow(s.window[:0], length)[:length]
		read, _ := s.file.ReadAt(s.window, offset) // What cannot be read counts as cut off.
		s.window, s.windowOffset = s.window[:read], offset
	}
	rest := s.window[offset-s.windowOffset:]
	return rest[:min(n, len(rest))]
}

// record takes in the MCAP record at an offset, and returns the offset of the next one.
func (s *scanner) record(offset int64) (next int64, err error) {
	head := s.peek(offset, longestHead)
	op, length, ok := frame(head, s.size-offset)
	// In a file of ours, an opcode that MCAP does not define is a changed byte. Other tools may define their own.
	if !ok || op > mcap.OpDataEnd && s.index.about != nil {
		return 0, errDamaged
	}
	next = offset + frameSize + length
	body := head[frameSize:min(int64(len(head)), frameSize+length)]
	switch op {
	case mcap.OpChunk:
		c, ok := parseChunk(body, length)
		if !ok {
			return 0, errDamaged
		}
		s.chunks++
		goesBack := s.index.about != nil && c.times.first < s.index.times.last
		s.disorderly = s.disorderly || goesBack || c.times.first < 0 || c.times.isEmpty()
		err = s.add(block{times: c.times, offset: offset, length: next - offset, size: c.size})
	case mcap.OpMessage:
		m, ok := parseMessage(body)
		if !ok {
			return 0, errDamaged
		}
		err = s.add(block{times: span{m.at, m.at}, offset: offset, length: next - offset, size: uint64(length)})
	case mcap.OpMessageIndex:
		if len(body) < indexHeadSize || int64(le.Uint32(body[2:])) != length-indexHeadSize {
			return 0, errDamaged
		}
	case mcap.OpChannel, mcap.OpMetadata, mcap.OpStatistics:
		const longest = 1 << 20
		if length <= longest {
			err = s.describe(op, s.peek(offset+frameSize, int(length)))
		}
	case mcap.OpDataEnd:
		s.inSummary = true
	case mcap.OpFooter:
		s.index.cut = next+int64(len(mcap.Magic)) != s.size
		next = s.size
	}
	return next, err
}

// add appends a block to the index. Small ones are joined, since an open file has a chunk for every second.
func (s *scanner) add(b block) error {
	x := s.index
	x.times = x.times.join(b.times)
	if n := len(x.blocks); n > 0 && !s.afterDamage[n] {
		last := &x.blocks[n-1]
		length := b.offset + b.length - last.offset
		if length <= blockSize && max(last.size, b.size, last.size+b.size) <= blockSize {
			*last = block{times: last.times.join(b.times), offset: last.offset, length: length, size: last.size + b.size}
			return nil
		}
	}
	if len(x.blocks) == maxBlocks {
		return fault.New(fault.CodeLimit, "it has more than the limit of %d chunks", maxBlocks).WithHint("split the file")
	}
	x.blocks = append(x.blocks, b)
	return s.ctx.Err()
}

// describe takes in an MCAP record that says something about the messages.
func (s *scanner) describe(op mcap.OpCode, body []byte) error {
	x := s.index
	switch op {
	case mcap.OpChannel:
		c, ok := parse(mcap.ParseChannel, body)
		if !ok {
			return errDamaged
		}
		s.listsChannels = s.inSummary
		earlier, known := x.channels[c.ID]
		if !known {
			x.channels[c.ID] = channelOf(c)
			return s.decoder.account.Reserve(len(body))
		}
		if earlier != channelOf(c) && len(x.damage) == 0 {
			x.damage = append(x.damage, damage{x.times, errors.New("a channel has two names")})
		}
	case mcap.OpMetadata:
		m, ok := parse(mcap.ParseMetadata, body)
		if !ok {
			return errDamaged
		}
		if m.Name == aboutName && x.about == nil {
			x.about = m.Metadata
		}
	case mcap.OpStatistics:
		if counts, ok := parse(mcap.ParseStatistics, body); ok && counts.ChunkCount > s.chunks && len(s.afterDamage) == 0 {
			x.damage = append(x.damage, damage{x.times, errors.New("a chunk is missing")})
		}
	}
	return nil
}

// skipDamage returns the offset of the next whole chunk, which the name of its compression gives
// away, or else the file's end.
func (s *scanner) skipDamage(from int64) int64 {
	const step, nameAt = 64 << 10, frameSize + chunkHeadSize - 4
	for offset := from + 1; offset < s.size && s.ctx.Err() == nil; offset += step {
		data := s.peek(offset, step+longestHead)
		for i := 0; i < step && i+nameAt < len(data); i++ {
			name := data[i+nameAt:]
			if !bytes.HasPrefix(name, []byte("\x04\x00\x00\x00zstd")) && !bytes.HasPrefix(name, []byte("\x03\x00\x00\x00lz4")) {
				continue
			}
			op, length, ok := frame(data[i:], s.size-offset-int64(i))
			if _, whole := parseChunk(data[i+frameSize:], length); ok && whole && op == mcap.OpChunk {
				s.afterDamage[len(s.index.blocks)] = true
				return offset + int64(i)
			}
		}
	}
	return s.size
}

// verifyTimes unpacks the blocks whose heads do not say enough, and works out the times of what was skipped.
//
// No checksum covers the times in a chunk's head, so those of the first and the last block, which
// are the file's, are always taken from the messages. Every block is unpacked if a head is plainly
// wrong, or if the channels may be hidden inside the chunks.
func (s *scanner) verifyTimes() error {
	x := s.index
	unpackAll := s.disorderly || x.about == nil && !s.listsChannels
	scanned := x.blocks
	x.times, x.blocks = never, nil
	lostBefore := map[int]error{}
	for i, b := range scanned {
		if s.afterDamage[i] {
			lostBefore[len(x.blocks)] = errDamaged
		}
		if unpackAll || i == 0 || i == len(scanned)-1 {
			times, damaged, err := s.unpack(b)
			if err != nil {
				return err
			}
			for _, part := range damaged {
				if s.disorderly || part.times.first == 0 {
					lostBefore[len(x.blocks)] = part.cause
				} else {
					times = times.join(part.times) // A read of that time then meets the damage, and reports it.
				}
			}
			b.times = times
		}
		if !b.times.isEmpty() {
			x.blocks = append(x.blocks, b)
			x.times = x.times.join(b.times)
		}
	}
	for i := range len(x.blocks) + 1 {
		if cause := lostBefore[i]; cause != nil {
			x.damage = append(x.damage, damage{x.timeBefore(i), cause})
		}
	}
	return nil
}

// unpack takes in a block's channels, and returns the times of its messages.
func (s *scanner) unpack(b block) (times span, damaged []damage, err error) {
	times = never
	damaged, err = s.decoder.records(s.ctx, s.file, b, func(op mcap.OpCode, body []byte) error {
		if m, ok := parseMessage(body); ok && op == mcap.OpMessage {
			times = times.join(span{m.at, m.at})
		}
		if op != mcap.OpChannel {
			return nil
		}
		err := s.describe(op, body)
		if errors.Is(err, errDamaged) {
			return damage{cause: err}
		}
		return err
	})
	return times, damaged, err
}

// timeBefore returns the time between block i and the one before it.
func (x *index) timeBefore(i int) span {
	switch {
	case len(x.blocks) == 0:
		return never
	case i == 0:
		return span{x.blocks[0].times.first, x.blocks[0].times.first}
	case i == len(x.blocks):
		return span{x.blocks[i-1].times.last, x.blocks[i-1].times.last}
	}
	a, b := x.blocks[i-1].times.last, x.blocks[i].times.first
	return span{min(a, b), max(a, b)}
}
