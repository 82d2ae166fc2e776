package cli

import (
	"os"
	"path/filepath"
	"strings"

	"aimpipe/aimx"
)

// resolvePaths does what a shell would have, since a host starts us without one.
func (s *settings) resolvePaths() (err error) {
	paths := []*string{&s.Workspace, &s.AuditFile, &s.PromptsDir, &s.ExpectFile, &s.StateFile, &s.Recordings, &s.History, &s.to}
	for i := range s.DiscoverDirs {
		paths = append(paths, &s.DiscoverDirs[i])
	}
	for _, path := range paths {
		*path, err = absolute(*path)
		if err != nil {
			return err
		}
	}
	scheme, socket, hasScheme := strings.Cut(s.Connect, "://")
	if s.fleetFile != "" && !strings.ContainsAny(s.Connect, `/\~`) {
		return nil // it may be a member's name
	}
	if _, invalid := aimx.ParseEndpoint(s.Connect); invalid != nil {
		return nil //nolint:nilerr // it is refused later; made absolute, a mistyped URL would pass for a path and show its secret
	}
	if !hasScheme {
		s.Connect, err = absolute(strings.TrimSpace(s.Connect))
	} else if scheme == "unix" || scheme == "uds" || scheme == "file" {
		socket, err = absolute(socket)
		s.Connect = scheme + "://" + socket
	}
	return err
}

func absolute(path string) (string, error) {
	if rest, ok := strings.CutPrefix(path, "~"); ok && (rest == "" || os.IsPathSeparator(rest[0])) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", usageError("%s starts with ~, but the home folder is unknown", path).WithHint("write the path out")
		}
		path = home + rest
	}
	if path == "" {
		return "", nil
	}
	return filepath.Abs(path)
}
