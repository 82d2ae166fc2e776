package historyfile

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// WrittenBy returns the SQLite databases that a process on this machine has open for writing.
// It returns none if we may not look, as with another user's process.
func WrittenBy(pid int) (paths []string) {
	folder := filepath.Join("/proc", strconv.Itoa(pid), "fd")
	descriptors, _ := os.ReadDir(folder)
	for _, descriptor := range descriptors {
		link := filepath.Join(folder, descriptor.Name())
		target, _ := os.Readlink(link) // One that was closed meanwhile has no target.
		if path, isLog := strings.CutSuffix(target, "-wal"); isLog && isOpenForWriting(link) && isSameFile(link, target) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// isOpenForWriting goes by the mode of a descriptor's link, which Linux sets by how the file was opened.
func isOpenForWriting(link string) bool {
	const ownerMayWrite = 0o200
	info, err := os.Lstat(link)
	return err == nil && info.Mode()&ownerMayWrite != 0
}

// isSameFile is false if the process is in a container, where its path may be that of another file of ours.
func isSameFile(link, path string) bool {
	theirs, theirErr := os.Stat(link)
	ours, ourErr := os.Stat(path)
	return theirErr == nil && ourErr == nil && os.SameFile(theirs, ours)
}
