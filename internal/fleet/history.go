package fleet

import (
	"context"
	"os"
	"slices"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/historyfile"
	"aimpipe/internal/source"
)

// openPersistence returns a running instance's history file if it has one that can be read, and
// otherwise the source that sends it queries.
func (in *Instance) openPersistence(ctx context.Context) (source.Closer, error) {
	if in.History != "" {
		return in.openNamedHistory(ctx)
	}
	written, err := in.writtenDatabases(ctx)
	if err != nil {
		return nil, err
	}
	switch fitting := in.fittingHistories(ctx, written); len(fitting) {
	case 0:
		return source.NewStored(in.Client, in.notes), nil
	case 1:
		return source.OpenHistoryFile(ctx, fitting[0], &in.Client, in.notes)
	default:
		in.notes.AddNote(fault.Routine("the instance was asked for its history, since that could be any of %s; --history names the right one", joinWhole(fitting)))
		return source.NewStored(in.Client, in.notes), nil
	}
}

// openNamedHistory opens the file that the settings name, unless the instance is seen to write another.
func (in *Instance) openNamedHistory(ctx context.Context) (source.Closer, error) {
	file, err := source.OpenHistoryFile(ctx, in.History, &in.Client, in.notes)
	if err != nil || in.Endpoint.Scheme != aimx.Unix || !file.IsInstanceUp(ctx) {
		return file, err
	}
	written, _ := in.writtenDatabases(ctx) // The file can be read without the instance.
	if slices.ContainsFunc(written, func(path string) bool { return isSameFile(path, in.History) }) {
		return file, nil
	}
	if own := in.fittingHistories(ctx, written); own != nil {
		file.Close()
		return nil, fault.Invalid("%s is not the history file of this instance, which writes %s", in.History, own[0]).
			WithHint("name that one, or none; the endpoint file://%s reads the other on its own", in.History)
	}
	return file, nil
}

// writtenDatabases returns the SQLite files that the owner of the instance's unix socket writes.
// A public server gives nothing but what the instance itself serves, so it does not look.
func (in *Instance) writtenDatabases(ctx context.Context) ([]string, error) {
	if in.Endpoint.Scheme != aimx.Unix || in.scope.fleet.config.IgnoreEndpoints {
		return nil, nil
	}
	pid, err := in.Client.ProcessID(ctx)
	if pid == 0 {
		return nil, err
	}
	return historyfile.WrittenBy(pid), nil
}

// fittingHistories returns those of the databases that could be the instance's history.
func (in *Instance) fittingHistories(ctx context.Context, databases []string) (fitting []string) {
	for _, path := range databases {
		file, err := source.OpenHistoryFile(ctx, path, &in.Client, in.notes)
		if err != nil {
			continue // It is a database of another kind, or we may not read it.
		}
		if file.FitsInstance(ctx) {
			fitting = append(fitting, path)
		}
		file.Close()
	}
	return fitting
}

// isSameFile reports whether two paths name one file, which need not exist yet.
func isSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return a == b || errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// setHistory gives the pinned instance the history file of the settings, which can belong to no other.
func (f *Fleet) setHistory(path string) error {
	if f.pinned == nil || f.pinned.Scheme == aimx.File {
		return fault.Invalid("--history needs the running instance that writes the file").
			WithHint("add --connect ENDPOINT; in a fleet each member has a key history; --connect file://%s reads the file on its own", path)
	}
	for i, member := range f.members {
		if member.Endpoint.Place() == f.pinned.Place() {
			f.members[i].History = path
		} else if member.History != "" && isSameFile(member.History, path) {
			return fault.Invalid("%s is the history file of %s", path, member.Name).WithHint("give --history the file of the instance that --connect names")
		}
	}
	return nil
}
