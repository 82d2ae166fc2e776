package pipeline

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
)

// runbookFile is where a runbook is stored.
type runbookFile struct {
	folder fs.FS
	path   string
	twin   bool // there is a .json and a .toml of this name
}

// withRunbooks calls use with the runbooks by name. The user's hide the built-in ones.
func (r *run) withRunbooks(use func(map[string]runbookFile)) {
	options, files := r.registry.options, map[string]runbookFile{}
	add := func(folder fs.FS, dir string) {
		entries, _ := fs.ReadDir(folder, dir) // a folder that is not there has none
		seen := map[string]bool{}
		for _, entry := range entries {
			extension := path.Ext(entry.Name())
			name := strings.TrimSuffix(entry.Name(), extension)
			if !strings.HasPrefix(name, ".") && (strings.EqualFold(extension, ".json") || strings.EqualFold(extension, ".toml")) {
				files[name] = runbookFile{folder, path.Join(dir, entry.Name()), seen[name]}
				seen[name] = true
			}
		}
	}
	if options.Runbooks != nil {
		add(options.Runbooks, ".")
	}
	if options.Runbooks != nil && options.Workspace != nil {
		// Without a workspace the built-in runbooks still work.
		if dir, err := options.Workspace(r.call()); err == nil {
			if root, err := os.OpenRoot(dir); err == nil {
				defer root.Close()
				add(root.FS(), options.RunbookDir)
			}
		}
	}
	use(files)
}

func (f runbookFile) read() (list listFields, steps []gjson.Result, err *fault.Error) {
	if f.twin {
		return list, nil, fault.New(fault.CodeConflict, "it is stored both as .json and as .toml").WithHint("remove one of the two files")
	}
	unreadable := fault.Invalid("it cannot be read").WithHint("it must be a readable, regular file inside the workspace")
	// Opening a pipe would block.
	if info, err := fs.Stat(f.folder, f.path); err != nil || !info.Mode().IsRegular() {
		return list, nil, unreadable
	}
	file, openErr := f.folder.Open(f.path)
	if openErr != nil {
		return list, nil, unreadable
	}
	defer file.Close()
	text, err := readList(f.path, file)
	if err == nil {
		list, err = decodeList(text)
	}
	if err == nil {
		_, err = list.unknown.check(true)
	}
	if err == nil && list.Runbook != "" {
		err = fault.Invalid("a runbook cannot name another").WithHint("copy its steps")
	}
	if err == nil {
		steps, err = decodeSteps(list.steps)
	}
	return list, steps, err
}

func (r *run) loadRunbook(name string) (list listFields, steps []gjson.Result, err *fault.Error) {
	if r.registry.options.Runbooks == nil {
		return list, nil, fault.New(fault.CodeNotAllowed, "runbooks are not offered here").WithHint("send steps instead")
	}
	r.withRunbooks(func(files map[string]runbookFile) {
		file, ok := files[name]
		if !ok {
			err = fault.New(fault.CodeNotFound, "there is no runbook %s", fault.Quote(name)).
				WithHint("%s", fault.SuggestAndList(name, slices.Sorted(maps.Keys(files)), "runbooks"))
			return
		}
		list, steps, err = file.read()
		if err != nil {
			err = fault.Within(err, file.path)
		}
	})
	return list, steps, err
}

type runbookEntry struct {
	Name        string          `json:"runbook"`
	Description string          `json:"description,omitempty"`
	Input       json.RawMessage `json:"input,omitempty"`
	Error       string          `json:"error,omitempty"`
}

func (r *run) listRunbooks() (entries []runbookEntry) {
	r.withRunbooks(func(files map[string]runbookFile) {
		for _, name := range slices.Sorted(maps.Keys(files)) {
			list, _, err := files[name].read()
			entry := runbookEntry{Name: name, Description: list.Description, Input: list.Input}
			if err != nil {
				entry.Error = err.Message
			}
			entries = append(entries, entry)
		}
	})
	return entries
}
