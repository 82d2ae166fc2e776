package gen

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"aimpipe/design/internal/gitconflict"
	"aimpipe/design/internal/model"
	"aimpipe/design/internal/rustcode"
	"aimpipe/design/internal/wiring"
)

// Tasks is what a program needs of its tasks.rs.
type Tasks struct{ program *program }

// UpdatedTasks is a user's tasks.rs, brought as far up to date as aimpipe may.
type UpdatedTasks struct {
	Text string
	// Changes say which stubs came and went.
	Changes []string
	// Problems say what the user must change for the crate to compile and to run their functions.
	Problems []string
	// Doubts say what could not be checked.
	Doubts []string
}

// tasksFile is a tasks.rs while it is updated.
type tasksFile struct {
	UpdatedTasks
	program *program
	items   []rustcode.Item
	// all has the items of its modules too, whether they are inline or files under tasks/. It has no tests.
	all     []rustcode.Item
	aliases map[string][]string
	// prefix stands before the design's types in a stub, unless the file imports them all.
	prefix string
}

// Update drops the untouched stubs that the design no longer asks for, and appends one for each function
// that is missing. It changes nothing that the user wrote. modules are the texts of the files under tasks/.
func (t *Tasks) Update(text string, modules []string) (UpdatedTasks, error) {
	common := wiring.InRust(t.program.Common)
	items, tail, err := joinedItems(commonImport.ReplaceAllString(text, "${1}"+common+"::*;"))
	if err != nil {
		return UpdatedTasks{}, err
	}
	file := &tasksFile{program: t.program, items: items, prefix: common + "::"}
	if slices.ContainsFunc(items, func(item rustcode.Item) bool { return item.ImportsAllOf(common) }) {
		file.prefix = ""
	}
	var inFiles []rustcode.Item
	for _, module := range modules {
		items, _, err := rustcode.Items(module)
		if err != nil {
			return UpdatedTasks{}, fmt.Errorf("of a file under tasks/, %w", err)
		}
		inFiles = append(inFiles, items...)
	}

	file.items = slices.DeleteFunc(slices.Clone(items), file.dropsStub)
	file.all = rustcode.WithoutTests(slices.Concat(file.items, inFiles))
	file.aliases = rustcode.Aliases(file.all)
	var kept strings.Builder
	for _, item := range file.items {
		kept.WriteString(item.Text)
	}
	stubs := file.checkFunctions()
	file.checkHook()
	file.Text = Appended(kept.String()+tail, stubs)
	return file.UpdatedTasks, nil
}

// joinedItems splits a file into its items. If git has left conflicts in it, those are the items of both sides.
//
// Two branches that each add a task conflict at the end of the file. Git cuts that in the middle of
// their functions, since these are so alike, and keeping both sides would not compile.
func joinedItems(text string) (items []rustcode.Item, tail string, err error) {
	ourText, theirText, _ := gitconflict.Sides(text)
	items, tail, err = rustcode.Items(ourText)
	if ourText == text {
		return items, tail, err
	}
	errConflict := errors.New("git has left conflicts in it that only you can settle")
	theirs, theirTail, theirErr := rustcode.Items(theirText)
	if err != nil || theirErr != nil || !strings.Contains(tail, strings.TrimSpace(theirTail)) {
		return nil, "", errConflict
	}
	ours := slices.Clone(items)
	for _, item := range theirs {
		isSame := func(our rustcode.Item) bool { return strings.TrimSpace(our.Text) == strings.TrimSpace(item.Text) }
		isRival := func(our rustcode.Item) bool {
			return our.Kind == item.Kind && our.Name == item.Name && !isUntouchedStub(our)
		}
		if isUntouchedStub(item) || slices.ContainsFunc(ours, isSame) {
			continue
		}
		if slices.ContainsFunc(ours, isRival) {
			return nil, "", errConflict
		}
		items = append(items, item)
	}
	return items, tail, nil
}

// Appended is a user's text with lines added at its end, in its own line ends.
func Appended(text, lines string) string {
	if lines != "" && text != "" && !strings.HasSuffix(text, "\n") {
		lines = "\n" + lines
	}
	if strings.Contains(text, "\r\n") {
		lines = strings.ReplaceAll(lines, "\n", "\r\n")
	}
	return text + lines
}

// commonImport is the import that a new tasks.rs starts with. It is ours, so it follows the project's name.
var commonImport = regexp.MustCompile(`(?m)^(#\[allow\(unused_imports\)\]\r?\nuse )\w+_common::\*;`)

func (file *tasksFile) function(name string) *wiring.Function {
	functions := file.program.Functions
	if i := slices.IndexFunc(functions, func(f *wiring.Function) bool { return model.CanonicalIdent(f.Name) == name }); i >= 0 {
		return functions[i]
	}
	return nil
}

func (file *tasksFile) render(f *wiring.Function) string {
	rust, _ := execute("stub.rs", stub{f, file.prefix}) // the same stub has been rendered for a new tasks.rs
	return rust
}

// dropsStub reports whether an item is an untouched stub that is no longer as the design would have it,
// or that repeats the name of a function which the user has written.
func (file *tasksFile) dropsStub(item rustcode.Item) bool {
	if item.Kind != "fn" || !isUntouchedStub(item) {
		return false
	}
	rival := func(other rustcode.Item) bool { return other.Provides(item.Name) && !isUntouchedStub(other) }
	f := file.function(item.Name)
	if f != nil && f.Called && !slices.ContainsFunc(file.items, rival) && slices.Equal(words(item.Tokens), words(rustcode.Tokens(file.render(f)))) {
		return false
	}
	file.Changes = append(file.Changes, fmt.Sprintf("loses the untouched stub `%s`", item.Name))
	return true
}

// words leaves out what rustfmt or a new description would change.
func words(tokens []string) []string {
	return slices.DeleteFunc(slices.Clone(tokens), func(token string) bool { return !rustcode.IsWord(token) || token == "doc" })
}

// checkFunctions holds the user's functions against those that lib.rs calls, and returns the stubs to append.
//
// A stub in place of a renamed task's function would let the program build, and run without the user's
// logic. So there is no stub while lib.rs could call a function that is wired to no task, whoever else calls it.
func (file *tasksFile) checkFunctions() string {
	var added strings.Builder
	idle, helpers := file.unwiredFunctions()
	mayBeProvided := slices.ContainsFunc(file.items, rustcode.Item.MayProvideAny)
	for _, f := range file.program.Functions {
		if !f.Called {
			continue
		}
		name, signature := model.CanonicalIdent(f.Name), stub{f, file.prefix}.signature("", ", ", "")
		definition, isDefined := file.definition(name)
		fits := func(item rustcode.Item) bool { return file.fits(item, f) }
		renamed := slices.IndexFunc(idle, fits)
		helper := slices.IndexFunc(helpers, fits)
		switch {
		case file.provides(name) || mayBeProvided && isDefined:
			if isDefined {
				file.checkFunction(definition, f, signature)
			}
		case renamed >= 0:
			file.problem("lacks `%s`, and nothing calls `%s`: rename that, or delete it to get a stub", f.Name, idle[renamed].Name)
			idle = slices.Delete(idle, renamed, renamed+1)
		case isDefined && file.isForATask(definition):
			file.problem(notBroughtIn, f.Name)
		case helper >= 0:
			file.problem("lacks `%s`, and `%s` may be that function under its old name: rename that, or take away its `pub` to get a stub", f.Name, helpers[helper].Name)
		case mayBeProvided:
			file.Doubts = append(file.Doubts, fmt.Sprintf("takes functions from elsewhere, so it gets no stub: see that it has `%s`", signature))
		default:
			added.WriteString(file.render(f))
			file.Changes = append(file.Changes, fmt.Sprintf("gets a stub of `%s` at its end", signature))
		}
	}
	for _, item := range idle {
		file.problem("has `%s`, which nothing calls: rename it after its task, move it to that task's binary, or delete it", item.Name)
	}
	return added.String()
}

const notBroughtIn = "must bring `%s` in from its module with `pub use`"

// checkHook reports a configure_builder that lib.rs cannot see. The program would build without it.
func (file *tasksFile) checkHook() {
	hook, isDefined := file.definition(wiring.BuilderHook)
	switch {
	case !isDefined || file.mentioned()[hook.Name]:
	case !hook.Public:
		file.problem("must make `%s` pub, or it is not called", hook.Name)
	case !file.provides(hook.Name) && !slices.ContainsFunc(file.items, rustcode.Item.MayProvideAny):
		file.problem(notBroughtIn, hook.Name)
	}
}

// definition finds the function of that name in tasks.rs, or else in one of its modules.
func (file *tasksFile) definition(name string) (rustcode.Item, bool) {
	for _, item := range file.all {
		if item.Kind == "fn" && item.Name == name {
			return item, true
		}
	}
	return rustcode.Item{}, false
}

// provides reports whether tasks.rs itself has a function of that name, or passes one on by name.
func (file *tasksFile) provides(name string) bool {
	return slices.ContainsFunc(file.items, func(item rustcode.Item) bool { return item.Provides(name) })
}

// recordAskedFor matches the calls by which a function asks for one of its task's records, in tokens with spaces between.
var recordAskedFor = regexp.MustCompile(`\b(as_input|producer) :: < (?:\w+ :: )*(\S+) >`)

// checkFunction holds a function of the user's against its task. One that asks for a record which
// the task does not have would compile, and the code for that record would never run.
func (file *tasksFile) checkFunction(item rustcode.Item, f *wiring.Function, signature string) {
	if !file.fits(item, f) {
		file.problem("must declare `%s`", signature)
	}
	for _, call := range recordAskedFor.FindAllStringSubmatch(strings.Join(item.Tokens, " "), -1) {
		method, valueType := call[1], call[2]
		isOutput := slices.ContainsFunc(f.Further, func(further *wiring.Function) bool { return further.Output == valueType })
		if file.program.values[valueType] && !isOutput && !slices.Contains(f.Inputs, valueType) {
			file.problem("calls `%s::<%s>` in `%s`, which the design does not wire to that record: remove the call, or give the task that record", method, valueType, f.Name)
		}
	}
}

func (file *tasksFile) problem(format string, args ...any) {
	file.Problems = append(file.Problems, fmt.Sprintf(format, args...))
}

// handles are the types by which a function is known for a task's, in the order in which they tell its kind.
var handles = []struct{ name, kind string }{{"JoinEventRx", wiring.Join}, {"Consumer", wiring.Tap}, {"Producer", wiring.Source}}

// kindOf tells from its signature what sort of task a function is written for, or returns "".
func kindOf(item rustcode.Item) string {
	for _, handle := range handles {
		if slices.Contains(item.Signature(), handle.name) {
			return handle.kind
		}
	}
	if strings.HasSuffix(item.Name, "_transform") {
		return wiring.Transform
	}
	return ""
}

// fits reports whether lib.rs could call the item as f. An alias or a generic type gets the benefit of the doubt.
func (file *tasksFile) fits(item rustcode.Item, f *wiring.Function) bool {
	designTypes := func(tokens []string) []string {
		return slices.DeleteFunc(slices.Clone(tokens), func(token string) bool { return !file.program.values[token] })
	}
	given := designTypes(item.Signature())
	wanted := designTypes(rustcode.Tokens(stub{Function: f}.signature("", ", ", "")))
	sameTypes := len(given) < len(wanted) || slices.Equal(given[:len(wanted)], wanted)
	// A function that is not async may still return a future.
	isAsync := slices.Contains(item.Signature(), "async")
	mayBeAwaited := isAsync || slices.Contains(item.Signature(), "->")
	if f.Kind == wiring.Transform && isAsync || f.Kind != wiring.Transform && !mayBeAwaited {
		return false
	}
	return item.Public && sameTypes && (kindOf(item) == "" || kindOf(item) == f.Kind)
}

// resolved is the set of the names, and of all that the user's aliases among them stand for.
func (file *tasksFile) resolved(names []string) map[string]bool {
	set := map[string]bool{}
	queue := slices.Clone(names)
	for i := 0; i < len(queue); i++ {
		if !set[queue[i]] {
			set[queue[i]] = true
			queue = append(queue, file.aliases[queue[i]]...)
		}
	}
	return set
}

// isForATask reports whether a function has the name of a transform or takes a task's handle, perhaps under an alias.
func (file *tasksFile) isForATask(item rustcode.Item) bool {
	types := file.resolved(item.Signature())
	for _, handle := range handles {
		if types[handle.name] {
			return true
		}
	}
	return kindOf(item) != ""
}

// mentioned is the set of the functions that the user's own code may call.
func (file *tasksFile) mentioned() map[string]bool {
	var names []string
	for _, item := range file.all {
		if item.Kind != "use" { // to import a function is not yet to call it
			names = append(names, item.Mentions()...)
		}
	}
	return file.resolved(names)
}

// unwiredFunctions lists the functions that the user wrote for a task, and that lib.rs does not call.
// Nothing calls the idle ones. The user's code seems to call the helpers, which lib.rs can see too.
func (file *tasksFile) unwiredFunctions() (idle, helpers []rustcode.Item) {
	called := []string{wiring.BuilderHook}
	for _, f := range file.program.Functions {
		if f.Called {
			called = append(called, model.CanonicalIdent(f.Name))
		}
	}
	wired, mentioned := file.resolved(called), file.mentioned()
	for _, item := range file.all {
		if item.Kind != "fn" || wired[item.Name] || isUntouchedStub(item) {
			continue
		}
		switch {
		case file.function(item.Name) == nil && !file.isForATask(item):
		case !mentioned[item.Name]:
			idle = append(idle, item)
		case file.provides(item.Name):
			helpers = append(helpers, item)
		}
	}
	return idle, helpers
}

// OutdatedCalls reports a call of the program's offline() that does not fit, since variant_env decides its parameters.
func (t *Tasks) OutdatedCalls(text string) []string {
	code := " " + strings.Join(rustcode.Tokens(text), " ")
	for _, library := range []string{t.program.Library(), "crate"} {
		call := " " + library + " :: offline ("
		withoutVariant := strings.Count(code, call+" )")
		withVariant := strings.Count(code, call) - withoutVariant
		if t.program.Variants != nil && withoutVariant > 0 {
			return []string{fmt.Sprintf("must give `offline` a variant, since the binary has variant_env: write `offline(%s)`", rustString(t.program.Variants[0]))}
		}
		if t.program.Variants == nil && withVariant > 0 {
			return []string{"must give `offline` no variant, since the binary has no variant_env"}
		}
	}
	return nil
}

// UsersItems names what the user has written in a file. Imports alone are not worth keeping.
func UsersItems(text string) (names []string) {
	items, _, err := joinedItems(text)
	if err != nil {
		return []string{"code that is half edited"}
	}
	for _, item := range items {
		name := item.Name
		if !rustcode.IsWord(name) {
			name = "other code"
		}
		if item.Kind != "use" && !isUntouchedStub(item) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
