package check

import (
	"fmt"
	"regexp"
	"strings"

	"aimpipe/design/internal/gen"
	"aimpipe/design/internal/model"
	"aimpipe/internal/fault"
)

func (c *checker) tasks() {
	names := firsts{}
	for i, task := range c.Tasks {
		p := c.task(i)
		p.ports("inputs", task.Inputs)
		p.ports("outputs", task.Outputs)
		p.unfed(i)
		if !model.IsIdent(task.Name) {
			p.report(Error, ".name", task.Name, "cannot name a Rust function: "+identifiers)
		} else if _, twice := names.taken(model.CanonicalIdent(task.Name), ""); twice {
			p.report(Error, ".name", task.Name, "is declared twice: rename or remove one")
		}
	}
}

// unfed reports the first output key that the task is not wired to, for want of an input.
func (p place) unfed(task int) {
	for _, write := range p.plan.Flow.Writes(task) {
		if write.Unfed < 0 {
			continue
		}
		// An input that has no keys at all has a finding of its own.
		if input := p.Tasks[task].Inputs[write.Unfed]; len(p.plan.Flow.Keys(input)) > 0 {
			p.report(Warning, fmt.Sprintf(".inputs[%d]", write.Unfed), "", "does not feed the key %s, since its input %s has no variant %s: add it, or narrow the output's variants",
				fault.Quote(p.KeyName(write.Key)), fault.Quote(input.Record), fault.Quote(write.Key.Variant))
			return
		}
	}
}

func (p place) ports(side string, ports []model.Port) {
	for j, port := range ports {
		at := fmt.Sprintf(".%s[%d]", side, j)
		index, known := p.plan.Flow.Record(port.Record)
		if !known {
			records := func() []string { return namesOf(p.Records, func(r model.Record) string { return r.Name }) }
			p.report(Error, at+".record", side+port.Record, "has %s among its %s, and there is no such record%s",
				fault.Quote(port.Record), side, p.hint(port.Record, records, "records"))
			continue
		}
		for _, variant := range port.Variants {
			if !p.plan.Flow.Has(model.Key{Record: index, Variant: variant}) {
				variants := func() []string { return p.Records[index].KeyVariants }
				p.report(Error, at+".variants", side+variant, "has the variant %s among its %s, and record %s has no such variant%s",
					fault.Quote(variant), side, fault.Quote(port.Record), p.hint(variant, variants, "variants"))
			}
		}
	}
}

var crateName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)

func (c *checker) binaries(tasks map[string]bool) {
	names, crateless := firsts{}, gen.CrateObstacles(c.State)
	known := func() []string { return namesOf(c.Tasks, func(t model.Task) string { return t.Name }) }
	for i, binary := range c.Binaries {
		p := c.at("binaries", i, "binary", binary.Name, binary.Origin)
		for _, task := range binary.Tasks {
			if !tasks[task] {
				p.report(Error, ".tasks", task, "lists %s, and there is no such task%s", fault.Quote(task), c.hint(task, known, "tasks"))
			}
		}
		for j, external := range binary.ExternalConnectors {
			at := fmt.Sprintf(".external_connectors[%d]", j)
			p.scheme(at+".protocol", strings.ToLower(external.Protocol))
			p.literal(at+".default", external.Default)
		}
		if !crateName.MatchString(binary.Name) {
			p.report(Error, ".name", binary.Name, "cannot name a crate: use ASCII letters, digits, - and _, starting with a letter")
		} else if _, twice := names.taken(binary.Name, ""); twice {
			p.report(Error, ".name", binary.Name, "is declared twice: rename or remove one")
		} else if crateless[i] != "" {
			p.report(Warning, ".name", binary.Name, "gets no crate: %s", crateless[i])
		}
	}
}
