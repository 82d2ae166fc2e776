package designops

import (
	"embed"
	"fmt"
	"io/fs"
	"log/slog"
	"path"
	"path/filepath"
	"strings"

	"aimpipe/design"
	"aimpipe/pipeline"
)

//go:embed documents/PROMPT-*.md
var builtInPrompts embed.FS

// prompts lists our own, then those of --prompts-dir, then the project's. A later one replaces its namesake.
func (o *Ops) prompts(c *pipeline.Call) []pipeline.Prompt {
	var all []pipeline.Prompt
	files, _ := fs.Glob(builtInPrompts, "documents/*") // the pattern is valid
	for _, file := range files {
		text, _ := builtInPrompts.ReadFile(file) // it is embedded
		name, _ := promptName(path.Base(file))
		all = append(all, newPrompt(name, string(text)))
	}
	if dir, err := filepath.Abs(o.PromptsDir); o.PromptsDir != "" && err == nil {
		all = append(all, promptsIn(c, dir, ".")...)
	}
	if root, err := o.Root(c); err == nil {
		all = append(all, promptsIn(c, root, ".aimdb/prompts")...)
	}
	return all
}

func promptName(file string) (string, bool) {
	name, starts := strings.CutPrefix(file, "PROMPT-")
	name, ends := strings.CutSuffix(name, ".md")
	return strings.ReplaceAll(name, "-", "_"), starts && ends && name != ""
}

// newPrompt takes the first line as the description.
func newPrompt(name, text string) pipeline.Prompt {
	first, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return pipeline.Prompt{Name: name, Description: fmt.Sprintf("%.200s", strings.Trim(first, "# \r")), Text: text}
}

// promptsIn reads a folder under root. A file that cannot be read must not take the other prompts away.
func promptsIn(c *pipeline.Call, root, dir string) (prompts []pipeline.Prompt) {
	var files []string
	w, err := design.Open(root, design.Options{})
	if err == nil {
		defer w.Close()
		files, err = w.List(dir)
	}
	if err != nil {
		slog.Warn("cannot list prompt files", "error", err)
	}
	for _, file := range files {
		name, isPrompt := promptName(file)
		if !isPrompt {
			continue
		}
		if text, _, err := w.Markdown(c, path.Join(dir, file)); err != nil {
			slog.Warn("cannot read a prompt file", "error", err)
		} else {
			prompts = append(prompts, newPrompt(name, text))
		}
	}
	return prompts
}
