//go:build !linux

package historyfile

// WrittenBy returns nothing, since only Linux shows the files that a process has open.
func WrittenBy(int) []string { return nil }
