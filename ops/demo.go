package ops

import (
	"fmt"
	"os"
	"path/filepath"

	"aimpipe/aimx/sim"
	"aimpipe/ops/internal/designops"
)

// startDemo points config at a simulated instance in a temporary folder.
func startDemo(config *Config) (stop func(), err error) {
	dir, err := os.MkdirTemp("", "aimpipe-demo")
	if err != nil {
		return nil, fmt.Errorf("the demo needs a temporary folder: %w", err)
	}
	if config.Workspace == "" {
		config.Workspace, err = dir, designops.WriteDemo(dir)
	}
	var demo *sim.Instance
	if err == nil {
		demo, err = sim.Start(sim.Config{Endpoint: "unix://" + filepath.Join(dir, "demo.sock")})
	}
	if err != nil {
		_ = os.RemoveAll(dir)
		return nil, fmt.Errorf("starting the demo: %w", err)
	}
	config.Connect = demo.Endpoint()
	return func() {
		_ = demo.Close()
		_ = os.RemoveAll(dir)
	}, nil
}
