package breaks

import (
	"fmt"
	"slices"
	"strings"

	"aimpipe/design/internal/model"
	"aimpipe/design/internal/wiring"
	"aimpipe/internal/fault"
)

// keyDiffer compares the wiring key by key. Each part of a key's wiring is a list of words, and
// whatever one version has that the other lacks is a break.
type keyDiffer struct {
	design                  *differ
	wasDeclared, isDeclared map[string]bool // live keys
	hadTask, hadAddress     map[string]bool
}

func newKeyDiffer(d *differ) *keyDiffer {
	k := &keyDiffer{design: d, wasDeclared: d.before.State.LiveKeys(), isDeclared: d.after.State.LiveKeys(), hadTask: map[string]bool{}, hadAddress: map[string]bool{}}
	for _, task := range d.before.State.Tasks {
		k.hadTask[task.Name] = true
	}
	for _, p := range d.before.Programs {
		for _, key := range p.Keys {
			for _, l := range key.Links {
				k.hadAddress[l.Address] = true
			}
		}
	}
	return k
}

func (d *keyDiffer) program(old, now *wiring.Program) {
	left := make(map[string]*wiring.Key, len(now.Keys))
	for _, k := range now.Keys {
		left[k.Name] = k
	}
	oldReaders, newReaders := readers(old), readers(now)
	for _, was := range old.Keys {
		is := left[was.Name]
		if is == nil {
			d.gone(was)
			continue
		}
		delete(left, was.Name)
		d.holder(was, is)
		d.feeder(was, is)
		d.change("reader", was.Name, "is no longer read by", "is now read by", oldReaders[was], newReaders[is])
		d.change("link", was.Name, "loses its link", "gains the link", links(was), links(is))
		d.change("feeder", was.Name, "no longer gets the values of", "now gets the values of", senders(was), senders(is))
		d.rights(was, is)
		d.setting(was, is)
	}
	for _, is := range now.Keys {
		if left[is.Name] == is {
			d.added(is, newReaders[is])
		}
	}
}

// rights reports each change of who may read or write a key.
func (d *keyDiffer) rights(was, is *wiring.Key) {
	d.design.toggle("writable", was.Name, was.Writable(), is.Writable(),
		"becomes writable by any client of the socket, since nothing else writes it", "is no longer writable by clients")
	d.design.toggle("writable", was.Name, was.WritableOver(wiring.WS), is.WritableOver(wiring.WS),
		"becomes writable by any client of the WebSocket", "is no longer writable over the WebSocket")
	d.design.toggle("writable", was.Name, was.WritableOver(wiring.MQTT, wiring.KNX), is.WritableOver(wiring.MQTT, wiring.KNX),
		"becomes writable by whoever can send to its inbound link", "is no longer writable over a broker or bus")
	d.design.toggle("live_key", was.Name, was.Served(), is.Served(), "is now served to clients", "is now hidden from clients, and from the history")
}

// setting reports a stored setting that the new program will not start from, in whole or in part.
func (d *keyDiffer) setting(was, is *wiring.Key) {
	if !was.Restored() {
		return
	}
	var unstored []string
	for _, field := range is.Definition.Fields {
		isStored := func(old model.Field) bool { return old.Name == field.Name && old.RustType() == field.RustType() }
		if !slices.ContainsFunc(was.Definition.Fields, isStored) {
			unstored = append(unstored, field.Name)
		}
	}
	if !is.Restored() {
		d.design.add("live_key", was.Name, "no longer starts from its last stored value")
	} else if unstored != nil {
		d.design.add("live_key", was.Name, "starts from a stored value that lacks %s, or has another type there: set it again once the new program runs", fault.Join(unstored, 8))
	}
}

func (d *keyDiffer) gone(k *wiring.Key) {
	with := ""
	if links := links(k); links != nil {
		with = ", and so is its link " + fault.Join(links, 4)
	}
	if d.isDeclared[k.Name] {
		d.design.add("live_key", k.Name, "is gone from this program, as none of its tasks uses it%s", with)
		return
	}
	d.design.add("live_key", k.Name, "is gone for the clients that read or write it%s", with)
}

// added reports a key that is new to a program. It is a break if it runs a task once more, shares an address or was elsewhere.
func (d *keyDiffer) added(k *wiring.Key, readers []string) {
	var parts []string
	if k.Feeder != nil {
		parts = append(parts, "fed by "+wordFeeder(k.Feeder))
	}
	if k.Writable() {
		parts = append(parts, "writable")
	}
	if k.WritableOver(wiring.WS) {
		parts = append(parts, "writable over the WebSocket")
	}
	if !k.Served() {
		parts = append(parts, "hidden")
	} else if slices.Contains(k.Definition.ReadOnly, k.Variant) {
		parts = append(parts, "read-only")
	}
	if readers != nil {
		parts = append(parts, "read by "+fault.Join(slices.Compact(slices.Clone(readers)), 4))
	}
	if links := links(k); links != nil {
		parts = append(parts, "linked "+fault.Join(links, 4))
	}
	wired := strings.Join(parts, "; ")
	touches := d.wasDeclared[k.Name] || k.Feeder != nil && d.hadTask[k.Feeder.Function.Task] ||
		slices.ContainsFunc(k.Taps, func(f *wiring.Function) bool { return d.hadTask[f.Task] }) ||
		slices.ContainsFunc(k.Links, func(l wiring.Link) bool { return d.hadAddress[l.Address] })
	if touches {
		d.design.add("live_key", k.Name, "is new here: %s", wired)
	} else {
		d.design.found.Adds = append(d.design.found.Adds, placed(k)+": "+wired)
	}
}

// holder reports a key that passes to another record. The breaks of its own record tell the rest.
func (d *keyDiffer) holder(was, is *wiring.Key) {
	if d.design.recordNow(*was.Definition) != is.Definition {
		d.design.add("live_key", was.Name, "passes from record %s to %s, and takes its type and its buffer", fault.Quote(was.Definition.Name), fault.Quote(is.Definition.Name))
	} else if was.Variant != is.Variant {
		d.design.add("live_key", was.Name, "is the variant %s instead of %s, also to its tasks", fault.Quote(is.Variant), fault.Quote(was.Variant))
	}
}

func (d *keyDiffer) feeder(was, is *wiring.Key) {
	old, now := was.Feeder, is.Feeder
	switch {
	case old == nil && now == nil:
		return
	case now == nil:
		d.design.add("feeder", was.Name, "is no longer fed by %s", wordFeeder(old))
	case old == nil:
		d.design.add("feeder", was.Name, "is now fed by %s", wordFeeder(now))
	case old.Function.Name != now.Function.Name || old.Function.Task != now.Function.Task || old.Function.Kind != now.Function.Kind:
		d.design.add("feeder", was.Name, "is fed by %s, instead of %s", wordFeeder(now), wordFeeder(old))
	default:
		before, after := wiring.KeyNames(old.Inputs), wiring.KeyNames(now.Inputs)
		changed := d.change("feeder", was.Name, "is no longer computed from", "is now computed from", before, after)
		if !changed && !slices.Equal(before, after) {
			d.design.add("feeder", was.Name, "has its inputs in another order, which event.index() follows: %s", fault.Join(after, 8))
		}
		d.change("feeder", was.Name, "has a source that can no longer feed", "has a source that can now also feed", wiring.KeyNames(old.Others), wiring.KeyNames(now.Others))
	}
}

func wordFeeder(f *wiring.Feeder) string {
	if len(f.Inputs) == 0 {
		return f.Function.Name
	}
	return f.Function.Name + " from " + fault.Join(wiring.KeyNames(f.Inputs), 4)
}

// change reports what a list of words loses and gains, and whether it does.
func (d *keyDiffer) change(kind, key, loses, gains string, was, is []string) bool {
	var parts []string
	if lost := without(was, is); lost != nil {
		parts = append(parts, loses+" "+fault.Join(lost, 8))
	}
	if gained := without(is, was); gained != nil {
		parts = append(parts, gains+" "+fault.Join(gained, 8))
	}
	if parts != nil {
		d.design.add(kind, key, "%s", strings.Join(parts, ", and "))
	}
	return parts != nil
}

// without is the items that are more often in all than in others.
func without(all, others []string) (rest []string) {
	if slices.Equal(all, others) {
		return nil
	}
	count := map[string]int{}
	for _, item := range others {
		count[item]++
	}
	for _, item := range all {
		count[item]--
		if count[item] < 0 {
			rest = append(rest, item)
		}
	}
	return rest
}

// readers words each instance of a task that reads a key.
func readers(p *wiring.Program) map[*wiring.Key][]string {
	all := map[*wiring.Key][]string{}
	for _, k := range p.Keys {
		for _, f := range k.Taps {
			all[k] = append(all[k], wordTap(f))
		}
		if k.Feeder == nil {
			continue
		}
		instance := k.Feeder.Function.Task + " for " + k.Name
		for _, input := range k.Feeder.Inputs {
			all[input] = append(all[input], instance)
		}
	}
	return all
}

func wordTap(f *wiring.Function) string {
	if f.Name == f.Task {
		return f.Name
	}
	return f.Name + " of " + f.Task
}

func links(k *wiring.Key) (words []string) {
	for _, l := range k.Links {
		word := "to " + l.Address
		if l.Inbound {
			word = "from " + l.Address
		}
		if l.Retain {
			word += " (retained)"
		}
		if l.QoS != nil {
			word += fmt.Sprintf(" (QoS %d)", *l.QoS)
		}
		if !l.Wired() {
			word += " (not generated)"
		}
		words = append(words, word)
	}
	return words
}

// placed names a key with its binary, if there are several.
func placed(k *wiring.Key) string {
	if k.Program.IsHub {
		return k.Name
	}
	return k.Name + " in " + k.Program.Label()
}

// senders are the keys whose values reach k over a link.
func senders(k *wiring.Key) (keys []string) {
	for _, l := range k.Links {
		for _, from := range l.From {
			keys = append(keys, placed(from))
		}
	}
	return keys
}
