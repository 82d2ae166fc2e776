package pipeline

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/expr"
	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/search"
)

type describeParams struct {
	Target string `json:"target,omitempty" alias:"op,name,query" doc:"An op, several with commas, \"steps\" for the step language, or words to search for. Without it, the index."`
}

type opHelp struct {
	Op      string          `json:"op"`
	Tool    string          `json:"tool,omitempty"`
	Summary string          `json:"summary"`
	Params  json.RawMessage `json:"params"`
	Result  json.RawMessage `json:"result,omitempty"`
	Rows    string          `json:"rows,omitempty"`
	Example json.RawMessage `json:"example,omitempty"`
}

type indexEntry struct {
	Op        string `json:"op"`
	Tool      string `json:"tool,omitempty"` // left out for a read, which every tool takes
	Signature string `json:"signature,omitempty"`
	Summary   string `json:"summary"`
}

type opIndex struct {
	Ops      []indexEntry   `json:"ops"`
	Runbooks []runbookEntry `json:"runbooks,omitempty"`
}

func describeOp() *Definition {
	return Define(Op[describeParams, any]{
		Name:     "describe",
		Summary:  "Gives an op's params and result, or finds ops by words. Without a target it lists the ops and runbooks; \"steps\" explains the step language.",
		Brief:    "describe(target?)",
		Keywords: "help usage documentation manual available",
		Example:  `[{"op":"describe","params":{"target":"describe"}}]`,
		Rows:     "ops",
		Run:      func(c *Call, p describeParams) (any, error) { return c.run.describe(c, strings.TrimSpace(p.Target)) },
	})
}

func (r *run) describe(c *Call, target string) (any, error) {
	registry := r.registry
	const helpPerByte = 1 << 10 // a name of a few letters gives a few KiB, and may be repeated
	if err := c.Hold(helpPerByte * min(len(target), 1<<20)); err != nil {
		return nil, err
	}
	if _, isTool := registry.tool(target); target == "" || isTool || target == "runbooks" {
		return r.index(c, target), nil
	}
	if target == "steps" {
		return registry.stepLanguage(), nil
	}
	names := strings.FieldsFunc(target, func(r rune) bool { return r == ',' || r == ' ' })
	if !slices.ContainsFunc(names, func(name string) bool { return registry.ops[name] == nil }) {
		return r.help(c, names)
	}
	const most = 5
	found := opIndex{Ops: []indexEntry{}}
	fitting := registry.search(target)
	for _, d := range fitting[:min(most, len(fitting))] {
		found.Ops = append(found.Ops, indexEntry{d.name, registry.toolUnlessRead(d), d.signature(), d.summary})
	}
	if len(fitting) == 0 {
		c.Note("no op fits those words; describe without a target lists them all")
	}
	return found, nil
}

func (r *run) index(c *Call, target string) opIndex {
	all := opIndex{Ops: []indexEntry{}}
	tool, ofTool := r.registry.tool(target)
	for _, d := range r.registry.offered() {
		if target == "" || ofTool && d.effect == tool.Effect {
			all.Ops = append(all.Ops, indexEntry{Op: d.name, Tool: r.registry.toolUnlessRead(d), Summary: firstSentence(d.summary)})
		}
	}
	if !ofTool {
		all.Runbooks = r.listRunbooks()
		if all.Runbooks != nil {
			c.Note(`run a runbook with {"runbook":NAME,"input":{...}} in place of steps`)
		}
	}
	return all
}

func (r *Registry) toolUnlessRead(d *Definition) string {
	if d.effect == Read {
		return ""
	}
	return r.toolFor(d.effect).Name
}

// help describes ops in full. A model is shown less, as [shortHelp] says.
func (r *run) help(c *Call, names []string) (any, error) {
	helps := make([]opHelp, len(names))
	for i, name := range names {
		d := r.registry.ops[name]
		if err := r.registry.permit(Tool{}, d, d.effect); err != nil {
			return nil, err
		}
		helps[i] = opHelp{
			Op:      d.name,
			Tool:    r.registry.toolUnlessRead(d),
			Summary: d.summary,
			Params:  json.RawMessage(d.params().Schema()),
			Result:  json.RawMessage(d.result().ResultSchema()),
			Rows:    d.layout.Rows,
			Example: json.RawMessage(d.example),
		}
	}
	// That many descriptions fit the default budget whole.
	const few = 4
	describes := slices.DeleteFunc(opsOf(r.plan.steps), func(s *step) bool { return s.def != c.step.def })
	paramsOnly := len(names)*len(describes) > few
	if paramsOnly && r.budgeted {
		c.AddNote(fault.Routine("describe up to %d ops at a time to see them in full", few))
	}
	c.formForModel = func(result string) string { return shortHelp(gjson.Parse(result), paramsOnly) }
	if len(helps) == 1 {
		return helps[0], nil
	}
	return helps, nil
}

// shortHelp shortens the help of one op, or a list of them: it has a sketch of the result in place
// of its schema, or with paramsOnly only the first sentence of the summary and the bare params.
func shortHelp(help gjson.Result, paramsOnly bool) string {
	switch {
	case help.IsArray():
		return rawjson.Map(help, func(one gjson.Result) string { return shortHelp(one, paramsOnly) })
	case paramsOnly:
		var short rawjson.Object
		short.Add("summary", rawjson.Quote(firstSentence(help.Get("summary").Str)))
		short.Add("params", withoutDescriptions(help.Get("params")))
		return rawjson.Merge(gjson.Parse(rawjson.Without(help, "result", "rows", "example")), gjson.Parse(short.String()))
	}
	return rawjson.With(help, "result", sketch(help.Get("result")))
}

// sketch turns a result's schema into a value of that form, with words in place of data.
func sketch(node gjson.Result) string {
	properties, items := node.Get("properties"), node.Get("items")
	switch {
	case properties.Exists() && properties.Raw != "{}":
		var out rawjson.Object
		for name, property := range properties.All() {
			out.Add(name.Str, sketch(property))
		}
		return out.String()
	case items.Get("properties").Exists():
		return "[" + sketch(items) + "]"
	}
	var choices []string
	for _, choice := range slices.Concat(node.Get("enum").Array(), node.Get("type").Array()) {
		if choice.Str != "" && (choice.Str != "string" || !node.Get("enum").Exists()) {
			choices = append(choices, choice.Str)
		}
	}
	words := cmp.Or(strings.Join(choices, "|"), "any")
	if doc := node.Get("description").Str; doc != "" {
		words += ": " + doc
	}
	return rawjson.Quote(words)
}

func withoutDescriptions(node gjson.Result) string {
	if !node.IsObject() {
		return node.Raw
	}
	var out rawjson.Object
	for key, value := range node.All() {
		if key.Str != "description" || value.IsObject() { // a param may have that name
			out.Add(key.Str, withoutDescriptions(value))
		}
	}
	return out.String()
}

func firstSentence(text string) string {
	first, _, _ := strings.Cut(text, ". ")
	return strings.TrimSuffix(first, ".")
}

// search returns the ops on offer that fit the words, best first.
func (r *Registry) search(words string) []*Definition {
	offered := r.offered()
	var found []*Definition
	if !strings.Contains(words, " ") {
		for _, name := range fault.Near(words, r.offeredNames()) {
			found = append(found, r.ops[name])
		}
	}
	texts := make([]string, len(offered))
	for i, d := range offered {
		// The name and the keywords were chosen to be found by, so they count twice.
		texts[i] = strings.Join([]string{d.name, d.name, d.keywords, d.keywords, d.summary}, " ")
	}
	for _, match := range search.Rank(words, texts) {
		if d := offered[match.Index]; !slices.Contains(found, d) {
			found = append(found, d)
		}
	}
	return found
}

type stepLanguage struct {
	Call        map[string]string `json:"call"`
	Step        map[string]string `json:"step"`
	Rows        string            `json:"rows"`
	References  string            `json:"references"`
	Expressions string            `json:"expressions"`
	Answer      string            `json:"answer"`
}

func (r *Registry) stepLanguage() stepLanguage {
	call := listShape().Docs()
	if r.options.Runbooks != nil {
		call["runbook"] = "The name of a stored list, in place of steps."
	}
	delete(call, "$schema")
	return stepLanguage{
		Call: call, Step: stepShape().Docs(),
		Rows: "Rows are the result if it is a list, else its values, records or findings, else the result itself. " +
			"where, sort, top and select act in that order, after the op; a scalar row is value. " +
			"each gives [{item,label,result}], and they act on each run's result.",
		References: `A whole string in params that is $prev, $ID, $item or $input is replaced by that value. ` +
			`Paths: .field, [0], [-1], ["a.b"], .#.field (of every row), .# (length), .#(field=="x") (first match), .#(field>1)# (all). ` +
			`A path that finds nothing is an error. $$ starts text with a $.`,
		Expressions: "Operators: == != < <= > >= && || ! + - * / % in contains startsWith endsWith matches ?? ?. and a ? b : c. Functions: " +
			strings.Join(expr.Functions, " ") + ", as in any(list, .field > 1). Text stands in single quotes.",
		Answer: "One entry for each step, with result, used (a later step took it), error or skipped. " +
			"partial:true marks a result that was not read in full, and all that uses it; no assert or write accepts one. " +
			"The first failed step stops the list. A result over the budget has cut:{handle,shown,total}; recall it with offset = shown.",
	}
}
