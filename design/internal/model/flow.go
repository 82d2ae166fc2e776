package model

import (
	"cmp"
	"slices"
)

// Key is one variant of the record at index Record of State.Records.
type Key struct {
	Record  int
	Variant string
}

// KeyName is the name of key on a running instance.
func (s *State) KeyName(key Key) string { return s.Records[key.Record].KeyPrefix + key.Variant }

// LiveKeys is the set of the names of all the design's keys.
func (s *State) LiveKeys() map[string]bool {
	keys := map[string]bool{}
	for _, record := range s.Records {
		for _, key := range record.Keys() {
			keys[key] = true
		}
	}
	return keys
}

// Write is one key that a task produces.
type Write struct {
	Task, Output int // indexes into State.Tasks and its Outputs
	Key          Key
	Inputs       []Key // what it is computed from; none for a source
	Unfed        int   // index of an input that has no key for this one, or -1
}

// Flow resolves the ports of tasks to keys. Unknown records and variants resolve to nothing.
type Flow struct {
	state   *State
	records map[string]int
	keys    map[Key]int // the variant's position in its record
}

// NewFlow indexes the records of s, which must not change while the Flow is in use.
func NewFlow(s *State) Flow {
	flow := Flow{state: s, records: make(map[string]int, len(s.Records)), keys: map[Key]int{}}
	for i, record := range slices.Backward(s.Records) {
		flow.records[record.Name] = i
		for j, variant := range slices.Backward(record.KeyVariants) {
			flow.keys[Key{i, variant}] = j
		}
	}
	return flow
}

// Record finds the index of the first record called name.
func (f Flow) Record(name string) (index int, ok bool) {
	index, ok = f.records[name]
	return index, ok
}

// Has reports whether key is declared.
func (f Flow) Has(key Key) bool {
	_, declared := f.keys[key]
	return declared
}

// Compare orders keys as the design declares them.
func (f Flow) Compare(a, b Key) int { return cmp.Or(a.Record-b.Record, f.keys[a]-f.keys[b]) }

// Keys lists the keys that port selects, each once.
func (f Flow) Keys(port Port) []Key {
	record, ok := f.records[port.Record]
	if !ok {
		return nil
	}
	variants := port.Variants
	if len(variants) == 0 {
		variants = f.state.Records[record].KeyVariants
	}
	var keys []Key
	seen := map[string]bool{}
	for _, variant := range variants {
		if key := (Key{record, variant}); f.Has(key) && !seen[variant] {
			seen[variant] = true
			keys = append(keys, key)
		}
	}
	return keys
}

// Writes lists the keys that the task at that index produces, each once.
//
// An input feeds an output key from its variant of the same name. An input that selects
// a single key, or shares no variant name with the output, feeds it from all that it selects.
func (f Flow) Writes(task int) []Write {
	var writes []Write
	seen := map[Key]bool{}
	for output, port := range f.state.Tasks[task].Outputs {
		first := len(writes)
		for _, key := range f.Keys(port) {
			if !seen[key] {
				seen[key] = true
				writes = append(writes, Write{Task: task, Output: output, Key: key, Unfed: -1})
			}
		}
		for i, input := range f.state.Tasks[task].Inputs {
			feed(writes[first:], i, f.Keys(input))
		}
	}
	return writes
}

func feed(writes []Write, input int, keys []Key) {
	byVariant := make(map[string][]Key, len(keys))
	for i, key := range keys {
		byVariant[key.Variant] = keys[i : i+1]
	}
	paired := len(keys) > 1 && slices.ContainsFunc(writes, func(w Write) bool { return byVariant[w.Key.Variant] != nil })
	for i := range writes {
		from := keys
		if paired {
			from = byVariant[writes[i].Key.Variant]
		}
		if len(from) == 0 {
			writes[i].Unfed = input
		}
		if writes[i].Inputs == nil && len(from) > 0 {
			writes[i].Inputs = slices.Clip(from) // shared, or many keys feeding many would cost their product
		} else {
			writes[i].Inputs = append(writes[i].Inputs, from...)
		}
	}
}
