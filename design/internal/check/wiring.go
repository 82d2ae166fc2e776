package check

import (
	"fmt"
	"slices"
	"strings"

	"aimpipe/design/internal/model"
	"aimpipe/design/internal/wiring"
	"aimpipe/internal/fault"
)

// programs finds what AimDB refuses at start-up, and what would run but carry no values or too many.
func (c *checker) programs() {
	for _, p := range c.plan.Programs {
		c.writers(p)
		if !c.cycles(p) {
			c.echoes(p)
		}
	}
	if c.plan.Several() {
		c.unplaced()
		c.unlinked()
	}
}

// within words the program for a message about it.
func within(p *wiring.Program) string {
	if p.Whole {
		return ""
	}
	return " in binary " + fault.Quote(p.Binary.Name)
}

func (c *checker) writers(p *wiring.Program) {
	for _, clash := range p.Clashes {
		rival, fix := "the record's inbound connector", "; to send it from one program to another, give each a binary"
		if clash.Rival != nil {
			rival, fix = c.task(clash.Rival.TaskIndex).subject, ""
		}
		c.task(clash.Task).report(Error, fmt.Sprintf(".outputs[%d]", clash.Output), clash.Key.Variant,
			"writes the key %s%s, and so does %s: AimDB allows a key one writer%s", fault.Quote(clash.Key.Live), within(p), rival, fix)
	}
}

func inputs(k *wiring.Key) []*wiring.Key {
	if k.Feeder == nil {
		return nil
	}
	return k.Feeder.Inputs
}

// cycles reports the keys that are computed from themselves, and whether there are any.
func (c *checker) cycles(p *wiring.Program) (found bool) {
	eachCycle(p.Keys, inputs, func(cycle []*wiring.Key) {
		found = true
		c.task(cycle[0].Feeder.Function.TaskIndex).report(Error, ".inputs", cycle[0].Variant, "is on a cycle%s, which AimDB refuses: %s", within(p), wordCycle(cycle))
	})
	return found
}

// echoes reports the values that a broker sends back to the program that published them.
func (c *checker) echoes(p *wiring.Program) {
	echoed := func(l wiring.Link) bool {
		return l.Scheme == wiring.MQTT && slices.ContainsFunc(l.From, func(from *wiring.Key) bool { return from.Program == p })
	}
	sources := func(k *wiring.Key) []*wiring.Key {
		keys := slices.Clone(inputs(k))
		for _, l := range k.Links {
			if echoed(l) {
				keys = append(keys, l.From...)
			}
		}
		return slices.DeleteFunc(keys, func(from *wiring.Key) bool { return from.Program != p })
	}
	reported := map[int]bool{}
	eachCycle(p.Keys, sources, func(cycle []*wiring.Key) {
		k := cycle[slices.IndexFunc(cycle, func(k *wiring.Key) bool { return slices.ContainsFunc(k.Links, echoed) })]
		l := k.Links[slices.IndexFunc(k.Links, echoed)]
		if !reported[k.Record] {
			reported[k.Record] = true
			c.record(k.Record).report(Warning, fmt.Sprintf(".connectors[%d]", l.Connector), "",
				"gets back from %s what is published%s, so one value can circle without end (%s): give the two links different topics",
				fault.Quote(l.Address), within(p), wordCycle(cycle))
		}
	})
}

// eachCycle calls found with the keys of each cycle, in which each comes from the next.
func eachCycle(keys []*wiring.Key, sources func(*wiring.Key) []*wiring.Key, found func([]*wiring.Key)) {
	const done = -1
	depth := map[*wiring.Key]int{} // from 1 on the path
	var path []*wiring.Key
	var visit func(*wiring.Key)
	visit = func(k *wiring.Key) {
		if depth[k] > 0 {
			found(path[depth[k]-1:])
		}
		if depth[k] != 0 {
			return
		}
		path = append(path, k)
		depth[k] = len(path)
		for _, source := range sources(k) {
			visit(source)
		}
		path, depth[k] = path[:len(path)-1], done
	}
	for _, k := range keys {
		visit(k)
	}
}

func wordCycle(cycle []*wiring.Key) string {
	keys := namesOf(cycle[:min(len(cycle), 8)], func(k *wiring.Key) string { return fault.Quote(k.Live) })
	if len(keys) < len(cycle) {
		keys = append(keys, "…")
	}
	return strings.Join(append(keys, keys[0]), " comes from ")
}

// unplaced reports the tasks and records that no binary has.
func (c *checker) unplaced() {
	runs, held := map[int]bool{}, map[model.Key]bool{}
	for _, p := range c.plan.Programs {
		for _, task := range p.Tasks {
			runs[task] = true
		}
		for _, k := range p.Keys {
			held[k.Key] = true
		}
	}
	for i := range c.Tasks {
		if !runs[i] {
			c.task(i).report(Warning, "", "", "is in no binary, so nothing runs it: add it to the tasks of one")
		}
	}
	for i, record := range c.Records {
		left := slices.DeleteFunc(slices.Clone(record.KeyVariants), func(variant string) bool { return held[model.Key{Record: i, Variant: variant}] })
		if len(left) > 0 {
			c.record(i).report(Warning, ".key_variants", "", "has keys that are in no binary (%s): a binary has those that its tasks read or write", fault.Join(left, 4))
		}
	}
}

// unlinked reports the keys that one binary writes and another reads, with no link between them.
func (c *checker) unlinked() {
	writers := map[model.Key]*wiring.Program{}
	for _, p := range slices.Backward(c.plan.Programs) {
		for _, k := range p.Keys {
			if k.Feeder != nil {
				writers[k.Key] = p
			}
		}
	}
	for _, p := range c.plan.Programs {
		reported := map[int]bool{}
		for _, k := range p.Keys {
			carried := slices.ContainsFunc(k.Links, func(l wiring.Link) bool {
				return slices.ContainsFunc(l.From, func(from *wiring.Key) bool { return from.Key == k.Key })
			})
			if writer := writers[k.Key]; k.Feeder == nil && writer != nil && !carried && !reported[k.Record] {
				reported[k.Record] = true
				c.record(k.Record).report(Warning, ".connectors", p.Binary.Name,
					"has no link that carries %s from binary %s to %s: give it an outbound and an inbound mqtt connector with one url",
					fault.Quote(k.Live), fault.Quote(writer.Binary.Name), fault.Quote(p.Binary.Name))
			}
		}
	}
}
