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
	var keys []*wiring.Key
	for _, p := range c.plan.Programs {
		c.writers(p)
		c.cycles(p)
		c.devices(p)
		c.mailboxes(p)
		keys = append(keys, p.Keys...)
	}
	c.echoes(keys)
	c.links(keys)
	if c.plan.HasSeveralBinaries() {
		c.unplaced()
		c.unlinked()
	}
}

// leftOut reports the tasks and links that the crates would not have, at the places that have no finding yet.
// A design with errors gets no crates, and its wiring would mostly repeat them.
func (c *checker) leftOut() {
	if c.state.Project == nil || len(Errors(c.findings)) > 0 {
		return
	}
	notes := c.plan.LinkNotes(false)
	for _, p := range c.plan.Programs {
		notes = append(notes, p.Notes...)
	}
	for _, note := range notes {
		if !slices.ContainsFunc(c.findings, func(f Finding) bool { return strings.HasPrefix(f.Location, note.Location) }) {
			c.findings = append(c.findings, Finding{Warning, note.Location, note.Message, identity{rule: note.Message}})
		}
	}
}

// within words the program for a message about it.
func within(p *wiring.Program) string {
	if p.IsHub {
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
			"writes the key %s%s, and so does %s: AimDB allows a key one writer%s", fault.Quote(clash.Key.Name), within(p), rival, fix)
	}
}

// devices reports the first key that is computed from one which its device does not have. AimDB would not start.
func (c *checker) devices(p *wiring.Program) {
	for _, k := range p.Keys {
		for _, input := range inputs(k) {
			if input.PerDevice && (!k.PerDevice || input.Variant != k.Variant) {
				c.task(k.Feeder.Function.TaskIndex).report(Error, ".inputs", k.Name,
					"computes %s from %s, but with variant_env each device of binary %s has only its own variant: move the task to another binary",
					fault.Quote(k.Name), fault.Quote(input.Name), fault.Quote(p.Binary.Name))
				return
			}
		}
	}
}

// mailboxes reports the records whose messages several readers would take from each other.
func (c *checker) mailboxes(p *wiring.Program) {
	readers := map[*wiring.Key]int{}
	for _, k := range p.Keys {
		readers[k] += len(k.Taps)
		for _, input := range inputs(k) {
			readers[input]++
		}
		for _, l := range k.Links {
			if !l.Inbound && l.Wired() {
				readers[k]++
			}
		}
	}
	reported := map[int]bool{}
	for _, k := range p.Keys {
		if k.Definition.Buffer == model.Mailbox && readers[k] > 1 && !reported[k.Record] {
			reported[k.Record] = true
			c.record(k.Record).report(Warning, ".buffer", p.Binary.Name, "is a Mailbox, and %d tasks and outbound links read %s%s, so each message reaches only one of them: use an SpmcRing",
				readers[k], fault.Quote(k.Name), within(p))
		}
	}
}

func inputs(k *wiring.Key) []*wiring.Key {
	if k.Feeder == nil {
		return nil
	}
	return k.Feeder.Inputs
}

// cycles reports the keys that are computed from themselves.
func (c *checker) cycles(p *wiring.Program) {
	eachCycle(p.Keys, inputs, func(cycle []*wiring.Key) {
		c.task(cycle[0].Feeder.Function.TaskIndex).report(Error, ".inputs", cycle[0].Variant, "is on a cycle%s, which AimDB refuses: %s", within(p), wordCycle(cycle))
	})
}

// echoes reports the values that a broker brings back to where they came from, also by way of other programs.
func (c *checker) echoes(keys []*wiring.Key) {
	sources := func(k *wiring.Key) []*wiring.Key {
		from := slices.Clone(inputs(k))
		for _, l := range k.Links {
			if l.Scheme == wiring.MQTT {
				from = append(from, l.From...)
			}
		}
		return from
	}
	reported := map[int]bool{}
	eachCycle(keys, sources, func(cycle []*wiring.Key) {
		k, l := firstLink(cycle)
		if k == nil || reported[k.Record] {
			return
		}
		reported[k.Record] = true
		fix := "give the two links different topics"
		if spansPrograms(cycle) {
			fix = "cut the circle, or see that one of its tasks lets it end"
		}
		c.record(k.Record).report(Warning, fmt.Sprintf(".connectors[%d]", l.Connector), "",
			"gets back from %s what is published%s, so one value can circle without end (%s): %s",
			fault.Quote(l.Address), within(k.Program), wordCycle(cycle), fix)
	})
}

// firstLink finds where a cycle goes through the broker. The key is nil if it is one of tasks alone.
func firstLink(cycle []*wiring.Key) (*wiring.Key, wiring.Link) {
	for i, k := range cycle {
		for _, l := range k.Links {
			if l.Scheme == wiring.MQTT && slices.Contains(l.From, cycle[(i+1)%len(cycle)]) {
				return k, l
			}
		}
	}
	return nil, wiring.Link{}
}

func spansPrograms(cycle []*wiring.Key) bool {
	return slices.ContainsFunc(cycle, func(k *wiring.Key) bool { return k.Program != cycle[0].Program })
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
	word := func(k *wiring.Key) string { return fault.Quote(k.Name) }
	if spansPrograms(cycle) {
		word = func(k *wiring.Key) string { return fault.Quote(k.Name) + within(k.Program) }
	}
	keys := namesOf(cycle[:min(len(cycle), 8)], word)
	if len(keys) < len(cycle) {
		keys = append(keys, "…")
	}
	return strings.Join(append(keys, keys[0]), " comes from ")
}

// unplaced reports the tasks and records that no binary has.
func (c *checker) unplaced() {
	for _, task := range c.plan.IdleTasks() {
		c.task(task).report(Warning, "", "", "is in no binary, so nothing runs it: add it to the tasks of one")
	}
	for i, record := range c.state.Records {
		left := slices.DeleteFunc(slices.Clone(record.KeyVariants), func(variant string) bool { return c.plan.Holds(model.Key{Record: i, Variant: variant}) })
		if len(left) > 0 {
			c.record(i).report(Warning, ".key_variants", strings.Join(left, " "), "has keys that are in no binary (%s): a binary has those that its tasks read or write", fault.Join(left, 4))
		}
	}
}

// isSetHere reports whether a binary publishes a key that no task of it writes, and so is meant to be where
// that key is set. One that has an inbound link by name is meant to pass on the values of others.
func isSetHere(k *wiring.Key) bool {
	publishes := func(l wiring.Link) bool { return !l.Inbound && l.Scheme == wiring.MQTT }
	passesOn := func(l wiring.Link) bool {
		return l.Inbound && l.Scheme != wiring.WS && k.Definition.Connectors[l.Connector].Binary != ""
	}
	return k.Feeder == nil && slices.ContainsFunc(k.Links, publishes) && !slices.ContainsFunc(k.Links, passesOn)
}

// unlinked reports the keys that the tasks or clients of one binary write and another reads, with no link between them.
func (c *checker) unlinked() {
	writers, setters := map[model.Key]*wiring.Program{}, map[model.Key]*wiring.Program{}
	for _, p := range slices.Backward(c.plan.Programs) {
		for _, k := range p.Keys {
			if k.Feeder != nil {
				writers[k.Key] = p
			}
			if isSetHere(k) {
				setters[k.Key] = p
			}
		}
	}
	for _, p := range c.plan.Programs {
		reported := map[int]bool{}
		for _, k := range p.Keys {
			carried := slices.ContainsFunc(k.Links, func(l wiring.Link) bool {
				return slices.ContainsFunc(l.From, func(from *wiring.Key) bool { return from.Key == k.Key })
			})
			writer := writers[k.Key]
			if writer == nil && !isSetHere(k) {
				writer = setters[k.Key]
			}
			if k.Feeder == nil && writer != nil && !carried && !reported[k.Record] {
				reported[k.Record] = true
				c.record(k.Record).report(Warning, ".connectors", p.Binary.Name,
					"has no link that carries %s from binary %s to %s: give it an outbound and an inbound mqtt connector with one url",
					fault.Quote(k.Name), fault.Quote(writer.Binary.Name), fault.Quote(p.Binary.Name))
			}
		}
	}
}
