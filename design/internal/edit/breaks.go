package edit

import (
	"fmt"
	"slices"

	"aimpipe/design/internal/model"
	"aimpipe/internal/fault"
)

// Break is something outside the design, or left in it, that a change stops from working.
type Break struct {
	Kind    string `json:"kind" enum:"type,live_key,buffer,link,function,dependant"`
	Name    string `json:"name" doc:"the Rust item, live key, url, task or binary"`
	Message string `json:"message"`
}

type breaks []Break

func (b *breaks) add(kind, name, format string, args ...any) {
	*b = append(*b, Break{kind, name, fmt.Sprintf(format, args...)})
}

// successors finds what became of a table: the one of its name, or else the one that it was renamed to.
func successors[T any](tables []T, identify func(T) (string, model.Origin)) func(T) *T {
	named, from := map[string]*T{}, map[model.Origin]*T{}
	for i, table := range tables {
		name, origin := identify(table)
		named[name], from[origin] = &tables[i], &tables[i]
	}
	return func(old T) *T {
		name, origin := identify(old)
		if named[name] != nil {
			return named[name]
		}
		return from[origin]
	}
}

// Breaks lists what stops working between a design in its file and the same design edited.
func Breaks(before, after *model.State) []Break {
	b := breaks{}
	if old, now := before.Project, after.Project; old != nil && now != nil && old.Name != now.Name {
		b.add("type", old.Name+"-common", "is no longer generated: the crate becomes %s", fault.Quote(now.Name+"-common"))
		b.add("function", old.Name+"-hub/src/tasks.rs", "must be moved to %s, which otherwise starts with empty tasks", fault.Quote(now.Name+"-hub"))
	}
	liveKeys := map[string]bool{}
	for _, record := range after.Records {
		for _, key := range record.Keys() {
			liveKeys[key] = true
		}
	}
	removedRecords, removedTasks := map[string]bool{}, map[string]bool{}
	recordNow := successors(after.Records, func(r model.Record) (string, model.Origin) { return r.Name, r.Origin })
	for _, old := range before.Records {
		if now := recordNow(old); now == nil {
			removedRecords[old.Name] = true
			b.add("type", old.ValueType(), "is gone, and so is its enum of keys")
		} else {
			b.value(old, *now)
			b.record(old, *now)
		}
		for _, key := range old.Keys() {
			if !liveKeys[key] {
				b.add("live_key", key, "is gone for the clients that read or write it")
			}
		}
	}
	taskNow := successors(after.Tasks, func(t model.Task) (string, model.Origin) { return t.Name, t.Origin })
	sameRecord := func(a, b model.Port) bool { return a.Record == b.Record }
	for _, old := range before.Tasks {
		switch now := taskNow(old); {
		case now == nil:
			removedTasks[old.Name] = true
			b.add("function", old.Name, "is no longer called")
		case now.Name != old.Name:
			b.add("function", old.Name, "must be renamed in tasks.rs, after the task %s", fault.Quote(now.Name))
		case !slices.EqualFunc(old.Inputs, now.Inputs, sameRecord) || !slices.EqualFunc(old.Outputs, now.Outputs, sameRecord):
			b.add("function", old.Name, "has other inputs or outputs, so its signature in tasks.rs may change")
		}
	}
	b.dependants(after, removedRecords, removedTasks)
	return b
}

func (b *breaks) value(old, now model.Record) {
	if now.Name != old.Name {
		b.add("type", old.ValueType(), "becomes %s, and its enum of keys %s", fault.Quote(now.ValueType()), fault.Quote(now.KeyType()))
	}
	types := map[string]string{}
	for _, field := range now.Fields {
		types[field.Name] = field.Type
	}
	for _, field := range old.Fields {
		if typ, kept := types[field.Name]; !kept {
			b.add("type", old.ValueType()+"."+field.Name, "is gone")
		} else if typ != field.Type {
			b.add("type", old.ValueType()+"."+field.Name, "changes from %s to %s", fault.Quote(field.Type), fault.Quote(typ))
		}
		delete(types, field.Name)
	}
	for _, field := range now.Fields {
		if _, isNew := types[field.Name]; isNew && len(old.Fields) > 0 {
			b.add("type", now.ValueType()+"."+field.Name, "is new: code that builds the value and peers that send it must supply it")
		}
	}
	reordered := len(old.Fields) == len(now.Fields) && len(types) == 0 &&
		!slices.EqualFunc(old.Fields, now.Fields, func(a, b model.Field) bool { return a.Name == b.Name })
	if old.Codec() != now.Codec() || reordered && now.Codec() == model.Postcard {
		b.add("link", old.ValueType(), "is encoded differently, so peers on its links must follow")
	}
	if !slices.Equal(settable(old), settable(now)) && len(settable(old)) > 0 {
		b.add("type", old.ValueType()+"::set", "takes other values, as the settable fields change")
	}
	if old.Observable != nil && now.Observable == nil {
		b.add("type", old.ValueType()+"::signal", "is gone")
	}
}

func settable(r model.Record) (types []string) {
	for _, field := range r.Fields {
		if field.Settable {
			types = append(types, field.Type)
		}
	}
	return types
}

func (b *breaks) record(old, now model.Record) {
	variants := map[string]bool{}
	for _, variant := range now.KeyVariants {
		variants[model.Pascal(variant)] = true
	}
	for _, variant := range old.KeyVariants {
		if name := model.Pascal(variant); !variants[name] {
			b.add("type", old.KeyType()+"::"+name, "is gone")
		}
	}
	if old.Buffer != now.Buffer {
		b.add("buffer", old.Name, "changes from %s to %s, and with it which values its readers get", old.Buffer, now.Buffer)
	}
	for _, link := range old.Connectors {
		if !slices.ContainsFunc(now.Connectors, func(c model.Connector) bool { return c.URL == link.URL && c.Direction == link.Direction }) {
			b.add("link", link.URL, "is no longer an %s link of %s", link.Direction, fault.Quote(old.Name))
		}
	}
}

func (b *breaks) dependants(after *model.State, records, tasks map[string]bool) {
	const fix = ": change it too, or remove with cascade:true"
	for _, task := range after.Tasks {
		for _, port := range slices.Concat(task.Inputs, task.Outputs) {
			if records[port.Record] {
				b.add("dependant", task.Name, "still uses the record %s"+fix, fault.Quote(port.Record))
			}
		}
	}
	for _, binary := range after.Binaries {
		for _, task := range binary.Tasks {
			if tasks[task] {
				b.add("dependant", binary.Name, "still lists the task %s"+fix, fault.Quote(task))
			}
		}
	}
}
