// Package historytest writes history files for tests, as AimDB's SQLite backend does.
package historytest

import (
	"testing"

	"github.com/ncruces/go-sqlite3"

	"aimpipe/internal/sample"
)

const schema = `
	PRAGMA journal_mode = WAL;
	PRAGMA synchronous = OFF;
	CREATE TABLE IF NOT EXISTS record_history (
		id INTEGER PRIMARY KEY AUTOINCREMENT, record_name TEXT NOT NULL, value_json TEXT NOT NULL, stored_at INTEGER NOT NULL);
	CREATE INDEX IF NOT EXISTS idx_record_time ON record_history(record_name, stored_at DESC);`

// A Writer has a history file open, as a running application has. It is closed when its test ends, at the latest.
type Writer struct {
	t          testing.TB
	connection *sqlite3.Conn
}

// Open opens or creates the file at a path, and stores the samples in it.
func Open(t testing.TB, path string, samples ...sample.Event) *Writer {
	t.Helper()
	w := &Writer{t: t}
	var err error
	w.connection, err = sqlite3.Open(path)
	w.check(err)
	t.Cleanup(w.Close)
	w.Exec(schema)
	w.Store(samples...)
	return w
}

// Store adds the samples under their keys, in one transaction.
func (w *Writer) Store(samples ...sample.Event) {
	w.t.Helper()
	insert, _, err := w.connection.Prepare(`INSERT INTO record_history (record_name, value_json, stored_at) VALUES (?, ?, ?)`)
	w.check(err)
	defer insert.Close()
	w.Exec("BEGIN")
	for _, e := range samples {
		w.check(insert.BindText(1, e.Key))
		w.check(insert.BindText(2, string(e.Data)))
		w.check(insert.BindInt64(3, e.At.UnixMilli()))
		w.check(insert.Exec())
	}
	w.Exec("COMMIT")
}

// Exec runs any statements.
func (w *Writer) Exec(sql string) {
	w.t.Helper()
	w.check(w.connection.Exec(sql))
}

// Close ends the writing as an application that stops does, which removes the side files.
func (w *Writer) Close() { w.check(w.connection.Close()) }

func (w *Writer) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}
