package cli

import (
	"path/filepath"
	"strings"
	"testing"

	"aimpipe/internal/rig"
)

func TestOutputSavesEachPicture(t *testing.T) {
	const twoPlots = `[{"op":"plot","each":["pump.flow","pump.motor"],"params":{"record_name":"$item","since":"1h"}}]`
	dir := t.TempDir()
	for _, test := range []struct {
		file, list string
		code       int
		says       string
		saved      map[string]string
	}{
		{"a.png", twoPlots, 0, "", map[string]string{"a.png": "\x89PNG", "a-2.png": "\x89PNG"}},
		{"b.SVG", twoPlots, 0, "", map[string]string{"b.SVG": ">pump.flow:lpm<", "b-2.SVG": ">pump.motor:amps<"}},
		{"c.pdf", twoPlots, 2, ".png or .svg", nil},
		{"d.png", `["list_records"]`, 1, "no step drew a picture", nil},
		{"none/e.png", twoPlots, 1, "could not be saved", nil},
	} {
		rig.InMemory(t, func(t *testing.T) {
			got := runProgram(t, test.list, "run", "--demo", "--output", filepath.Join(dir, test.file), "-")
			if got.code != test.code || !strings.Contains(got.stdout+got.stderr, test.says) {
				t.Errorf("%s gives %.600v", test.file, got)
			}
		})
		for name, part := range test.saved {
			if !strings.Contains(readFile(t, filepath.Join(dir, name)), part) {
				t.Errorf("%s lacks %q", name, part)
			}
		}
	}
}
