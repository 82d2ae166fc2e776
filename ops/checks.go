package ops

import (
	"context"
	"time"

	"aimpipe/internal/health/expect"
	"aimpipe/ops/internal/analysis"
	"aimpipe/ops/internal/track"
)

func openDiagnoser(config Config) (*analysis.Diagnoser, error) {
	expectations, err := expect.Open(config.ExpectFile)
	if err != nil {
		return nil, err
	}
	known, err := track.Open(config.StateFile)
	return &analysis.Diagnoser{Expectations: expectations, Known: known}, err
}

// SaveState writes what diagnose has seen to the StateFile, if there is one.
func (c *Catalog) SaveState() error { return c.diagnoser.Known.Save() }

// Learn watches instances for that long, and returns an expect.toml that they all pass.
func (c *Catalog) Learn(ctx context.Context, endpoints []string, window time.Duration) (string, error) {
	return c.diagnoser.Learn(ctx, endpoints, window)
}

// ExpectSchema returns the JSON Schema of expect.toml.
func ExpectSchema() string { return expect.Schema() }
