package check

import (
	"fmt"
	"slices"

	"aimpipe/design/internal/wiring"
	"aimpipe/internal/fault"
)

func (c *checker) project() {
	if c.state.Project == nil {
		return
	}
	p := place{checker: c, location: "project", subject: fault.Quote(c.state.Project.Name)}
	if !wiring.IsCrateName(c.state.Project.Name) || len(c.state.Project.Name) > wiring.MaxCrateName {
		p.report(Error, ".name", c.state.Project.Name, "cannot name a crate: use up to %d ASCII letters, digits, - and _, starting with a letter", wiring.MaxCrateName)
	}
	if edition := c.state.Project.RustEdition(); !slices.Contains([]string{"2018", "2021", "2024"}, edition) {
		p.subject = fault.Quote(edition)
		p.report(Error, ".edition", edition, `is no Rust edition with async functions: use "2018", "2021" or "2024"`)
	}
}

// addressFunctions finds those of two records that share a name. Nothing else can clash:
// types differ as their records do, and generated code imports no name that ends in Value or Key.
func (c *checker) addressFunctions() {
	owners := firsts{}
	for i, record := range c.state.Records {
		for j, name := range record.AddressFunctions() {
			if owner, taken := owners.taken(name, record.Name); name != "" && taken && owner != record.Name {
				c.record(i).report(Error, fmt.Sprintf(".connectors[%d].protocol", j), name,
					"and %s would both define the function %s: rename a record or the protocol", fault.Quote(owner), name)
			}
		}
	}
}
