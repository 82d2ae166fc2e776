package audit

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

// Write is a line of the file about a change that was made, or may have been.
type Write struct {
	Time                 time.Time
	Op, Target, Record   string
	User, Client, Reason string
	Change               json.RawMessage
	Outcome              string
}

// InDoubt reports whether the request left and no answer came.
func (w Write) InDoubt() bool { return w.Outcome == unknown }

// Writes returns the changes of a span, in the file's order. It passes over a line that a power cut has torn.
func (l Log) Writes(ctx context.Context, from, to time.Time) ([]Write, error) {
	if l == "" {
		return nil, nil
	}
	info, err := os.Stat(string(l))
	if err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a plain file", l) // reading a pipe would take its lines, or wait for good
	}
	file, err := os.Open(string(l))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var writes []Write
	for lines := bufio.NewReader(file); err == nil; {
		var line []byte
		line, err = lines.ReadBytes('\n')
		var write Write
		if json.Unmarshal(line, &write) == nil && !write.Time.Before(from) && !write.Time.After(to) {
			writes = addWrite(writes, write)
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	return writes, nil
}

// addWrite leaves out a change that was refused. Where a line could not be amended it stands
// twice, first with an unknown outcome, and the later one counts.
func addWrite(writes []Write, write Write) []Write {
	const searched = 100 // other changes that may have come in between
	for i := len(writes) - 1; i >= max(len(writes)-searched, 0); i-- {
		if earlier := writes[i]; earlier.InDoubt() && earlier.Time.Equal(write.Time) && earlier.Target == write.Target && earlier.Record == write.Record {
			writes = append(writes[:i], writes[i+1:]...)
			break
		}
	}
	if write.Outcome == refused {
		return writes
	}
	return append(writes, write)
}
