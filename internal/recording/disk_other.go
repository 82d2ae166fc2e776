//go:build !windows

package recording

import "golang.org/x/sys/unix"

// diskSpace returns the bytes that an ordinary user may still write to a folder's disk, and the disk's size.
func diskSpace(dir string) (free, size int64, err error) {
	var disk unix.Statfs_t
	err = unix.Statfs(dir, &disk)
	// The types of these fields differ from system to system.
	bytes := func(blocks float64) int64 { return int64(blocks * float64(disk.Bsize)) }
	return bytes(float64(disk.Bavail)), bytes(float64(disk.Blocks)), err
}
