package statefile

// RandomText is a random design in a random spelling.
func RandomText(seed uint64) string {
	text, _, _ := randomFile(seed)
	return text
}
