package fleet

import (
	"context"
	"path/filepath"
	"sync"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/historyfile"
	"aimpipe/internal/recording"
	"aimpipe/internal/source"
)

// openRecording finds the instance's recording. A running instance's is in the folder of recordings:
// a member's in a folder of its name, or else in the folder itself.
func (in *Instance) openRecording(ctx context.Context) error {
	if in.IsRecording() && historyfile.IsSQLite(in.Endpoint.Address) {
		file, err := source.OpenHistoryFile(ctx, in.Endpoint.Address, nil, in.notes)
		if err == nil {
			in.historyFile, in.release = file, file.Close
		}
		return err
	}
	if in.IsRecording() {
		files, release, err := in.scope.recordings.open(ctx, in.Endpoint.Address)
		if err != nil {
			return err
		}
		in.release = release
		return in.useFiles(ctx, files)
	}
	folder := in.scope.fleet.config.Recordings
	if folder == "" {
		return nil
	}
	if in.Name != "" {
		if err := in.openOwnFiles(ctx, filepath.Join(folder, in.Name), true); err != nil || in.recording != nil {
			return err
		}
	}
	pinned, _ := in.scope.fleet.Pinned()
	return in.openOwnFiles(ctx, folder, pinned.Place() == in.Endpoint.Place())
}

// openOwnFiles takes those files of a folder that were recorded from the instance, since another's
// values must never pass for its own. If the folder is meant for it, the user is told why it is of no use.
func (in *Instance) openOwnFiles(ctx context.Context, folder string, meantForIt bool) error {
	all, release, err := in.scope.recordings.open(ctx, folder)
	if err != nil {
		if meantForIt && !fault.Is(err, fault.CodeNotFound) {
			return err
		}
		return ctx.Err()
	}
	own, other := all.Of(in.Endpoint.Place().String(), in.Name)
	if meantForIt && other != "" {
		in.notes.AddNote(fault.Caveat("left out the files in %s that were recorded from %s, which may be another instance; file://%[1]s reads them", folder, other))
	}
	if own == nil {
		release()
		return nil
	}
	in.release = release
	return in.useFiles(ctx, own)
}

func (in *Instance) useFiles(ctx context.Context, files *recording.Recording) error {
	if err := files.RefuseMixture(ctx); err != nil {
		return err
	}
	in.recording = source.NewRecording(files, !in.IsRecording(), in.notes)
	return nil
}

// recordings are the ones that a call has opened, by their paths.
type recordings struct {
	mu     sync.Mutex
	byPath map[string]*sharedRecording
}

// sharedRecording is closed once it is neither in the map nor used by a step.
type sharedRecording struct {
	files  *recording.Recording
	opened time.Time
	users  int
}

// openFiles is a variable so that a test can count its calls.
var openFiles = recording.Open

// open returns the recording at a path, and a function that lets go of it. The steps of a call share
// it. But a step that comes after a wait must see what was recorded meanwhile, so a growing one is opened anew.
func (r *recordings) open(ctx context.Context, path string) (files *recording.Recording, release func(), err error) {
	const recorderWritesEvery = time.Second
	r.mu.Lock()
	defer r.mu.Unlock()
	shared := r.byPath[path]
	if shared == nil || shared.files.Growing() && time.Since(shared.opened) >= recorderWritesEvery {
		files, err := openFiles(ctx, path, nil)
		if err != nil {
			return nil, nil, err
		}
		if shared != nil {
			shared.release()
		}
		if r.byPath == nil {
			r.byPath = map[string]*sharedRecording{}
		}
		shared = &sharedRecording{files: files, opened: time.Now(), users: 1}
		r.byPath[path] = shared
	}
	shared.users++
	return shared.files, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		shared.release()
	}, nil
}

func (s *sharedRecording) release() {
	s.users--
	if s.users == 0 {
		s.files.Close()
	}
}

func (r *recordings) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, shared := range r.byPath {
		shared.release()
	}
	r.byPath = nil
}

// confine keeps a remote caller, who has a workspace, to the recordings in that and in the folder of recordings.
func (f *Fleet) confine(endpoint aimx.Endpoint, workspace func() (string, error)) error {
	_, isMember := f.memberAt(endpoint)
	if isMember || endpoint.Scheme != aimx.File || workspace == nil || isWithin(f.config.Recordings, endpoint.Address) {
		return nil
	}
	if root, err := workspace(); err == nil && isWithin(root, endpoint.Address) {
		return nil
	}
	return fault.New(fault.CodeNotAllowed, "the recording %s is outside the workspace and --recordings", endpoint.Address).
		WithHint("copy it into one of them, or start aimpipe with --recordings DIR")
}

// isWithin reports whether a path lies in a folder, once the links in both are followed.
func isWithin(dir, path string) bool {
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
