// Package jsonstate keeps what a command remembers between runs in the file of --state.
package jsonstate

import (
	"context"
	"encoding/json"
	"os"
	"strings"

	"aimpipe/internal/fault"
	"aimpipe/internal/safefile"
)

const (
	version = 1
	maxMiB  = 64
	hint    = "give --state a path of its own; without the file, %s"
)

// Header is the start of every state. A stored format embeds it.
type Header struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
}

// File is the state file of one command, which holds a T.
type File[T any] struct {
	Path    string
	Command string
	// IfDeleted says what the user would lose with the file.
	IfDeleted string
}

// Header returns the one that a T must have.
func (f File[T]) Header() Header { return Header{"aimpipe " + f.Command + " state", version} }

// Read returns the zero T if the file does not exist yet.
func (f File[T]) Read() (state T, err error) {
	if info, err := os.Stat(f.Path); err == nil && !info.Mode().IsRegular() {
		return state, fault.Invalid("the state file %s is not a plain file", f.Path).WithHint("give --state the path of a file")
	}
	file, err := safefile.ReadFile(f.Path, maxMiB)
	if err != nil {
		return state, f.CannotKeep(err)
	}
	return f.decode(file.Text)
}

// Update replaces the file whole, with what change makes of the state in it.
func (f File[T]) Update(change func(stored T) T) error {
	// It takes no context, since the state must be saved after a signal too.
	err := safefile.Update(context.Background(), f.Path, maxMiB, func(old safefile.File) (string, error) {
		stored, err := f.decode(old.Text)
		if err != nil {
			return "", err
		}
		text, err := json.Marshal(change(stored))
		return string(text) + "\n", err
	})
	if err != nil {
		return f.CannotKeep(err)
	}
	return nil
}

// decode refuses any file that is not this command's, since Update would destroy it.
func (f File[T]) decode(text string) (state T, err error) {
	if strings.TrimSpace(text) == "" {
		return state, nil // The file is missing, or empty as mktemp leaves it.
	}
	var header Header
	_ = json.Unmarshal([]byte(text), &header) // A failure leaves no format.
	isOurs := header.Format == f.Header().Format
	switch {
	case isOurs && header.Version != version:
		return state, fault.Invalid("the state file %s has version %d, and this aimpipe reads version %d", f.Path, header.Version, version).WithHint(hint, f.IfDeleted)
	case !isOurs || json.Unmarshal([]byte(text), &state) != nil:
		return state, f.Damaged()
	}
	return state, nil
}

// Damaged is the error for a file that cannot be decoded.
func (f File[T]) Damaged() error {
	return fault.Invalid("%s is damaged, or is no state file of aimpipe %s", f.Path, f.Command).WithHint(hint, f.IfDeleted)
}

// CannotKeep words a failure to read, lock or write the file.
func (f File[T]) CannotKeep(err error) error {
	return fault.Invalid("the state file %s cannot be kept: %v", f.Path, err).WithHint("give --state a path in a folder that you can write to").Because(err)
}
