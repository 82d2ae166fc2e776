package historyfile

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/ncruces/go-sqlite3"
	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
)

// AimDB's index has a name's rows newest first, but those of one millisecond oldest first. These
// statements follow it, forwards or backwards, so that SQLite sorts nothing.
const (
	fromIndex   = ` FROM record_history INDEXED BY idx_record_time `
	rowsOfName  = `SELECT stored_at, value_json` + fromIndex + `WHERE record_name = ? AND stored_at BETWEEN ? AND ? `
	oldestFirst = rowsOfName + `ORDER BY stored_at, id DESC`
	newestFirst = rowsOfName + `ORDER BY stored_at DESC, id`
	nextName    = `SELECT record_name, stored_at` + fromIndex + `WHERE record_name > ? ORDER BY record_name, stored_at DESC LIMIT 1`
)

// A Row is one stored value.
type Row struct {
	At time.Time
	// Data is nil if what is stored is not JSON.
	Data json.RawMessage
}

const (
	// rowBytes is what a Row takes besides its value's text.
	rowBytes = 48
	// No application stores that much under one name in a millisecond, or has that many names. A file that does would fill the memory.
	mostBytesAtOneTime = 2 * longestValue
	mostNames          = 100_000
)

// A Page asks for some of one name's rows.
type Page struct {
	Name string
	// From and To are both part of the span. A zero time leaves that end open.
	From, To time.Time
	// Newest asks for the end of the span, and not for its start.
	Newest bool
	// The page is full when it has that many Rows, or takes that many Bytes. It then still takes
	// the other rows of its last millisecond, so that the next page can start at the next one.
	Rows, Bytes int
}

// Read returns a page's rows in the order in which they were stored, and reports whether the span has more.
func (f *File) Read(ctx context.Context, page Page) (rows []Row, more bool, err error) {
	from, to := int64(math.MinInt64), int64(math.MaxInt64)
	if !page.From.IsZero() {
		from = page.From.Add(time.Millisecond - 1).UnixMilli()
	}
	if !page.To.IsZero() {
		to = page.To.UnixMilli()
	}
	sql := oldestFirst
	if page.Newest {
		sql = newestFirst
	}
	size := 0
	err = f.query(ctx, sql, []any{page.Name, from, to}, func(found *sqlite3.Stmt) bool {
		row := Row{At: time.UnixMilli(found.ColumnInt64(0))}
		isFull := len(rows) >= page.Rows || size >= page.Bytes
		if isFull && len(rows) > 0 && !row.At.Equal(rows[len(rows)-1].At) {
			more = true
			return false
		}
		if text := found.ColumnRawText(1); !rawjson.TooDeep(text) && gjson.ValidBytes(text) && utf8.Valid(text) {
			row.Data = bytes.Clone(text)
		}
		rows = append(rows, row)
		size += len(row.Data) + rowBytes
		return size <= mostBytesAtOneTime
	})
	if size > mostBytesAtOneTime {
		return nil, false, f.overLimit("%d MiB of one name in one millisecond", mostBytesAtOneTime>>20)
	}
	if page.Newest {
		slices.Reverse(rows)
	}
	reverseTies(rows)
	return rows, more, err
}

// reverseTies turns each run of rows that have one time around.
func reverseTies(rows []Row) {
	start := 0
	for end := 1; end <= len(rows); end++ {
		if end == len(rows) || !rows[end].At.Equal(rows[start].At) {
			slices.Reverse(rows[start:end])
			start = end
		}
	}
}

// Names returns the stored names, each with the time of its newest row. It takes one look into the index for each.
func (f *File) Names(ctx context.Context) (map[string]time.Time, error) {
	newest := map[string]time.Time{}
	name := ""
	for {
		known := len(newest)
		err := f.query(ctx, nextName, []any{name}, func(found *sqlite3.Stmt) bool {
			name = found.ColumnText(0)
			newest[name] = time.UnixMilli(found.ColumnInt64(1))
			return false
		})
		if err != nil || len(newest) == known {
			return newest, err
		}
		if len(newest) > mostNames {
			return nil, f.overLimit("%d names", mostNames)
		}
	}
}

func (f *File) overLimit(format string, limit int) error {
	return fault.New(fault.CodeLimit, "%s is over the limit of %s", f.Path, fmt.Sprintf(format, limit)).WithHint("check that AimDB has written it")
}
