package aimx

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Sockets lists the unix sockets named *.sock directly in dirs, which is where instances are
// looked for. A folder that cannot be read has none.
func Sockets(dirs []string) []Endpoint {
	var found []Endpoint
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if !strings.HasSuffix(entry.Name(), ".sock") {
				continue
			}
			path := filepath.Join(dir, entry.Name())
			if info, err := os.Stat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
				continue
			}
			if endpoint, err := ParseEndpoint("unix://" + path); err == nil && !slices.Contains(found, endpoint) {
				found = append(found, endpoint)
			}
		}
	}
	return found
}
