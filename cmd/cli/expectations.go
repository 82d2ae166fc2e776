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

	"aimpipe/cmd/cli/internal/render"
	"aimpipe/internal/health"
	"aimpipe/internal/health/expect"
	"aimpipe/ops"
)

// workspaceDir is the folder whose expectations apply outside a step. The demo has none of its own.
func (s *settings) workspaceDir() string {
	if s.Demo && s.Workspace == "" {
		return ""
	}
	return cmp.Or(s.Workspace, s.UnfilledWorkspace, ".")
}

// findExpectations names the workspace's file if there is one, so that it is read before anything is dialled.
func (s *settings) findExpectations() error {
	workspace := s.workspaceDir()
	if s.ExpectFile != "" || workspace == "" {
		return nil
	}
	if _, err := os.Stat(workspace); err != nil {
		return usageError("the workspace cannot be read: %v", err).WithHint("name the folder that holds .aimdb, or leave it out")
	}
	file := filepath.Join(workspace, expect.Path)
	if _, err := os.Lstat(file); !errors.Is(err, fs.ErrNotExist) {
		s.ExpectFile = file
	}
	return nil
}

// learn prints a draft of expect.toml. Its output goes into that file, so a failure leaves stdout empty.
func (p process) learn(s *settings) int {
	return p.withCatalog(s, func(ctx context.Context, catalog *ops.Catalog) int {
		members, err := s.members(ctx, catalog)
		if err != nil {
			return p.refuse(s, err)
		}
		length := time.Duration(s.learn * float64(time.Second))
		if render.IsTerminal(p.stderr) {
			fmt.Fprintf(p.stderr, "aimpipe is watching for %s\n", length)
		}
		draft, err := catalog.Checker().Learn(ctx, members, s.tag, length)
		if err == nil {
			_, err = fmt.Fprint(p.stdout, draft)
		}
		if err != nil {
			return p.refuse(s, err)
		}
		return health.OK.ExitCode()
	})
}
