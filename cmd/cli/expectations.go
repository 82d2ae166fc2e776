package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"aimpipe/cmd/cli/internal/monitor"
	"aimpipe/cmd/cli/internal/render"
	"aimpipe/ops"
)

// findExpectations names the workspace's file if there is one, so that it is read before anything is dialled.
func (s *settings) findExpectations() error {
	if s.ExpectFile != "" || s.Demo && s.Workspace == "" {
		return nil
	}
	workspace := cmp.Or(s.Workspace, s.UnfilledWorkspace, ".")
	if _, err := os.Stat(workspace); err != nil {
		return usageError("the workspace cannot be read: %v", err).WithHint("name the folder that holds .aimdb, or leave it out")
	}
	file := filepath.Join(workspace, ".aimdb", "expect.toml")
	if _, err := os.Lstat(file); !errors.Is(err, fs.ErrNotExist) {
		s.ExpectFile = file
	}
	return nil
}

// learn prints a draft of expect.toml. Its output goes into that file, so a failure leaves stdout empty.
func (p process) learn(s *settings) int {
	return p.withCatalog(s, func(ctx context.Context, catalog *ops.Catalog) int {
		instances, err := s.instances(ctx, catalog)
		if err != nil {
			return p.refuse(s, err)
		}
		var endpoints []string
		for _, instance := range instances {
			endpoints = append(endpoints, instance.Endpoint)
		}
		window := time.Duration(s.learn * float64(time.Second))
		if render.IsTerminal(p.stderr) {
			fmt.Fprintf(p.stderr, "aimpipe is watching for %s\n", window)
		}
		draft, err := catalog.Learn(ctx, endpoints, window)
		if err == nil {
			_, err = fmt.Fprint(p.stdout, draft)
		}
		if err != nil {
			return p.refuse(s, err)
		}
		return monitor.OK.ExitCode()
	})
}
