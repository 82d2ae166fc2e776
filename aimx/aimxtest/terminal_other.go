//go:build !unix

package aimxtest

import "errors"

const withSerial = false

func openTerminal() (terminal, error) {
	return terminal{}, errors.New("this system has none")
}
