package design

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"aimpipe/design/internal/gen"
	"aimpipe/design/internal/manifest"
	"aimpipe/internal/fault"
	"aimpipe/internal/safefile"
)

// update holds generated files against those in the workspace.
type update struct {
	*Workspace
	Generated
	files  []gen.File
	writes []safefile.Write
}

func (u *update) note(format string, args ...any) {
	u.Notes = append(u.Notes, fmt.Sprintf(format, args...))
}

func (u *update) noteAll(findings []gen.Finding) {
	for _, f := range findings {
		u.note("%s: %s", f.Location, f.Message)
	}
}

func (u *update) replace(old safefile.File, text string) {
	u.Written = append(u.Written, old.Path)
	u.writes = append(u.writes, safefile.Write{Old: old, Text: text})
}

// keepStale lists a file that is the user's and does not fit the design.
func (u *update) keepStale(name, format string, args ...any) {
	u.Kept, u.Stale = append(u.Kept, name), append(u.Stale, name)
	u.note("%s %s", name, fmt.Sprintf(format, args...))
}

func (u *update) add(file gen.File) error {
	main := path.Dir(file.Path) + "/main.rs"
	if file.Tasks != nil {
		file.Path = u.tasksPath(file.Path)
	}
	old, err := u.root.Read(file.Path, maxGenerated)
	switch {
	case err != nil:
		return err
	case !old.Exists:
		u.replace(old, file.Content)
	case file.Tasks != nil && slices.Contains(u.Kept, main): // which may call anything
		u.Kept = append(u.Kept, file.Path)
	case file.Tasks != nil:
		return u.addStubs(old, file.Tasks)
	case sameText(old, file.Content):
		u.Unchanged = append(u.Unchanged, file.Path)
	case gen.IsAimDBCommon(old.Text):
		u.keepStale(file.Path, "is from `aimdb generate --common-crate`, and is left alone: "+takeOver)
	case file.IsManifest() && (isUsers(old) || gen.IsOurs(old.Text)):
		u.addToManifest(old, file.Content)
	case isUsers(old):
		u.keep(old, file)
	default:
		u.replace(old, file.Content)
	}
	return nil
}

const takeOver = "to have aimpipe take it over, move it away with any code of your own, and generate again"

func (u *update) addStubs(old safefile.File, tasks *gen.Tasks) error {
	text, notes, err := tasks.Complete(old.Path, old.Text)
	if errors.Is(err, gen.ErrBroken) {
		u.Kept, u.Unchecked = append(u.Kept, old.Path), append(u.Unchecked, old.Path)
		u.note("%s gets no stubs, since %v: mend it, and generate again", old.Path, err)
		return nil
	}
	if err != nil {
		return fault.Invalid("%v", err)
	}
	u.noteAll(notes)
	if text == old.Text {
		u.Kept = append(u.Kept, old.Path)
	} else {
		u.replace(old, text)
	}
	return nil
}

func (u *update) addToManifest(old safefile.File, wanted string) {
	if old.Path == gen.WorkspacePath && isUsers(old) && !manifest.HasWorkspace(old.Text) {
		u.Kept = append(u.Kept, old.Path)
		u.note("%s is left alone and has no [workspace], so each crate builds by itself", old.Path)
		return
	}
	ours := gen.IsOurs(old.Text)
	text, changed, err := manifest.Merge(gen.RenewHeader(old.Text), wanted, func(list, item string) bool { return ours && u.isRetired(list, item) })
	switch {
	case err != nil:
		u.keepStale(old.Path, "is left alone, since %v: mend it, or delete it to have it generated", err)
	case !ours && changed != nil:
		u.keepStale(old.Path, "is left alone, since it does not start with a generator's mark, and needs more in %s: add that, or %s", strings.Join(changed, ", "), takeOver)
	case !ours:
		u.Kept = append(u.Kept, old.Path)
	case changed == nil: // an old header alone is no reason to write
		u.Unchanged = append(u.Unchanged, old.Path)
	default:
		u.replace(old, text)
		for _, key := range changed {
			if strings.HasPrefix(key, "package.") {
				u.note("the %s of %s is replaced, since it follows the design: change it there", key, old.Path)
			}
		}
	}
}

// isRetired finds the counters of a binary that has turned them off, and the members that are no longer generated.
func (u *update) isRetired(list, item string) bool {
	if list != "workspace.members" {
		return list == "dependencies.aimdb-tokio-adapter.features" && item == "observability"
	}
	if slices.ContainsFunc(u.files, func(f gen.File) bool { return f.Path == item+"/Cargo.toml" }) {
		return false
	}
	member, err := u.root.Read(item+"/Cargo.toml", maxText)
	if err == nil && gen.IsOurs(member.Text) {
		u.note("%s is no longer generated, and leaves the workspace: delete the folder once its code has moved", item)
		return true
	}
	return err == nil && !member.Exists && !strings.ContainsAny(item, "*?[")
}

// keep leaves a file that has no generator's mark, and says how far it is known to fit the design.
func (u *update) keep(old safefile.File, file gen.File) {
	if missing := gen.Lacks(old.Text, file.Names); missing != nil {
		u.keepStale(old.Path, "lacks %s, and is left alone, since it does not start with a generator's mark: %s", fault.Join(missing, 6), takeOver)
		return
	}
	u.Kept = append(u.Kept, old.Path)
	u.note("%s", keptNote(old.Path))
	if file.Names != nil && !sameText(old, gen.Unmarked(file.Content)) {
		u.Unchecked = append(u.Unchecked, old.Path)
	}
}
