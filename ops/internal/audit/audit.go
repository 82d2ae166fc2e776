// Package audit keeps a file with one JSON line for every change.
package audit

import (
	"errors"
	"io"
	"log/slog"
	"os"
	"os/user"
	"strconv"
	"strings"
	"sync"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/pipeline"
)

// The outcomes are equally long, so that one can be written over another.
const (
	unknown = "unknown"
	applied = "applied"
	refused = "refused"
)

// Log is the path of the audit file. The empty one records nothing.
type Log string

// Entry is a change that is about to be made.
type Entry struct {
	Op string `json:"op"`
	// Target is the instance or the file, and Record the key within an instance.
	Target string `json:"target"`
	Record string `json:"record,omitempty"`
	Change any    `json:"change"`
}

type line struct {
	Time string `json:"time"`
	Entry
	User   string `json:"user,omitempty"`
	Client string `json:"client,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Outcome comes last, where it is written over.
	Outcome string `json:"outcome"`
}

// userName is the account that aimpipe runs as. One without a name, as in a container, goes by its number.
var userName = sync.OnceValue(func() string {
	if account, err := user.Current(); err == nil {
		return account.Username
	}
	return "uid " + strconv.Itoa(os.Getuid())
})

// Apply writes the entry's line, and only then calls change. The line says "unknown" until
// change returns, which is also the truth if the program dies meanwhile. A [fault.Error]
// from change counts as refused unless its Applied says otherwise.
func (l Log) Apply(c *pipeline.Call, entry Entry, change func() error) error {
	if l == "" {
		return change()
	}
	text, err := rawjson.Marshal(line{
		Time: time.Now().UTC().Format(time.RFC3339Nano), Entry: entry,
		User: userName(), Client: c.Caller().Client, Reason: c.Reason(), Outcome: unknown,
	})
	if err != nil {
		return err
	}
	end, err := l.append(text + "\n")
	if err != nil {
		return fault.New(fault.CodeDenied, "the change was not made, because its audit line could not be written: %v", err).
			WithHint("make the file of --audit writable, and check its disk")
	}
	err = change()
	outcome := outcomeOf(err)
	if outcome != unknown && l.overwrite(end-int64(len(text))-1, text, outcome) != nil {
		// A pipe, an append-only or a rotated file cannot be amended, so it gets the line again.
		if _, err := l.append(strings.TrimSuffix(text, unknown+`"}`) + outcome + "\"}\n"); err != nil {
			slog.Error("the audit file lacks the outcome of a change", "op", entry.Op, "outcome", outcome, "error", err)
		}
	}
	return err
}

func outcomeOf(err error) string {
	e, worded := errors.AsType[*fault.Error](err)
	switch {
	case err == nil || worded && e.Applied == pipeline.AppliedYes:
		return applied
	case worded && e.Applied != pipeline.AppliedUnknown:
		return refused
	}
	return unknown
}

// append opens the file anew for each line, so that it can be rotated, and returns where the line ends.
func (l Log) append(text string) (end int64, err error) {
	file, err := os.OpenFile(string(l), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	before, err := file.Stat()
	if err != nil {
		return 0, err
	}
	if !before.Mode().IsRegular() {
		_, err := file.WriteString(text)
		return 0, err
	}
	if l.isTorn(before.Size()) {
		text = "\n" + text
	}
	written, err := file.WriteString(text)
	if err == nil {
		err = file.Sync()
	}
	if err != nil {
		takeBack(file, before.Size(), written)
		return 0, err
	}
	return file.Seek(0, io.SeekCurrent)
}

// takeBack removes what a full disk took of a line, unless another has been added meanwhile.
func takeBack(file *os.File, start int64, written int) {
	if now, err := file.Stat(); err == nil && now.Size() == start+int64(written) {
		_ = file.Truncate(start) // if it stays, the next line starts after a line break
	}
}

// isTorn reports whether the file's last line is unfinished, as after a power cut.
func (l Log) isTorn(size int64) bool {
	file, err := os.Open(string(l))
	if err != nil {
		return false
	}
	defer file.Close()
	last := make([]byte, 1)
	_, err = file.ReadAt(last, size-1)
	return err == nil && last[0] != '\n'
}

// overwrite puts the outcome into the line at start, if that is still our line.
func (l Log) overwrite(start int64, text, outcome string) error {
	file, err := os.OpenFile(string(l), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	found := make([]byte, len(text))
	if _, err := file.ReadAt(found, start); err != nil || string(found) != text {
		return errors.New("the line has moved")
	}
	_, err = file.WriteAt([]byte(outcome), start+int64(len(text)-len(unknown+`"}`)))
	return err
}
