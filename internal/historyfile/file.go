// Package historyfile reads the SQLite file in which AimDB's persistence stores values, while the
// application goes on writing to it. It creates no file, and can write to none that holds values.
package historyfile

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/ncruces/go-sqlite3"

	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
)

const (
	// connectionBytes is about what SQLite takes for an open file, half of it as a cache of pages.
	connectionBytes = 1 << 20
	// longestValue keeps one damaged row from taking all the memory.
	longestValue = 16 << 20
	// busyWait is how long a read waits while the application recovers or closes the file.
	busyWait = 2 * time.Second
)

// A File is an open history file. It is safe for concurrent use.
type File struct {
	// Path is the file's name as it was given.
	Path string
	// InUse is set if the side files of SQLite show that an application has the file open, or died while it had.
	InUse bool

	opened  fs.FileInfo
	account memory.Account

	mu         sync.Mutex
	connection *sqlite3.Conn
	statements map[string]*sqlite3.Stmt // by their SQL
}

// IsSQLite reports whether a path names a plain file that begins as a SQLite database does.
func IsSQLite(path string) bool {
	const magic = "SQLite format 3\x00"
	// Opening a named pipe would wait for ever.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, int64(len(magic)))) // What cannot be read does not match.
	return string(start) == magic
}

// Open opens a file, and checks that it has AimDB's table. The caller must close it.
func Open(ctx context.Context, path string) (*File, error) {
	f := &File{Path: path, statements: map[string]*sqlite3.Stmt{}}
	err := f.connect()
	if err == nil {
		err = f.checkTable(ctx)
	}
	if err != nil {
		f.Close()
		return nil, f.explain(ctx, err)
	}
	return f, nil
}

func (f *File) connect() error {
	// The side files lie beside the file itself, and not beside a link to it.
	path, err := filepath.EvalSymlinks(f.Path)
	if err != nil {
		return err
	}
	f.opened, err = os.Stat(path)
	if err != nil {
		return err
	}
	if !f.opened.Mode().IsRegular() {
		return f.notAHistory("it is not a plain file")
	}
	if err := f.account.Reserve(connectionBytes); err != nil {
		return err
	}
	// SQLite would create the side files that are missing, and as ours they could lock the application out.
	// Without them nobody is writing, so the file can be read without them, and without locks.
	settings := url.Values{"vfs": {readOnlyVFSName}}
	switch {
	case !exists(path + "-wal"):
		settings.Set("immutable", "1")
	case !exists(path + "-shm"):
		settings.Set(withoutLocks, "1")
		settings.Set("_pragma", "locking_mode(exclusive)") // This keeps the index of the log in memory.
	default:
		f.InUse = true
	}
	// A path on Windows starts with its drive, before which a URI needs a slash too.
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: settings.Encode()}
	f.connection, err = sqlite3.OpenFlags(uri.String(), sqlite3.OPEN_READONLY|sqlite3.OPEN_URI)
	if err != nil {
		return err
	}
	if _, err := f.connection.Config(sqlite3.DBCONFIG_NO_CKPT_ON_CLOSE, true); err != nil {
		return err
	}
	f.connection.Limit(sqlite3.LIMIT_LENGTH, longestValue)
	if err := f.connection.BusyTimeout(busyWait); err != nil {
		return err
	}
	return f.connection.Exec("PRAGMA cache_size = -512")
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// checkTable refuses a database of another kind. Without AimDB's index, each read would go through the whole table.
func (f *File) checkTable(ctx context.Context) error {
	const table = `SELECT 1 FROM sqlite_schema WHERE type = 'index' AND tbl_name = 'record_history' AND name = ?`
	found := false
	err := f.query(ctx, table, "idx_record_time", nil, func(*sqlite3.Stmt) bool {
		found = true
		return false
	})
	if err == nil && !found {
		return f.notAHistory("it has no table record_history with the index idx_record_time")
	}
	return err
}

// Close closes the file. No read may follow.
func (f *File) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	// Nothing was written, so nothing can be lost.
	for _, statement := range f.statements {
		_ = statement.Close()
	}
	_ = f.connection.Close()
	f.account.ReleaseAll()
}

// query binds a name and times to a statement, and hands take its rows until that returns false. That is one
// transaction, which keeps the application from starting its log afresh, so take must not go on for long.
func (f *File) query(ctx context.Context, sql, name string, times []int64, take func(row *sqlite3.Stmt) bool) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.connection.SetInterrupt(ctx)
	statement := f.statements[sql]
	if statement == nil {
		statement, _, err = f.connection.Prepare(sql)
		if err != nil {
			return f.explain(ctx, err)
		}
		f.statements[sql] = statement
	}
	err = statement.BindText(1, name)
	for i, at := range times {
		err = cmp.Or(err, statement.BindInt64(2+i, at))
	}
	if err != nil {
		return f.explain(ctx, err)
	}
	for statement.Step() {
		if !take(statement) {
			break
		}
	}
	err = statement.Err()
	_ = statement.Reset() // It ends the transaction, and only repeats that error.
	if !f.InUse && f.hasChanged() {
		return fault.New(fault.CodeConflict, "%s changed while it was read, as when its application starts", f.Path).WithHint("ask again")
	}
	return f.explain(ctx, err)
}

// hasChanged reports whether somebody has written to a file that is read without locks.
func (f *File) hasChanged() bool {
	now, err := os.Stat(f.Path)
	return err == nil && !now.ModTime().Equal(f.opened.ModTime())
}

func (f *File) notAHistory(why string) error {
	return fault.Invalid("%s is not a history file of AimDB: %s", f.Path, why).
		WithHint("name the file that the application gives to SqliteBackend::new")
}

// explain words an error of SQLite or of the operating system.
func (f *File) explain(ctx context.Context, err error) error {
	if _, isWorded := errors.AsType[*fault.Error](err); err == nil || isWorded {
		return err
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, fs.ErrNotExist):
		return fault.New(fault.CodeNotFound, "there is no history file at %s", f.Path).WithHint("check the path; the application creates the file when it starts")
	case errors.Is(err, fs.ErrPermission) || errors.Is(err, sqlite3.CANTOPEN):
		return fault.New(fault.CodeDenied, "the history file %s cannot be opened: %v", f.Path, err).
			WithHint("run aimpipe as a user who may read it, and its -wal and -shm files")
	case errors.Is(err, sqlite3.NOTADB):
		return f.notAHistory("it is not a SQLite database")
	case errors.Is(err, sqlite3.ERROR):
		return f.notAHistory(err.Error())
	case errors.Is(err, sqlite3.CORRUPT):
		return fault.Invalid("the history file %s is damaged: %v", f.Path, err).
			WithHint("if it is a copy, make it anew with the command .backup of sqlite3; else .recover saves what is left")
	case errors.Is(err, sqlite3.BUSY):
		return fault.New(fault.CodeConflict, "another program has locked the history file %s", f.Path).WithHint("ask again when it has finished")
	}
	return fault.Invalid("the history file %s cannot be read: %v", f.Path, err).WithHint("check the file and its disk")
}
