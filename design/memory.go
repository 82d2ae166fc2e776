package design

import (
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"strings"
	"time"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"aimpipe/internal/fault"
	"aimpipe/internal/safefile"
)

const memoryTitle = "# Design memory\n\n> Why this system is as it is: needs, choices and the options that lost.\n> The design itself is in state.toml.\n"

// decoded is a file's text without its BOM, by which UTF-16 is told too.
func decoded(text string) string {
	text, _, _ = transform.String(textunicode.BOMOverride(transform.Nop), text) // what does not decode is replaced
	return text
}

func plainText(f safefile.File) string {
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(decoded(f.Text))
}

// Markdown reads a file of notes, such as [MemoryPath] or a prompt, with its line ends as LF.
func (w *Workspace) Markdown(ctx context.Context, path string) (text string, exists bool, err error) {
	path, err = markdownPath(path)
	if err != nil {
		return "", false, err
	}
	file, err := w.root.ReadSettled(ctx, path, maxText, func(safefile.File) error { return nil })
	return plainText(file), file.Exists, err
}

// List returns the names in a folder of the workspace, sorted; none if it is missing.
func (w *Workspace) List(dir string) ([]string, error) { return w.root.List(dir) }

func markdownPath(path string) (string, error) {
	path = cmp.Or(path, MemoryPath)
	if !strings.HasSuffix(path, ".md") {
		return "", fault.Invalid("%s does not lead to a file that ends in .md", fault.Quote(path)).WithHint("leave out the path to use %s", MemoryPath)
	}
	return path, nil
}

// SaveMemory adds a dated entry to the memory file, or makes it the whole file, and returns the file's size.
func (w *Workspace) SaveMemory(ctx context.Context, path, entry string, overwrite bool) (size int, err error) {
	path, err = markdownPath(path)
	if err != nil {
		return 0, err
	}
	if strings.TrimSpace(entry) == "" {
		return 0, fault.Invalid("the entry is empty").WithHint("give the text to remember")
	}
	unlock, err := w.lock(ctx, path)
	if err != nil {
		return 0, err
	}
	defer unlock()
	old, err := w.root.Read(path, maxText)
	if err == nil && old.Exists && old.Text == "" {
		time.Sleep(250 * time.Millisecond) // AimDB's tools empty the file to save it, and take no lock
		old, err = w.root.Read(path, maxText)
	}
	if err == nil {
		_, err = markdownPath(old.Target())
	}
	if err != nil {
		return 0, err
	}
	text, change := entry, "overwritten with: "
	if !overwrite {
		text, change = appended(old.Text, entry), "appended: "
	} else if old.Exists && !isMemory(old) {
		return 0, fault.New(fault.CodeNotAllowed, "%s is not known to be a memory file", fault.Quote(path)).WithHint("append to it, or delete it first")
	}
	if len(text) > maxText<<20 {
		return 0, fault.New(fault.CodeLimit, "%s would pass the limit of %d MiB", path, maxText).WithHint("shorten it with mode overwrite")
	}
	err = w.write(change+entry, safefile.Write{Old: old, Text: text})
	return len(text), err
}

// isMemory tells notes from the user's other Markdown, such as a README or a prompt in .aimdb/prompts.
func isMemory(f safefile.File) bool {
	return f.Path == MemoryPath || filepath.Dir(f.Target()) == filepath.Dir(MemoryPath) || strings.HasPrefix(plainText(f), memoryTitle)
}

// appended keeps the BOM and line ends of old. UTF-16 becomes UTF-8, which AimDB's tools can read.
func appended(old, entry string) string {
	if !strings.HasPrefix(old, "\ufeff") {
		old = decoded(old)
	}
	addition := "\n---\n<!-- " + time.Now().UTC().Format("2006-01-02 15:04") + " UTC -->\n" + strings.ReplaceAll(strings.TrimSpace(entry), "\r\n", "\n") + "\n"
	if strings.Contains(old, "\r\n") {
		addition = strings.ReplaceAll(addition, "\n", "\r\n")
	}
	return cmp.Or(strings.TrimRightFunc(old, unicode.IsSpace), memoryTitle) + addition
}

// Section is a part of the memory file: from a heading or a rule to the next.
type Section struct {
	Title, Text string
	Line        int
	// Saved is the time on the entry that holds it, if any.
	Saved string
}

var (
	heading = regexp.MustCompile(`^#{1,6}\s+(.*)`)
	stamp   = regexp.MustCompile(`^<!-- (\d{4}-\d\d-\d\d \d\d:\d\d UTC) -->$`)
)

// Sections splits the text of a memory file.
func Sections(text string) []Section {
	var sections []Section
	var current Section
	var body strings.Builder
	finish := func() {
		current.Text = strings.TrimSpace(body.String())
		isOurTitle := strings.Contains(memoryTitle, "# "+current.Title+"\n\n"+current.Text)
		if current.Text+current.Title != "" && !isOurTitle {
			sections = append(sections, current)
		}
		body.Reset()
	}
	fenced, number := false, 0
	for line := range strings.Lines(text) {
		number++
		trimmed := strings.TrimSpace(line)
		if strings.HasPrefix(trimmed, "```") {
			fenced = !fenced
		}
		if saved := stamp.FindStringSubmatch(trimmed); saved != nil {
			finish()
			current, fenced = Section{Saved: saved[1]}, false
		} else if title := heading.FindStringSubmatch(trimmed); title != nil && !fenced {
			finish()
			current = Section{Title: title[1], Line: number, Saved: current.Saved}
		} else if trimmed == "---" && !fenced {
			finish()
			current = Section{}
		} else {
			body.WriteString(line)
			if current.Line == 0 && trimmed != "" {
				current.Line = number
			}
		}
	}
	finish()
	return sections
}
