package recording

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/foxglove/mcap/go/mcap"

	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
)

// maxBlocks bounds an index. A file needs 32 GiB of messages to have that many.
const maxBlocks = 1 << 17

// index says what a file holds, and where. It does not change once it is made.
type index struct {
	span
	about    map[string]string // nil in another tool's file
	channels map[uint16]channel
	topics   map[topic]bool // of the channels in JSON
	blocks   []block        // those with messages, in the file's order
	// damage is the times of the parts that cannot be read, and cut is set if the file's end is missing.
	damage []damage
	cut    bool
	size   int // about what the index itself takes
}

type channel struct {
	topic
	isJSON bool
}

type damage struct {
	span
	cause error
}

// scanner makes an index from the heads of a file's records. It needs no summary, so that a file
// which is cut or still growing is read like any other.
type scanner struct {
	*index
	ctx     context.Context
	file    io.ReaderAt
	end     int64
	decoder decoder

	window       []byte
	windowOffset int64
	chunks       uint32
	// afterData is set from the summary on, and summarized if that repeats the channels.
	afterData, summarized bool
	// lostBefore are the numbers of the blocks before which something cannot be read.
	lostBefore []int
	disorderly bool
}

func scan(ctx context.Context, file io.ReaderAt, size int64) (*index, error) {
	s := &scanner{ctx: ctx, file: file, end: size, index: &index{span: never, cut: true, channels: map[uint16]channel{}, topics: map[topic]bool{}}}
	defer s.decoder.close()
	if start := s.peek(0, len(mcap.Magic)); !bytes.HasPrefix(mcap.Magic, start) {
		return nil, fault.Invalid("it is not an MCAP file").WithHint("name a file or a folder that aimpipe record wrote, or an MCAP file of JSON messages")
	}
	for offset := int64(len(mcap.Magic)); offset < size && s.cut; {
		next, err := s.record(offset)
		if isUnreadable(err) {
			next, err = s.skipDamage(offset), ctx.Err()
		}
		if err != nil {
			return nil, err
		}
		offset = next
	}
	if found := s.about[aboutVersion]; s.about != nil && found != version {
		return nil, fault.New(fault.CodeUnsupported, "it has the format %s, and this aimpipe reads %s", fault.Quote(found), version).WithHint("use a newer aimpipe")
	}
	return s.index, s.finish()
}

// peek returns the bytes at an offset, or as many of them as can be read.
func (s *scanner) peek(offset int64, n int) []byte {
	const windowSize = 16 << 10
	if offset < s.windowOffset || offset+int64(n) > s.windowOffset+int64(len(s.window)) {
		s.window = slices.Grow(s.window[:0], max(n, windowSize))[:min(int64(max(n, windowSize)), s.end-offset)]
		read, _ := s.file.ReadAt(s.window, offset) // what is missing counts as cut off
		s.window, s.windowOffset = s.window[:read], offset
	}
	rest := s.window[offset-s.windowOffset:]
	return rest[:min(n, len(rest))]
}

// record takes in the record at an offset, and returns the next one's.
func (s *scanner) record(offset int64) (next int64, err error) {
	head := s.peek(offset, longestHead)
	op, length, ok := frame(head, s.end-offset)
	if !ok {
		return 0, unreadable{errDamaged}
	}
	next = offset + frameSize + length
	b, body := block{offset: offset, length: next - offset}, head[frameSize:min(int64(len(head)), frameSize+length)]
	switch op {
	case mcap.OpChunk:
		c, ok := parseChunk(body, length)
		if !ok {
			return 0, unreadable{errDamaged}
		}
		s.chunks++
		s.disorderly = s.disorderly || c.first < 0 || c.isEmpty() || s.about != nil && c.first < s.last
		b.span, b.size = c.span, c.size
		return next, s.add(b)
	case mcap.OpMessage:
		m, ok := parseMessage(body)
		if !ok {
			return 0, unreadable{errDamaged}
		}
		b.span, b.size = span{m.at, m.at}, uint64(length)
		return next, s.add(b)
	case mcap.OpChannel, mcap.OpMetadata, mcap.OpStatistics:
		const longest = 1 << 20
		if length <= longest {
			return next, s.describe(op, s.peek(offset+frameSize, int(length)))
		}
	case mcap.OpDataEnd:
		s.afterData = true
	case mcap.OpFooter:
		if next+int64(len(mcap.Magic)) != s.end {
			return s.end, nil
		}
		s.cut = false
	default:
		if s.about != nil && !s.afterData { // we write no other
			return 0, unreadable{errDamaged}
		}
	}
	return next, nil
}

func (s *scanner) add(b block) error {
	s.span = s.join(b.span)
	if n := len(s.blocks); n > 0 && !slices.Contains(s.lostBefore[max(0, len(s.lostBefore)-1):], n) {
		last := &s.blocks[n-1]
		if length := b.offset + b.length - last.offset; length <= blockSize && max(last.size, b.size, last.size+b.size) <= blockSize {
			last.span, last.length, last.size = last.join(b.span), length, last.size+b.size
			return nil
		}
	}
	if len(s.blocks) == maxBlocks {
		return fault.New(fault.CodeLimit, "it has more than the limit of %d chunks", maxBlocks).WithHint("split the file")
	}
	s.blocks = append(s.blocks, b)
	return errors.Join(s.ctx.Err(), s.hold(64))
}

func (s *scanner) hold(bytes int) error {
	s.size += bytes
	if s.decoder.account.Reserve(bytes) != nil {
		return memory.Full()
	}
	return nil
}

// describe takes in a record that says something about the messages.
func (s *scanner) describe(op mcap.OpCode, body []byte) error {
	switch op {
	case mcap.OpChannel:
		c, ok := parse(mcap.ParseChannel, body)
		if !ok {
			return unreadable{errDamaged}
		}
		s.summarized = s.afterData
		return s.addChannel(c)
	case mcap.OpMetadata:
		m, ok := parse(mcap.ParseMetadata, body)
		if !ok {
			return unreadable{errDamaged}
		}
		if m.Name == aboutName && s.about == nil {
			s.about = m.Metadata
			return s.hold(len(body))
		}
	case mcap.OpStatistics:
		if counts, ok := parse(mcap.ParseStatistics, body); ok && counts.ChunkCount > s.chunks && s.lostBefore == nil {
			s.damage = append(s.damage, damage{s.span, errors.New("a chunk is missing")})
		}
	}
	return nil
}

func (s *scanner) addChannel(c *mcap.Channel) error {
	found := channel{topic{c.Topic, c.Metadata[aboutName] != ""}, c.MessageEncoding == "json"}
	if earlier, known := s.channels[c.ID]; known {
		if earlier != found && len(s.damage) == 0 {
			s.damage = append(s.damage, damage{s.span, errors.New("a channel has two names")})
		}
		return nil
	}
	s.channels[c.ID] = found
	if found.isJSON {
		s.topics[found.topic] = true
	}
	return s.hold(len(c.Topic) + 128)
}

// skipDamage returns the offset of the next whole chunk, which its compression's name gives away, or the file's end.
func (s *scanner) skipDamage(from int64) int64 {
	const step, nameAt = 64 << 10, frameSize + chunkHeadSize - 4
	for offset := from + 1; offset < s.end && s.ctx.Err() == nil; offset += step {
		data := s.peek(offset, step+longestHead)
		for i := 0; i < step && i+nameAt < len(data); i++ {
			if name := data[i+nameAt:]; !bytes.HasPrefix(name, []byte("\x04\x00\x00\x00zstd")) && !bytes.HasPrefix(name, []byte("\x03\x00\x00\x00lz4")) {
				continue
			}
			op, length, ok := frame(data[i:], s.end-offset-int64(i))
			if _, whole := parseChunk(data[i+frameSize:], length); ok && whole && op == mcap.OpChunk {
				s.lostBefore = slices.Compact(append(s.lostBefore, len(s.blocks)))
				return offset + int64(i)
			}
		}
	}
	return s.end
}

// finish opens the blocks whose heads do not say enough. No checksum covers a chunk's times, and
// other tools keep channels inside chunks.
func (s *scanner) finish() error {
	all := s.disorderly || s.about == nil && !s.summarized
	s.span = never
	var kept []block
	lost := map[int]error{}
	for i, b := range s.blocks {
		if _, isLost := slices.BinarySearch(s.lostBefore, i); isLost {
			lost[len(kept)] = errDamaged
		}
		if all || i == 0 || i == len(s.blocks)-1 {
			var err error
			b.span, err = s.open(b)
			if err != nil && !isUnreadable(err) {
				return err
			}
			if err != nil && b.isEmpty() {
				lost[len(kept)] = err
			}
		}
		if !b.isEmpty() {
			kept, s.span = append(kept, b), s.join(b.span)
		}
	}
	s.blocks = kept
	for i := range len(kept) + 1 {
		if cause := lost[i]; cause != nil {
			s.damage = append(s.damage, damage{s.between(i), cause})
		}
	}
	return nil
}

// between returns the time from the block before i to i.
func (x *index) between(i int) span {
	switch {
	case len(x.blocks) == 0:
		return never
	case i == 0:
		return span{x.blocks[0].first, x.blocks[0].first}
	case i == len(x.blocks):
		return span{x.blocks[i-1].last, x.blocks[i-1].last}
	}
	a, b := x.blocks[i-1].last, x.blocks[i].first
	return span{min(a, b), max(a, b)}
}

// open takes in a block's channels, and returns the times of its messages.
func (s *scanner) open(b block) (span, error) {
	times := never
	err := s.decoder.read(s.ctx, s.file, b, func(op mcap.OpCode, body []byte) error {
		if op == mcap.OpChannel {
			return s.describe(op, body)
		}
		if m, ok := parseMessage(body); ok && op == mcap.OpMessage {
			times = times.join(span{m.at, m.at})
		}
		return nil
	})
	return times, err
}
