package recording

import (
	"context"
	"hash/crc32"
	"io"
	"maps"
	"slices"

	"github.com/foxglove/mcap/go/mcap"

	"aimpipe/internal/fault"
)

const (
	// blockSize is what a chunk of ours holds, and what smaller records are read together up to.
	blockSize = 256 << 10
	// maxBlocks bounds an index. A file needs 32 GiB of messages to have that many.
	maxBlocks = 1 << 17
)

// index says what a file holds, and where. It does not change once it is made.
type index struct {
	times    span
	about    map[string]string // nil in another tool's file
	channels map[uint16]channel
	blocks   []block // those with messages, in the file's order
	// damage is what is known to be unreadable without unpacking the chunks.
	damage []damage
	cut    bool // the file's end is missing
	// summarized is set if the index was made from the summary.
	summarized bool
}

type channel struct {
	topic  topic
	isJSON bool
}

// block is a run of MCAP records in a file, which are read together.
type block struct {
	times          span
	offset, length int64
	size           uint64 // with its chunks unpacked
	// channels are those that have messages in the block. It is nil if the file does not say.
	channels []uint16
}

// channelSet has an entry for each channel id up to the highest in the set, which is the channel's
// topic, or nil if the channel is not in the set. It is looked up for every message, which a map is too slow for.
type channelSet []*topic

func (s channelSet) topicOf(id uint16) *topic {
	if int(id) >= len(s) {
		return nil
	}
	return s[id]
}

// mayBeIn reports whether the block is worth unpacking for these channels.
func (s channelSet) mayBeIn(b block) bool {
	if b.channels == nil {
		return len(s) > 0
	}
	return slices.ContainsFunc(b.channels, func(id uint16) bool { return s.topicOf(id) != nil })
}

// choose returns the channels of JSON messages whose topics are wanted.
func (x *index) choose(isWanted func(topic) bool) (set channelSet) {
	for id, c := range x.channels {
		if c.isJSON && isWanted(c.topic) {
			set = append(set, make(channelSet, max(0, int(id)+1-len(set)))...)
			set[id] = &c.topic
		}
	}
	return set
}

func (x *index) only(wanted topic) channelSet {
	return x.choose(func(t topic) bool { return t == wanted })
}

func (x *index) allChannels() channelSet { return x.choose(func(topic) bool { return true }) }

// bytes returns about how much memory the index takes.
func (x *index) bytes() int {
	size := 0
	for _, b := range x.blocks {
		size += 64 + 2*len(b.channels)
	}
	for _, c := range x.channels {
		size += 128 + len(c.topic.name)
	}
	return size
}

func channelOf(c *mcap.Channel) channel {
	return channel{topic{c.Topic, c.Metadata[aboutName] != ""}, c.MessageEncoding == "json"}
}

// aboutIn returns our metadata if it is among some MCAP records, which may be cut off.
func aboutIn(records []byte) (about map[string]string) {
	_ = eachRecord(records, func(op mcap.OpCode, body []byte) error {
		if op != mcap.OpMetadata {
			return nil
		}
		if m, ok := parse(mcap.ParseMetadata, body); ok && m.Name == aboutName {
			about = m.Metadata
		}
		return nil
	})
	return about
}

// readIndex takes a file's index from its summary if it can, and else scans the file.
func readIndex(ctx context.Context, file io.ReaderAt, size int64) (x *index, err error) {
	x = fromSummary(file, size)
	if x == nil {
		x, err = scan(ctx, file, size)
		if err != nil {
			return nil, err
		}
	}
	if found := x.about[aboutVersion]; x.about != nil && found != version {
		return nil, fault.New(fault.CodeUnsupported, "it has the format %s, and this aimpipe reads %s", fault.Quote(found), version).WithHint("use a newer aimpipe")
	}
	return x, nil
}

// fromSummary makes an index from the summary at the end of a closed file, which also tells the channels
// of each chunk. It returns nil unless the summary's checksum is right and its indexes account for every message.
func fromSummary(file io.ReaderAt, size int64) *index {
	var d decoder
	defer d.close()
	summary := readSummary(&d, file, size)
	x := &index{times: never, summarized: true, channels: map[uint16]channel{}}
	var counts *mcap.Statistics
	var indexed uint64
	var metadata *mcap.MetadataIndex
	err := eachRecord(summary, func(op mcap.OpCode, body []byte) error {
		switch op {
		case mcap.OpChannel:
			if c, ok := parse(mcap.ParseChannel, body); ok {
				x.channels[c.ID] = channelOf(c)
			}
		case mcap.OpStatistics:
			counts, _ = parse(mcap.ParseStatistics, body)
		case mcap.OpMetadataIndex:
			if m, ok := parse(mcap.ParseMetadataIndex, body); ok && m.Name == aboutName {
				metadata = m
			}
		case mcap.OpChunkIndex:
			c, ok := parse(mcap.ParseChunkIndex, body)
			if !ok || len(x.blocks) == maxBlocks {
				return errDamaged
			}
			if len(c.MessageIndexOffsets) == 0 {
				return nil
			}
			b := block{span{int64(c.MessageStartTime), int64(c.MessageEndTime)}, int64(c.ChunkStartOffset), int64(c.ChunkLength),
				c.UncompressedSize, slices.Collect(maps.Keys(c.MessageIndexOffsets))}
			if b.times.first < 0 || b.times.isEmpty() {
				return errDamaged
			}
			x.blocks = append(x.blocks, b)
			x.times = x.times.join(b.times)
			indexed += (c.MessageIndexLength - uint64(len(b.channels))*(frameSize+indexHeadSize)) / indexEntrySize
		}
		return nil
	})
	if err != nil || counts == nil || counts.MessageCount != indexed || int(counts.ChannelCount) != len(x.channels) {
		return nil
	}
	if metadata != nil && d.load(file, int64(metadata.Offset), int64(metadata.Length)) == nil {
		x.about = aboutIn(d.packed)
	}
	return x
}

// readSummary returns the records between a file's data and its footer, or nil if they are missing or damaged.
func readSummary(d *decoder, file io.ReaderAt, size int64) []byte {
	const checksumSize, footerSize = 4, frameSize + 8 + 8 + 4
	footerEnd := size - int64(len(mcap.Magic))
	if d.load(file, footerEnd-footerSize, footerSize) != nil || mcap.OpCode(d.packed[0]) != mcap.OpFooter {
		return nil
	}
	footer, ok := parse(mcap.ParseFooter, d.packed[frameSize:])
	if !ok || footer.SummaryStart == 0 || footer.SummaryStart > uint64(footerEnd-footerSize) {
		return nil
	}
	// The checksum covers the summary, and the footer up to the checksum itself.
	start := int64(footer.SummaryStart)
	if d.load(file, start, footerEnd-checksumSize-start) != nil || crc32.ChecksumIEEE(d.packed) != footer.SummaryCRC {
		return nil
	}
	return d.packed[:footerEnd-footerSize-start]
}
