// Package check finds what in a design would not compile, not start, or is likely a slip.
package check

import (
	"fmt"
	"slices"

	"aimpipe/design/internal/model"
	"aimpipe/design/internal/wiring"
	"aimpipe/internal/fault"
	"aimpipe/internal/schema"
)

// Values of Finding.Severity.
const (
	Error   = "error"
	Warning = "warning"
)

// Finding is a remark on one place in a design.
type Finding struct {
	Severity string `json:"severity" enum:"error,warning"`
	Location string `json:"location"`
	Message  string `json:"message"`

	// identity is what it is about, in terms that hold while other tables come, go and are renamed.
	identity identity
}

type identity struct {
	rule   string
	owner  model.Origin
	detail string
}

// Added returns the findings of after that before does not have.
func Added(before, after []Finding) []Finding {
	had := map[identity]int{}
	for _, f := range before {
		had[f.identity]++
	}
	var added []Finding
	for _, f := range after {
		had[f.identity]--
		if had[f.identity] < 0 {
			added = append(added, f)
		}
	}
	return added
}

// Errors leaves out the warnings.
func Errors(findings []Finding) []Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool { return f.Severity != Error })
}

type checker struct {
	state       *model.State
	plan        *wiring.Plan
	findings    []Finding
	suggestions int
}

// place is the table that findings are about.
type place struct {
	checker           *checker
	location, subject string
	owner             model.Origin
}

func (c *checker) at(table string, index int, noun, name string, owner model.Origin) place {
	return place{c, fmt.Sprintf("%s[%d]", table, index), noun + " " + fault.Quote(name), owner}
}

func (c *checker) record(i int) place {
	return c.at("records", i, "record", c.state.Records[i].Name, c.state.Records[i].Origin)
}
func (c *checker) task(i int) place {
	return c.at("tasks", i, "task", c.state.Tasks[i].Name, c.state.Tasks[i].Origin)
}

// report adds a finding on a key of the table. detail tells it from others of the same rule there.
func (p place) report(severity, key, detail, format string, args ...any) {
	p.checker.findings = append(p.checker.findings, Finding{severity, p.location + key, p.subject + " " + fmt.Sprintf(format, args...), identity{format, p.owner, detail}})
}

// hint offers near names, for the first few findings only: each search reads every name.
func (c *checker) hint(name string, known func() []string, what string) string {
	const mostSuggestions = 20
	c.suggestions++
	if c.suggestions > mostSuggestions {
		return ""
	}
	return "; " + fault.Suggest(name, known(), what)
}

// Validate returns every finding, in the order of AimDB's own tools where they have the rule too.
func Validate(plan *wiring.Plan, strays []schema.Stray) []Finding {
	s := plan.State
	c := &checker{state: s, plan: plan, findings: []Finding{}}
	if s.Meta.AimdbVersion == "" {
		place{c, "meta", "aimdb_version", 0}.report(Error, ".aimdb_version", "", `is empty: set it, to "0.5.0" for one`)
	}
	c.records()
	tasks := map[string]bool{}
	for _, task := range s.Tasks {
		tasks[task.Name] = true
	}
	for i, record := range s.Records {
		c.record(i).listed("producer", record.Producers, tasks)
		c.record(i).listed("consumer", record.Consumers, tasks)
	}
	c.tasks()
	c.binaries(tasks)
	c.programs()
	c.strays(strays)
	c.project()
	c.addressFunctions()
	c.leftOut()
	return c.findings
}

// firsts remembers who first took each name.
type firsts map[string]string

// taken claims name for owner, or returns who has it.
func (f firsts) taken(name, owner string) (first string, taken bool) {
	first, taken = f[name]
	if !taken {
		f[name] = owner
	}
	return first, taken
}

func namesOf[T any](items []T, name func(T) string) []string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = name(item)
	}
	return names
}

const identifiers = "use letters, digits and _, with no digit first and no Rust keyword"
