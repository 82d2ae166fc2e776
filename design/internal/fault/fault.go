// Package fault is the error that every part of package design reports.
package fault

import (
	"fmt"
	"strconv"
)

// Code is the kind of a failure.
type Code string

// The kinds of failure.
const (
	Invalid    Code = "invalid"
	NotAllowed Code = "not_allowed"
	NotFound   Code = "not_found"
	Denied     Code = "denied"
	Timeout    Code = "timeout"
	Conflict   Code = "conflict"
	Limit      Code = "limit"
	Internal   Code = "internal"
)

// Error names the cause of a failure and its fix.
type Error struct {
	Code    Code
	Message string
	Hint    string
	// Origin is that of the change at fault, if one is.
	Origin int
}

func (e *Error) Error() string { return e.Message }

// New makes an error with a formatted message.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Fix sets the hint and returns e.
func (e *Error) Fix(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// Suggest words a hint for a name that is none of the known ones, which are called what.
type Suggest func(name string, known []string, what string) string

// Quote shows a user's text in a message, escaped and kept short.
func Quote(text string) string {
	const most = 80
	short := fmt.Sprintf("%.*s", most, text)
	if len(short) < len(text) {
		short += "…"
	}
	return strconv.Quote(short)
}
