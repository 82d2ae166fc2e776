package expression

import (
	"sync"
	"weak"
)

// converted is the value of a reference, and the work that it took to make from source.
type converted struct {
	source string
	value  any
	work   int
}

// memo keeps a reference's latest value, so that the rows or elements of a step do not each read
// a large result again. It is weak, since the expression outlives its step.
type memo struct {
	mu     sync.Mutex
	latest weak.Pointer[converted]
}

// worthKeeping is the size, in bytes, from which a reference's source costs more to read than to remember.
const worthKeeping = 1024

func (m *memo) get(source string) *converted {
	m.mu.Lock()
	defer m.mu.Unlock()
	if c := m.latest.Value(); c != nil && c.source == source {
		return c
	}
	return nil
}

func (m *memo) keep(c *converted) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.latest = weak.Make(c)
}

func (e *evaluation) reference(i int) (any, error) {
	if e.refs == nil {
		e.refs = make([]*converted, len(e.Refs))
	}
	if e.refs[i] != nil {
		return e.refs[i].value, nil
	}
	source, before := e.scope(e.Refs[i].Name).Raw, e.work
	if c := e.memos[i].get(source); c != nil {
		e.refs[i] = c
		return c.value, e.spend(c.work)
	}
	found, fail := e.Refs[i].Resolve(e.scope)
	if fail != nil {
		return nil, fail
	}
	value, err := e.convert(found)
	if err != nil {
		return nil, err
	}
	if e.refs[i] = (&converted{source, value, e.work - before}); len(source) >= worthKeeping {
		e.memos[i].keep(e.refs[i])
	}
	return value, nil
}
