//go:build !unix

package pseudoterminal

import "errors"

// Supported reports whether this system has pseudo-terminals.
const Supported = false

// Open makes a terminal.
func Open() (Terminal, error) {
	return Terminal{}, errors.New("this system has none")
}
