package expr

import (
	"iter"
	"slices"
	"strconv"
	"sync"
	"weak"

	"github.com/expr-lang/expr/ast"
	"github.com/tidwall/gjson"

	"aimpipe/internal/expr/ref"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/rows"
)

// cacheEntry is the value of a part that depends on references alone, so that the rows or the
// elements of a step do not each read a large result again.
type cacheEntry struct {
	sources []string // the values of its $names
	value   value
	bytes   int // that were built for it

	mu      sync.Mutex
	lookups int
	index   *lookupIndex
}

// lookupIndex finds a member or an element without reading the rest.
type lookupIndex struct {
	members  map[string]string
	elements []string
	alike    map[rows.Hash][]string
}

// large is the size, in bytes, from which a value costs more to read than to remember.
const large = 1024

// worthCaching leaves out conditions, whose comparisons a guard must show.
func worthCaching(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.BuiltinNode:
		return !slices.Contains([]string{"all", "any", "none", "one"}, n.Name)
	case *ast.IdentifierNode, *ast.MemberNode, *ast.SliceNode, *ast.ArrayNode, *ast.MapNode:
		return true
	}
	return false
}

// cached computes a part once for as long as those $names keep their values.
func (c *compiler) cached(compute node, names []string) node {
	slot := c.out.slots
	c.out.slots++
	fits := func(entry *cacheEntry, e *evaluation) bool {
		return entry != nil && slices.EqualFunc(names, entry.sources, func(name, source string) bool { return e.scope(name).Raw == source })
	}
	// Under each, every element has an evaluation of its own. They share the latest entry, or else
	// 20,000 lookups of $object[$item] would each read the whole object. The pointer is weak since the
	// expression lives as long as the call, and the entry's memory is counted only while it is in use.
	var mu sync.Mutex
	var shared weak.Pointer[cacheEntry]
	sharable := !slices.Contains(names, ref.Item)
	return func(e *evaluation) value {
		if fits(e.cache[slot], e) {
			return e.cache[slot].value
		}
		share := sharable && slices.ContainsFunc(names, func(name string) bool { return len(e.scope(name).Raw) >= large })
		if share {
			mu.Lock()
			defer mu.Unlock()
			if entry := shared.Value(); fits(entry, e) {
				e.cache[slot] = entry
				return entry.value
			}
		}
		built := e.built
		entry := &cacheEntry{value: compute(e)}
		if e.err != nil {
			return absent
		}
		for _, name := range names {
			entry.sources = append(entry.sources, e.scope(name).Raw)
		}
		entry.bytes = min(e.built-built, len(entry.value.Raw))
		if old := e.cache[slot]; old != nil && !share { // the same evaluation has gone on to another $item
			e.cached -= old.bytes
		}
		e.built, e.cached = built, e.cached+entry.bytes
		e.cache[slot] = entry
		if share {
			shared = weak.Make(entry)
		}
		e.reserve()
		return entry.value
	}
}

// indexOf returns the index of a cached list or object that is read again and again, or else nil.
func (e *evaluation) indexOf(whole value) *lookupIndex {
	const scansFirst, bytesPerElement = 4, 128
	i := slices.IndexFunc(e.cache, func(entry *cacheEntry) bool {
		return entry != nil && len(whole.Raw) >= large/8 && entry.value.Raw == whole.Raw
	})
	if i < 0 {
		return nil
	}
	entry := e.cache[i]
	entry.mu.Lock()
	defer entry.mu.Unlock()
	entry.lookups++
	if entry.index != nil || entry.lookups <= scansFirst {
		return entry.index
	}
	made := &lookupIndex{members: map[string]string{}, alike: map[rows.Hash][]string{}}
	for key, element := range whole.All() {
		e.cached += bytesPerElement
		if !e.reserve() {
			return nil
		}
		if whole.IsArray() {
			hash := rows.HashOf(element)
			made.alike[hash] = append(made.alike[hash], element.Raw)
			made.elements = append(made.elements, element.Raw)
		} else if made.members[key.Str] == "" {
			made.members[key.Str] = element.Raw
		}
	}
	entry.index = made
	return made
}

func (e *evaluation) member(object value, name string) value {
	if index := e.indexOf(object); index != nil {
		return gjson.Parse(index.members[name])
	}
	e.spend(len(object.Raw) / scannedPerUnit)
	return rawjson.Member(object, name)
}

// elementAt counts a negative position from the end.
func (e *evaluation) elementAt(list value, position int) value {
	index := e.indexOf(list)
	if index == nil {
		e.spend(len(list.Raw) / scannedPerUnit)
		element, _ := rows.Path{}.Member(strconv.Itoa(position), false).InRow(list)
		return element
	}
	if position < 0 {
		position += len(index.elements)
	}
	if position < 0 || position >= len(index.elements) {
		return absent
	}
	return gjson.Parse(index.elements[position])
}

// candidates gives the elements of a list that may equal v.
func (e *evaluation) candidates(list, v value) iter.Seq[value] {
	index := e.indexOf(list)
	if index == nil {
		e.spend(len(list.Raw) / scannedPerUnit)
		return list.Values()
	}
	return func(yield func(value) bool) {
		for _, element := range index.alike[rows.HashOf(v)] {
			if !yield(gjson.Parse(element)) {
				return
			}
		}
	}
}
