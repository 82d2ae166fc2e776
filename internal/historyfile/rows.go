package historyfile

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/tidwall/pretty"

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
	// latestTime is the end of the year 9999, in Unix milliseconds. A later one is in a smaller unit.
	latestTime = 253_402_300_799_999
)

// A Query asks for one name's rows.
type Query struct {
	Name string
	// From and To are both part of the span. A zero time leaves that end open.
	From, To time.Time
	// Last, if set, asks for only that many rows from the end of the span, newest first.
	Last int
	// PageBytes is about how much is read in one transaction. With 0 that is one row.
	PageBytes int
}

// Rows yields a query's rows in the order in which they were stored, or with Last in the reverse. It reads
// them a page at a time, so no transaction is open while the caller works. It ends after an error.
func (f *File) Rows(ctx context.Context, q Query) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		from, to := int64(math.MinInt64), int64(math.MaxInt64)
		if !q.From.IsZero() {
			from = q.From.Add(time.Millisecond - 1).UnixMilli()
		}
		if !q.To.IsZero() {
			to = q.To.UnixMilli()
		}
		sql, left := oldestFirst, math.MaxInt
		if q.Last > 0 {
			sql, left = newestFirst, q.Last
		}
		for more := true; more && left > 0; {
			var rows []Row
			var err error
			rows, more, err = f.readPage(ctx, sql, q.Name, []int64{from, to}, left, q.PageBytes)
			if err != nil {
				yield(Row{}, err)
				return
			}
			for _, row := range rows[:min(len(rows), left)] {
				if !yield(row, nil) {
					return
				}
				if q.Last > 0 {
					to = row.At.UnixMilli() - 1
				} else {
					from = row.At.UnixMilli() + 1
				}
			}
			left -= len(rows)
		}
	}
}

// readPage reads until it has so many rows or bytes, and reports whether there are more. It also takes
// the other rows of its last millisecond, so that the next page can start at the next one.
func (f *File) readPage(ctx context.Context, sql, name string, times []int64, mostRows, mostBytes int) (rows []Row, more bool, err error) {
	size := 0
	err = f.query(ctx, sql, name, times, func(found *sqlite3.Stmt) bool {
		row := Row{At: time.UnixMilli(found.ColumnInt64(0))}
		isFull := len(rows) >= mostRows || size >= mostBytes
		if isFull && len(rows) > 0 && !row.At.Equal(rows[len(rows)-1].At) {
			more = true
			return false
		}
		if text := found.ColumnRawText(1); rawjson.IsSound(text) {
			row.Data = pretty.Ugly(text) // This copies it, and takes out the line breaks that another program may have stored.
		}
		rows = append(rows, row)
		size += len(row.Data) + rowBytes
		return size <= mostBytesAtOneTime
	})
	if size > mostBytesAtOneTime {
		return nil, false, f.overLimit("%d MiB of one name in one millisecond", mostBytesAtOneTime>>20)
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
		wrongTime := ""
		err := f.query(ctx, nextName, name, nil, func(found *sqlite3.Stmt) bool {
			name = found.ColumnText(0)
			isInteger := found.ColumnType(1) == sqlite3.INTEGER // Reading the column may convert it.
			newest[name] = time.UnixMilli(found.ColumnInt64(1))
			// A text sorts after every number, so a name's newest row shows whether another program has stored one.
			if !isInteger || found.ColumnInt64(1) > latestTime {
				wrongTime = found.ColumnText(1)
			}
			return false
		})
		if wrongTime != "" {
			return nil, fault.Invalid("in %s a row of %s has the time %s, which is not in Unix milliseconds", f.Path, fault.Quote(name), fault.Quote(wrongTime)).
				WithHint("mend or delete such rows in the column stored_at of record_history")
		}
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
