package instance

import (
	"context"
	"path/filepath"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/recording"
	"aimpipe/pipeline"
)

// RecordingOf finds an instance's recording: in a member's own folder, or else in the folder itself
// if the instance is the pinned one or the one that was recorded.
func (s *Set) RecordingOf(ctx context.Context, endpoint aimx.Endpoint) string {
	known, isKnown := s.knownAt(endpoint)
	if known.Name != "" {
		path := filepath.Join(s.config.Recordings, known.Name)
		if _, found := recordedAt(ctx, path); found {
			return path
		}
	}
	source, found := recordedAt(ctx, s.config.Recordings)
	if found && (isKnown && known.Name == "" || source == endpoint.Place().String()) {
		return s.config.Recordings
	}
	return ""
}

// recordedAt counts a recording that cannot be read as found, so that the read says why.
func recordedAt(ctx context.Context, path string) (endpoint string, found bool) {
	r, err := recording.Open(ctx, path, nil)
	if err != nil {
		return "", !fault.Is(err, fault.CodeNotFound)
	}
	defer r.Close()
	return r.Endpoint(ctx), true
}

// confine keeps a remote caller to the recordings in the workspace and in the folder of recordings.
func (s *Set) confine(c *pipeline.Call, endpoint aimx.Endpoint) error {
	if _, known := s.knownAt(endpoint); known || endpoint.Scheme != aimx.File || !c.Caller().Remote {
		return nil
	}
	if within(s.config.Recordings, endpoint.Address) {
		return nil
	}
	if s.config.Workspace != nil {
		if root, err := s.config.Workspace(c); err == nil && within(root, endpoint.Address) {
			return nil
		}
	}
	return pipeline.Errorf(pipeline.NotAllowed, "the recording %s is outside the workspace and --recordings", endpoint.Address).
		WithHint("copy it into one of them, or start aimpipe with --recordings DIR")
}

func within(dir, path string) bool {
	relative, err := filepath.Rel(resolved(dir), resolved(path))
	return dir != "" && err == nil && filepath.IsLocal(relative)
}

// resolved follows the links in as much of a path as exists.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolved(parent), filepath.Base(path))
	}
	return path
}
