package pipeline

import (
	"cmp"
	"io/fs"
	"slices"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/pipeline/internal/budget"
)

// Tool is a way to send a list of steps, with rights of its own.
type Tool struct {
	Name string
	// Effect is what the tool allows besides reading.
	Effect Effect
	// Intro and Outro surround the list of ops in the tool's description.
	Intro, Outro string
	// Fields are the fields of a call and of a step that the tool's schema declares besides steps,
	// op and params. It takes all the others too; declaring them costs tokens.
	Fields []string
	// Off, if set, withholds the tool and its ops, and is the hint that says how to get them.
	Off string
}

// Options configure a [Registry].
type Options struct {
	Tools []Tool
	// Only, if set, withholds every op that it does not name, with the hint OnlyHint.
	Only     []string
	OnlyHint string
	// Budget is the size of an answer in tokens, unless the call says otherwise. The default is 2,500.
	Budget int
	// WriteMargin is how near the call's end no write starts. The default is 5 s.
	WriteMargin time.Duration
	// Runbooks holds the built-in runbooks. If it is nil, runbooks are withheld.
	Runbooks fs.FS
	// Workspace gives the folder that holds the user's runbooks in RunbookDir. May be nil.
	Workspace  func(*Call) (string, error)
	RunbookDir string
}

// Registry holds ops, resources and prompts, and runs requests. Once everything is added it is
// safe for concurrent use.
type Registry struct {
	options   Options
	ops       map[string]*Definition
	lines     [][]*Definition // in the order of the tools' descriptions; the last is our own
	rowNames  []string
	resources []Resource
	prompts   func(*Call) []Prompt
	store     *budget.Store
}

// NewRegistry returns a registry with the ops describe, recall, eval, assert and wait.
func NewRegistry(options Options) *Registry {
	options.Budget = cmp.Or(options.Budget, defaultBudget)
	options.WriteMargin = cmp.Or(options.WriteMargin, defaultWriteMargin)
	r := &Registry{options: options, ops: map[string]*Definition{}, store: new(budget.Store)}
	r.Add(evalOp(), assertOp(), waitOp(), recallOp(), describeOp())
	return r
}

// Add registers ops, which share a line in a tool's description. It panics if a name is taken
// or a tag is bad.
func (r *Registry) Add(ops ...*Definition) {
	for _, d := range ops {
		if _, isTool := r.tool(d.name); isTool || r.ops[d.name] != nil {
			panic("pipeline: the name " + d.name + " is taken")
		}
		d.params() // reads the tags
		r.ops[d.name] = d
		if d.layout.Rows != "" && !slices.Contains(r.rowNames, d.layout.Rows) {
			r.rowNames = append(r.rowNames, d.layout.Rows)
		}
	}
	r.lines = slices.Insert(r.lines, max(0, len(r.lines)-1), ops)
}

func (r *Registry) tool(name string) (Tool, bool) {
	return r.findTool(func(t Tool) bool { return t.Name == name })
}

// toolFor returns the tool that allows an effect, whether or not it is offered.
func (r *Registry) toolFor(effect Effect) Tool {
	tool, ok := r.findTool(func(t Tool) bool { return t.Effect == effect })
	if !ok && effect != Read {
		tool.Off = "this server has no tool for it"
	}
	return tool
}

func (r *Registry) findTool(match func(Tool) bool) (Tool, bool) {
	if i := slices.IndexFunc(r.options.Tools, match); i >= 0 {
		return r.options.Tools[i], true
	}
	return Tool{}, false
}

// permit fails unless the tool may run the op with that effect. No tool has the rights of all on offer.
func (r *Registry) permit(tool Tool, d *Definition, effect Effect) *fault.Error {
	if r.options.Only != nil && !slices.Contains(r.options.Only, d.name) {
		return fault.New(fault.CodeNotAllowed, "%s is not offered here", d.name).WithHint("%s", r.options.OnlyHint)
	}
	if effect == Read {
		return nil
	}
	what := d.name
	if d.effectVaries {
		what += " with these params"
	}
	needed := r.toolFor(effect)
	switch {
	case needed.Off != "":
		return fault.New(fault.CodeNotAllowed, "%s makes a change, which this server does not allow", what).WithHint("%s", needed.Off)
	case tool.Name != "" && tool.Effect != effect:
		return fault.New(fault.CodeNotAllowed, "%s makes a change, which the tool %s does not allow", what, tool.Name).
			WithHint("send the list to the tool %s", needed.Name)
	}
	return nil
}

// offered returns the ops that some tool takes, in the order of the descriptions.
func (r *Registry) offered() []*Definition {
	return slices.DeleteFunc(slices.Concat(r.lines...), func(d *Definition) bool { return r.permit(Tool{}, d, d.effect) != nil })
}

func (r *Registry) offeredNames() []string {
	var names []string
	for _, d := range r.offered() {
		names = append(names, d.name)
	}
	return names
}

func (r *Registry) lookUp(name string) (*Definition, *fault.Error) {
	if d := r.ops[name]; d != nil {
		return d, nil
	}
	err := fault.Invalid("there is no op %s", fault.Quote(name))
	err.Hint = fault.DidYouMean(name, r.offeredNames())
	if err.Hint != "" {
		return nil, err
	}
	if fitting := r.search(name); len(fitting) > 0 {
		return nil, err.WithHint("%s may fit; describe lists every op", fitting[0].signature())
	}
	return nil, err.WithHint("describe lists every op")
}
