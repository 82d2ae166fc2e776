package source

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"slices"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
	"aimpipe/internal/sample"
)

// A spool keeps the pages of histories, which arrive newest first, until they can be replayed oldest
// first. The first few megabytes stay in memory. The rest goes to a temporary file that has no name.
type spool struct {
	account  memory.Account
	inMemory int
	file     *os.File
	fileSize int64
}

const (
	mostSpooledInMemory = 2 << 20
	// A spooled row is its time in microseconds, the length of its value, and the value.
	rowHeaderBytes = 8 + 4
)

// add keeps the rows of one page, and returns where they are.
func (s *spool) add(rows []aimx.HistoryRow) (*io.SectionReader, error) {
	var page []byte
	for _, row := range rows {
		page = binary.LittleEndian.AppendUint64(page, uint64(row.At.UnixMicro()))
		page = binary.LittleEndian.AppendUint32(page, uint32(len(row.Data)))
		page = append(page, row.Data...)
	}
	size := int64(len(page))
	if s.inMemory+cap(page) <= mostSpooledInMemory && s.account.Reserve(cap(page)) == nil {
		s.inMemory += cap(page)
		return io.NewSectionReader(bytes.NewReader(page), 0, size), nil
	}
	if err := s.write(page); err != nil {
		return nil, fault.New(fault.CodeLimit, "a long history needs a temporary file, which cannot be written: %v", err).
			WithHint("ask for a shorter span, or set TMPDIR to a folder with room")
	}
	s.fileSize += size
	return io.NewSectionReader(s.file, s.fileSize-size, size), nil
}

func (s *spool) write(page []byte) (err error) {
	if s.file == nil {
		s.file, err = os.CreateTemp("", "aimpipe-history-")
		if err != nil {
			return err
		}
		// Without a name, the file is gone even if the process is killed. Windows refuses, so close tries again.
		_ = os.Remove(s.file.Name())
	}
	_, err = s.file.Write(page)
	return err
}

func (s *spool) close() {
	s.account.ReleaseAll()
	if s.file != nil {
		_ = s.file.Close() // its content is no longer wanted
		_ = os.Remove(s.file.Name())
	}
}

// replay yields the rows of a record's spooled pages, which are given newest first, as samples in order of time.
func replay(key string, pages []*io.SectionReader) events {
	return stream(func(emit func(sample.Event) error) error {
		var oldestFirst []io.Reader
		for _, page := range slices.Backward(pages) {
			oldestFirst = append(oldestFirst, page)
		}
		rows := bufio.NewReader(io.MultiReader(oldestFirst...))
		header := make([]byte, rowHeaderBytes)
		for {
			_, err := io.ReadFull(rows, header)
			if err == io.EOF {
				return nil
			}
			if err != nil {
				return err
			}
			at := time.UnixMicro(int64(binary.LittleEndian.Uint64(header)))
			data := make([]byte, binary.LittleEndian.Uint32(header[8:]))
			if _, err := io.ReadFull(rows, data); err != nil {
				return err
			}
			if err := emit(sample.Event{At: at, Key: key, Data: data}); err != nil {
				return err
			}
		}
	})
}
