package cli

import (
	"os"
	"path/filepath"
	"strings"
)

// resolvePaths does what a shell would have, since a host starts us without one.
func (s *settings) resolvePaths() (err error) {
	paths := []*string{&s.Workspace, &s.AuditFile, &s.PromptsDir, &s.ExpectFile, &s.StateFile, &s.Recordings, &s.to}
	for i := range s.DiscoverDirs {
		paths = append(paths, &s.DiscoverDirs[i])
	}
	for _, path := range paths {
		if *path, err = absolute(*path); err != nil {
			return err
		}
	}
	// Other text without a scheme is left to the parser of endpoints: it may be a member's name, or a mistyped URL.
	scheme, socket, hasScheme := strings.Cut(s.Connect, "://")
	if path := strings.TrimSpace(s.Connect); strings.HasPrefix(path, "~") {
		s.Connect, err = absolute(path)
	} else if hasScheme && (scheme == "unix" || scheme == "uds" || scheme == "file") {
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
