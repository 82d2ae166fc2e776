package design

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"aimpipe/design/internal/gen"
	"aimpipe/design/internal/rustcode"
	"aimpipe/internal/fault"
	"aimpipe/internal/safefile"
)

// replacedDir has a copy of each file that was replaced or deleted and may have held text of the user's.
const replacedDir = localDir + "/replaced"

const takeOver = "to have aimpipe take it over, move it away with any code of your own, and generate again"

// update holds generated files against those in the workspace, and collects the writes that bring them up to date.
type update struct {
	workspace *Workspace
	result    Generated
	writes    []safefile.Write
	// copies go to replacedDir before the writes are made.
	copies []safefile.File
	// unverified lists those of the copies that have a generator's mark, but no checksum to show an edit.
	unverified []string
}

func newUpdate(w *Workspace) *update {
	result := Generated{AimDB: gen.DefaultMajor}
	for _, list := range []*[]string{&result.Written, &result.Unchanged, &result.Kept, &result.Stale, &result.Unchecked, &result.Notes} {
		*list = []string{}
	}
	return &update{workspace: w, result: result}
}

func (u *update) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(u.result.Notes, note) {
		u.result.Notes = append(u.result.Notes, note)
	}
}

// stale lists a file that only the user can make fit the design. Its note starts with its path.
func (u *update) stale(path, format string, args ...any) {
	if !slices.Contains(u.result.Stale, path) {
		u.result.Stale = append(u.result.Stale, path)
	}
	u.note("%s %s", path, fmt.Sprintf(format, args...))
}

func (u *update) staleIfAny(path string, problems []string) {
	if problems != nil {
		u.stale(path, "%s", strings.Join(problems, "; and "))
	}
}

// textOf is the text that a file will have once the writes are made.
func (u *update) textOf(path string) string {
	if i := slices.IndexFunc(u.writes, func(w safefile.Write) bool { return w.Old.Path == path }); i >= 0 {
		return u.writes[i].Text
	}
	return u.workspace.text(path)
}

func (u *update) unchecked(path, reason string) {
	u.result.Unchecked = append(u.result.Unchecked, path)
	u.note("%s %s", path, reason)
}

// add decides what becomes of one generated file, other than a Cargo.toml or a tasks.rs.
func (u *update) add(old safefile.File, file gen.File) {
	switch {
	case file.Obsolete:
		if gen.IsGenerated(old.Text) {
			u.remove(old)
		}
	case sameText(old, file.Content):
		u.result.Unchanged = append(u.result.Unchanged, old.Path)
	case file.Path == gen.IgnorePath:
		u.addIgnored(old, file.Content)
	case isUsers(old) || old.Exists && file.Content == "":
		u.keep(old, file)
	default:
		u.write(old, gen.WithChecksum(old.Target(), file.Content))
	}
}

func (u *update) write(old safefile.File, text string) {
	if !strings.HasPrefix(text, old.Text) {
		u.copyIfEdited(old)
	}
	u.result.Written = append(u.result.Written, old.Path)
	u.writes = append(u.writes, safefile.Write{Old: old, Text: text})
}

func (u *update) remove(old safefile.File) {
	u.copyIfEdited(old)
	u.result.Removed = append(u.result.Removed, old.Path)
	u.writes = append(u.writes, safefile.Write{Old: old, Delete: true})
}

// copyIfEdited keeps a copy of a file unless its checksum shows that all of it is generated. That includes
// a tasks.rs or a Cargo.toml from which something of ours is removed, since a comment may go with it.
func (u *update) copyIfEdited(old safefile.File) {
	intact, known := gen.Verify(old.Target(), old.Text)
	if intact {
		return
	}
	u.copies = append(u.copies, old)
	if known {
		u.note("%s was edited after it was generated: that text goes to %s; code of your own belongs in tasks.rs", old.Path, copyPath(old))
	} else if gen.IsGenerated(old.Text) && path.Ext(old.Path) == ".rs" {
		u.unverified = append(u.unverified, old.Path)
	}
}

// copyPath has a digest of the text in it, so that no copy takes the place of another.
func copyPath(file safefile.File) string {
	return fmt.Sprintf("%s/%s.%.4x", replacedDir, file.Target(), sha256.Sum256([]byte(file.Text)))
}

// commit makes the writes, under the lock. first are further writes, to be made before them.
func (u *update) commit(change string, first ...safefile.Write) error {
	for _, file := range u.copies {
		if err := u.workspace.saveLocal(copyPath(file), file.Text); err != nil {
			return err
		}
	}
	return u.workspace.write(change, append(first, u.writes...)...)
}

// addIgnored appends the lines that a .gitignore lacks.
func (u *update) addIgnored(old safefile.File, wanted string) {
	has := map[string]bool{}
	for line := range strings.Lines(plainText(old)) {
		has[strings.Trim(line, "/! \n")] = true // with !, the user has said that it is not to be ignored
	}
	added := ""
	for _, line := range strings.Fields(wanted) {
		if !has[strings.Trim(line, "/")] {
			added += line + "\n"
		}
	}
	if added == "" {
		u.result.Unchanged = append(u.result.Unchanged, old.Path)
		return
	}
	u.write(old, gen.Appended(old.Text, added))
}

// keep leaves a file that has no generator's mark, and says how far it is known to fit the design.
func (u *update) keep(old safefile.File, file gen.File) {
	u.result.Kept = append(u.result.Kept, old.Path)
	missing := rustcode.Lacks(old.Text, file.Names)
	switch {
	case gen.IsAimDBCommon(old.Text):
		u.stale(old.Path, "is from `aimdb generate --common-crate`, and is left alone: "+takeOver)
	case missing != nil:
		u.stale(old.Path, "lacks %s, and %s", fault.Join(missing, 6), leftAlone)
	case len(file.Names) > 0 && !sameText(old, gen.Unmarked(file.Content)):
		u.unchecked(old.Path, leftAlone)
	default:
		u.note("%s %s", old.Path, leftAlone)
	}
}

const leftAlone = "is left alone, since it does not start with a generator's mark: " + takeOver

func isUsers(old safefile.File) bool { return old.Exists && !gen.IsGenerated(old.Text) }

// sameText overlooks the checksum, and the BOM and CRLF that an editor or a checkout on Windows gives generated files.
func sameText(old safefile.File, content string) bool {
	return old.Exists && gen.WithoutChecksum(plainText(old)) == content
}
