// Package pseudoterminal makes pseudo-terminals, which stand for serial ports in tests.
package pseudoterminal

import "os"

// Terminal is a raw pseudo-terminal. A program opens Device by name, and its bytes
// come out of Line. Holding Device open keeps Line working when the program closes it.
type Terminal struct{ Line, Device *os.File }

// Close makes the device vanish, as when a USB cable is pulled.
func (t Terminal) Close() {
	t.Line.Close()
	t.Device.Close()
}
