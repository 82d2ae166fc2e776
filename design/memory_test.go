package design

import (
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestMemoryKeepsWhatIsThere(t *testing.T) {
	const notes = "## Café\nOld text.\n\n"
	utf16 := must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(notes))
	const added = "\n---\n<!-- TIME UTC -->\n## Pump\nNew.\n"
	for old, want := range map[string]string{
		"":                               memoryTitle + added,
		notes:                            "## Café\nOld text." + added,
		utf16:                            "## Café\nOld text." + added,
		"\ufeff## Café\r\nOld text.\r\n": "\ufeff## Café\r\nOld text." + strings.ReplaceAll(added, "\n", "\r\n"),
		"Caf\xe9":                        "Caf\xe9" + added,
	} {
		p := newProject(t, "")
		if old != "" {
			p.put(MemoryPath, old)
		}
		size := must(p.SaveMemory(t.Context(), "", "\n## Pump\nNew.\n\n", false))
		if got := regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d`).ReplaceAllString(p.get(MemoryPath), "TIME"); got != want || size != len(p.get(MemoryPath)) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMarkdownReadsAlikeHoweverItWasSaved(t *testing.T) {
	const notes = "## Café\nText.\n"
	p := newProject(t, "")
	for _, saved := range []string{"\ufeff## Café\r\nText.\r\n", "## Café\rText.\r", must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(notes))} {
		p.put(MemoryPath, saved)
		if got, _, err := p.Markdown(t.Context(), ""); got != notes {
			t.Errorf("%q reads as %q, %v", saved, got, err)
		}
	}
}

func TestOnlyMemoryIsOverwritten(t *testing.T) {
	p := greenhouse(t)
	for _, users := range []string{"README.md", ".aimdb/prompts/PROMPT-review.md"} {
		p.put(users, "# Greenhouse\n")
		_, err := p.SaveMemory(t.Context(), users, "x", true)
		wantError(t, err, "not_allowed")
	}
	p.put("notes.md", "\ufeff"+strings.ReplaceAll(memoryTitle, "\n", "\r\n"))
	must(p.SaveMemory(t.Context(), "notes.md", "x", true))
	_, err := p.SaveMemory(t.Context(), StatePath, "x", false)
	wantError(t, err, "invalid", ".md")
	_, err = p.SaveMemory(t.Context(), "", " \n", true)
	wantError(t, err, "invalid", "empty")
	must(p.SaveMemory(t.Context(), "", "first", false))
	if must(p.SaveMemory(t.Context(), "", " exact ", true)); p.get(MemoryPath) != " exact " {
		t.Error(p.get(MemoryPath))
	}
}

func TestSections(t *testing.T) {
	text := memoryTitle + "\n---\n<!-- 2026-03-01 08:00 UTC -->\n## Pump\nWhy.\n```sh\n# no heading\n---\n```\n### Rate\nSlow.\n---\n\nNo title.\n"
	wantEqual(t, Sections(text), `[{'Title':'Pump','Text':'Why.\n`+"```sh\\n# no heading\\n---\\n```"+`','Line':8,'Saved':'2026-03-01 08:00 UTC'},`+
		`{'Title':'Rate','Text':'Slow.','Line':14,'Saved':'2026-03-01 08:00 UTC'},{'Title':'','Text':'No title.','Line':18,'Saved':''}]`)
}
