package ops

import (
	"aimpipe/internal/health/check"
	"aimpipe/internal/health/expect"
)

// openChecker reads the files that a check needs, so that a wrong one stops the program before anything is dialled.
func openChecker(config Config) (*check.Checker, error) {
	expectations, err := expect.Open(config.ExpectFile)
	if err != nil {
		return nil, err
	}
	store, err := check.OpenStore(config.StateFile)
	return &check.Checker{DiscoverDirs: config.DiscoverDirs, Expectations: expectations, Store: store}, err
}

// Checker returns what diagnose judges with, for a command that judges without a step.
func (c *Catalog) Checker() *check.Checker { return c.checker }
