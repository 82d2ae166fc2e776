package check

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"aimpipe/design/internal/model"
	"aimpipe/internal/fault"
)

func (c *checker) tasks() {
	names := firsts{}
	for i, task := range c.Tasks {
		p := c.task(i)
		p.ports("inputs", task.Inputs)
		p.ports("outputs", task.Outputs)
		if !model.IsIdent(task.Name) {
			p.report(Error, ".name", task.Name, "cannot name a Rust function: "+identifiers)
		} else if _, twice := names.taken(model.CanonicalIdent(task.Name), ""); twice {
			p.report(Error, ".name", task.Name, "is declared twice: rename or remove one")
		}
	}
}

func (p place) ports(side string, ports []model.Port) {
	for j, port := range ports {
		at := fmt.Sprintf(".%s[%d]", side, j)
		index, known := p.flow.Record(port.Record)
		if !known {
			records := func() []string { return namesOf(p.Records, func(r model.Record) string { return r.Name }) }
			p.report(Error, at+".record", side+port.Record, "has %s among its %s, and there is no such record%s",
				fault.Quote(port.Record), side, p.hint(port.Record, records, "records"))
			continue
		}
		for _, variant := range port.Variants {
			if !p.flow.Has(model.Key{Record: index, Variant: variant}) {
				variants := func() []string { return p.Records[index].KeyVariants }
				p.report(Error, at+".variants", side+variant, "has the variant %s among its %s, and record %s has no such variant%s",
					fault.Quote(variant), side, fault.Quote(port.Record), p.hint(variant, variants, "variants"))
			}
		}
	}
}

var crateName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)

func (c *checker) binaries(tasks map[string]bool) {
	names := firsts{}
	known := func() []string { return namesOf(c.Tasks, func(t model.Task) string { return t.Name }) }
	for i, binary := range c.Binaries {
		p := c.at("binaries", i, "binary", binary.Name, binary.Origin)
		for _, task := range binary.Tasks {
			if !tasks[task] {
				p.report(Error, ".tasks", task, "lists %s, and there is no such task%s", fault.Quote(task), c.hint(task, known, "tasks"))
			}
		}
		if !crateName.MatchString(binary.Name) {
			p.report(Error, ".name", binary.Name, "cannot name a crate: use ASCII letters, digits, - and _, starting with a letter")
		} else if _, twice := names.taken(binary.Name, ""); twice {
			p.report(Error, ".name", binary.Name, "is declared twice: rename or remove one")
		}
	}
}

// flows finds what AimDB refuses at start-up: a key with two writers, and a key computed from itself.
func (c *checker) flows() {
	inbound := make([]bool, len(c.Records))
	for i, r := range c.Records {
		inbound[i] = slices.ContainsFunc(r.Connectors, func(link model.Connector) bool { return link.Direction == model.Inbound })
	}
	writers := map[model.Key]model.Write{}
	var order []model.Key
	for i := range c.Tasks {
		for _, write := range c.flow.Writes(i) {
			first, taken := writers[write.Key]
			if !taken {
				writers[write.Key], order = write, append(order, write.Key)
			}
			const oneWriter = "writes the key %s, and so does %s: AimDB allows a key one writer"
			if at, key := fmt.Sprintf(".outputs[%d]", write.Output), fault.Quote(c.Live(write.Key)); taken {
				c.task(i).report(Error, at, write.Key.Variant, oneWriter, key, c.task(first.Task).subject)
			} else if inbound[write.Key.Record] {
				c.task(i).report(Error, at, write.Key.Variant, oneWriter, key, "the record's inbound connector")
			}
		}
	}
	search := cycleSearch{c, writers, map[model.Key]int{}, nil}
	for _, key := range order {
		search.visit(key)
	}
}

type cycleSearch struct {
	*checker
	writers map[model.Key]model.Write
	depth   map[model.Key]int // from 1 on the path, and -1 when done
	path    []model.Key
}

func (s *cycleSearch) visit(key model.Key) {
	if depth := s.depth[key]; depth > 0 {
		cycle := s.path[depth-1:]
		keys := namesOf(cycle[:min(len(cycle), 8)], func(k model.Key) string { return fault.Quote(s.Live(k)) })
		if len(keys) < len(cycle) {
			keys = append(keys, "…")
		}
		s.task(s.writers[key].Task).report(Error, ".inputs", key.Variant, "is on a cycle, which AimDB refuses: %s comes from %s",
			strings.Join(keys, " comes from "), keys[0])
	}
	if s.depth[key] != 0 {
		return
	}
	s.path = append(s.path, key)
	s.depth[key] = len(s.path)
	for _, input := range s.writers[key].Inputs {
		s.visit(input)
	}
	s.path, s.depth[key] = s.path[:len(s.path)-1], -1
}
