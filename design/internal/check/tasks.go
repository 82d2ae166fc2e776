package check

import (
	"fmt"
	"slices"
	"strings"

	"aimpipe/design/internal/model"
	"aimpipe/design/internal/wiring"
	"aimpipe/internal/fault"
)

func (c *checker) tasks() {
	names := firsts{}
	for i, task := range c.state.Tasks {
		p := c.task(i)
		p.ports("inputs", task.Inputs)
		p.ports("outputs", task.Outputs)
		writes := c.plan.Flow.Writes(i)
		if !p.unfed(task, writes) { // which is the graver, and often has the same cause
			p.unread(task, writes)
		}
		if !model.IsIdent(task.Name) {
			p.report(Error, ".name", task.Name, "cannot name a Rust function: "+identifiers)
		} else if _, twice := names.taken(model.CanonicalIdent(task.Name), ""); twice {
			p.report(Error, ".name", task.Name, "is declared twice: rename or remove one")
		}
	}
}

// unfed reports the first output key that the task is not wired to, for want of an input, and whether there is one.
func (p place) unfed(task model.Task, writes []model.Write) bool {
	for _, write := range writes {
		if write.Unfed < 0 {
			continue
		}
		// An input that has no keys at all has a finding of its own.
		if input := task.Inputs[write.Unfed]; len(p.checker.plan.Flow.Keys(input)) > 0 {
			p.report(Warning, fmt.Sprintf(".inputs[%d]", write.Unfed), write.Key.Variant, "does not feed the key %s, since its input %s has no variant %s: add it, or narrow the output's variants",
				fault.Quote(p.checker.state.KeyName(write.Key)), fault.Quote(input.Record), fault.Quote(write.Key.Variant))
			return true
		}
	}
	return false
}

// unread reports the first key of an input that feeds none of the task's outputs, since they lack its variant.
// A task that names its outputs' variants leaves the others out on purpose.
func (p place) unread(task model.Task, writes []model.Write) {
	read := map[model.Key]bool{}
	for _, write := range writes {
		for _, key := range write.Inputs {
			read[key] = true
		}
	}
	for j, input := range task.Inputs {
		for _, key := range p.checker.plan.Flow.Keys(input) {
			hasVariant := func(w model.Write) bool {
				return p.checker.plan.Flow.Has(model.Key{Record: w.Key.Record, Variant: key.Variant})
			}
			if len(writes) > 0 && !read[key] && !slices.ContainsFunc(writes, hasVariant) {
				p.report(Warning, fmt.Sprintf(".inputs[%d]", j), key.Variant, "does not read the key %s, since its output %s has no variant %s: add it, or narrow the input's variants",
					fault.Quote(p.checker.state.KeyName(key)), fault.Quote(task.Outputs[0].Record), fault.Quote(key.Variant))
				return
			}
		}
	}
}

func (p place) ports(side string, ports []model.Port) {
	for j, port := range ports {
		at := fmt.Sprintf(".%s[%d]", side, j)
		index, known := p.checker.plan.Flow.Record(port.Record)
		if !known {
			records := func() []string {
				return namesOf(p.checker.state.Records, func(r model.Record) string { return r.Name })
			}
			p.report(Error, at+".record", side+port.Record, "has %s among its %s, and there is no such record%s",
				fault.Quote(port.Record), side, p.checker.hint(port.Record, records, "records"))
			continue
		}
		for _, variant := range port.Variants {
			if !p.checker.plan.Flow.Has(model.Key{Record: index, Variant: variant}) {
				variants := func() []string { return p.checker.state.Records[index].KeyVariants }
				p.report(Error, at+".variants", side+variant, "has the variant %s among its %s, and record %s has no such variant%s",
					fault.Quote(variant), side, fault.Quote(port.Record), p.checker.hint(variant, variants, "variants"))
			}
		}
	}
}

func (c *checker) binaries(tasks map[string]bool) {
	names, obstacles := firsts{}, wiring.CrateObstacles(c.state)
	known := func() []string { return namesOf(c.state.Tasks, func(t model.Task) string { return t.Name }) }
	for i, binary := range c.state.Binaries {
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
			if strings.Contains(external.Default, "@") {
				p.report(Warning, at+".default", "", "has a login in a default, which goes into the source and the program: use MQTT_USERNAME and MQTT_PASSWORD")
			}
		}
		if strings.ContainsAny(binary.VariantEnv, "=\x00") {
			p.report(Error, ".variant_env", "", "has a variant_env that no environment variable can be called: give the name alone")
		}
		if !wiring.IsCrateName(binary.Name) {
			p.report(Error, ".name", binary.Name, "cannot name a crate: use ASCII letters, digits, - and _, starting with a letter")
		} else if _, twice := names.taken(binary.Name, ""); twice {
			p.report(Error, ".name", binary.Name, "is declared twice: rename or remove one")
		} else if obstacles[i] != "" {
			p.report(Warning, ".name", binary.Name, "gets no crate: %s", obstacles[i])
		}
	}
}
