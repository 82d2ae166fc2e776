package breaks

import (
	"cmp"
	"fmt"
	"slices"

	"aimpipe/design/internal/model"
	"aimpipe/design/internal/wiring"
	"aimpipe/internal/fault"
)

// types compares what is the same in every program: the records and their Rust items.
func (d *differ) types() {
	if old, now := d.before.State.Project, d.after.State.Project; old != nil && now != nil && old.Name != now.Name {
		d.add("type", wiring.CommonCrate(old), "is no longer generated: the crate becomes %s", fault.Quote(wiring.CommonCrate(now)))
	}
	for _, old := range d.before.State.Records {
		now := d.recordNow(old)
		if now == nil {
			d.add("type", old.ValueType(), "is gone, and so is its enum of keys")
			continue
		}
		d.schema(old, *now)
		d.fields(old, *now)
		d.encoding(old, *now)
		d.traits(old, *now)
		d.addresses(old, *now)
		d.record(old, *now)
	}
}

func (d *differ) schema(old, now model.Record) {
	if now.Name != old.Name {
		d.add("type", old.ValueType(), "becomes %s, and its enum of keys %s", fault.Quote(now.ValueType()), fault.Quote(now.KeyType()))
	}
	if was, is := model.Snake(old.Name), model.Snake(now.Name); was != is {
		d.add("type", old.ValueType()+"::NAME", "changes from %s to %s, for peers and stores that go by the schema's name", fault.Quote(was), fault.Quote(is))
	}
	if old.Version() != now.Version() {
		d.add("type", old.ValueType()+"::VERSION", "changes from %d to %d", old.Version(), now.Version())
	}
}

func (d *differ) fields(old, now model.Record) {
	types := map[string]string{}
	for _, field := range now.Fields {
		types[field.Name] = field.RustType()
	}
	for _, field := range old.Fields {
		if typ, kept := types[field.Name]; !kept {
			d.add("type", old.ValueType()+"."+field.Name, "is gone")
		} else if typ != field.RustType() {
			d.add("type", old.ValueType()+"."+field.Name, "changes from %s to %s", fault.Quote(field.RustType()), fault.Quote(typ))
		}
		delete(types, field.Name)
	}
	if len(old.Fields) == 0 && len(now.Fields) > 0 {
		d.add("type", old.ValueType()+"._placeholder", "gives way to the record's first fields")
	}
	for _, field := range now.Fields {
		if _, isNew := types[field.Name]; !isNew || len(old.Fields) == 0 {
			continue
		}
		who := "code that builds the value and peers that send it"
		if typ, _ := model.ParseType(field.Type); typ.Name == model.Option && now.Codec() == model.JSON {
			who = "code that builds the value"
		}
		d.add("type", now.ValueType()+"."+field.Name, "is new: %s must supply it", who)
	}
}

// encoding reports a change in the bytes of a value that no name in them would show. Postcard writes no
// names, only one field after another, so a peer that is not rebuilt reads one field's bytes as another's.
func (d *differ) encoding(old, now model.Record) {
	if old.Codec() != now.Codec() {
		d.add("link", old.ValueType(), "is encoded differently, so peers on its links must follow")
		return
	}
	if now.Codec() != model.Postcard {
		return
	}
	position := map[string]int{}
	for i, field := range old.Fields {
		position[field.Name] = i
	}
	var moved []string
	for i, field := range now.Fields {
		if was, had := position[field.Name]; had && was != i {
			moved = append(moved, fmt.Sprintf("%s from %d to %d", field.Name, was+1, i+1))
		}
	}
	sameTypes := slices.EqualFunc(old.Fields, now.Fields, func(a, b model.Field) bool { return a.RustType() == b.RustType() })
	if moved != nil {
		d.add("link", old.ValueType(), "is encoded by position, and fields move (%s), so peers on its links must follow", fault.Join(moved, 8))
	} else if !sameTypes {
		d.add("link", old.ValueType(), "is encoded by position, and the number or the types of its fields change, so peers on its links must follow")
	}
}

func (d *differ) traits(old, now model.Record) {
	if was := settable(old); len(was) > 0 && !slices.Equal(was, settable(now)) {
		d.add("type", old.ValueType()+"::set", "takes other values, as the settable fields change")
	}
	was, is := old.Observable, now.Observable
	if was == nil {
		return
	}
	switch {
	case is == nil:
		d.add("type", old.ValueType()+"::signal", "is gone")
	case was.SignalField != is.SignalField || was.Unit != is.Unit:
		d.add("type", old.ValueType()+"::signal", "becomes the field %s, in %s", fault.Quote(is.SignalField), fault.Quote(is.Unit))
	}
}

// addresses compares the functions that give firmware its topics. They go by the order of the connectors.
func (d *differ) addresses(old, now model.Record) {
	kept, had := now.AddressFunctions(), old.AddressFunctions()
	if len(old.Connectors) == 1 {
		had = []string{""}
	}
	for i, name := range had {
		at, was := slices.Index(kept, name), old.Connectors[i].URL
		switch {
		case at < 0 && name != "":
			d.add("type", name, "is gone")
		case at >= 0 && now.Connectors[at].URL != was && slices.ContainsFunc(now.Connectors, func(c model.Connector) bool { return c.URL == was }):
			d.add("link", cmp.Or(name, old.KeyType()+"::link_address"), "gives %s instead of %s", fault.Quote(now.Connectors[at].URL), fault.Quote(was))
		}
	}
}

func settable(r model.Record) (fields []string) {
	for _, field := range r.Fields {
		if field.Settable {
			fields = append(fields, field.Name+": "+field.RustType())
		}
	}
	return fields
}

func (d *differ) record(old, now model.Record) {
	variants := map[string]bool{}
	for _, variant := range now.KeyVariants {
		variants[model.Pascal(variant)] = true
	}
	for _, variant := range old.KeyVariants {
		if name := model.Pascal(variant); !variants[name] {
			d.add("type", old.KeyType()+"::"+name, "is gone")
		}
	}
	if old.Buffer != now.Buffer {
		d.add("buffer", old.Name, "changes from %s to %s, and with it which values its readers get", old.Buffer, now.Buffer)
	} else if was, is := old.RingCapacity(), now.RingCapacity(); was != is {
		d.add("buffer", old.Name, "holds %d values instead of %d, which is how far a reader may lag", is, was)
	}
	if was, is := old.InitialJSON(), now.InitialJSON(); was != is {
		d.add("buffer", old.Name, "starts with %s instead of %s", fault.Preview(cmp.Or(is, "no value")), fault.Preview(cmp.Or(was, "no value")))
	}
	for _, link := range old.Connectors {
		if !slices.ContainsFunc(now.Connectors, func(c model.Connector) bool { return c.URL == link.URL && c.Direction == link.Direction }) {
			d.add("link", link.URL, "is no longer an %s link of %s", link.Direction, fault.Quote(old.Name))
		}
	}
}
