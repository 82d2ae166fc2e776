// Package schemas holds no code, only generated files: the JSON Schemas of every op, of a runbook,
// a fleet, expect.toml and state.toml, and tools/list for each mode. Its test fails when they, or docs/ops.md, are stale.
package schemas

//go:generate go test -run TestGeneratedFilesAreCurrent -update
