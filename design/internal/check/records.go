package check

import (
	"fmt"
	"maps"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"aimpipe/design/internal/model"
	"aimpipe/internal/fault"
)

// maxCapacity keeps a ring, which is allocated whole at start-up, within a 32-bit target's reach.
const maxCapacity = 1 << 30

func (c *checker) records() {
	schemaNames := firsts{}
	names := firsts{}
	keys := map[string]int{}
	for i, r := range c.state.Records {
		p := c.record(i)
		if r.Name == "" {
			p.report(Error, "", "", "has an empty name")
			continue
		}
		if first, _ := utf8.DecodeRuneInString(r.Name); !unicode.IsUpper(first) {
			p.report(Warning, ".name", "", "should start with a capital, as Rust types do")
		}
		if _, twice := names.taken(r.Name, ""); twice {
			p.report(Error, ".name", r.Name, "is declared twice: rename or remove one")
		} else if first, clash := schemaNames.taken(model.Snake(model.CanonicalIdent(r.Name)), r.Name); clash {
			p.report(Error, ".name", r.Name, "and %s get the same name in Rust: rename one", fault.Quote(first))
		}
		if !model.IsIdent(r.ValueType()) {
			p.report(Error, ".name", r.Name, "cannot name a Rust type: use letters, digits and _, with no digit first")
		}
		p.buffer(r)
		p.variants(i, keys)
		p.fields(r)
		p.connectors(r)
		p.observable(r)
		p.initial(r)
		p.withheld("read_only", r.ReadOnly, i)
		p.withheld("hidden", r.Hidden, i)
	}
}

func (p place) buffer(r model.Record) {
	switch isRing := r.Buffer == model.SpmcRing; {
	case !isRing && r.Capacity != nil:
		p.report(Warning, ".capacity", "", "has a capacity, which a %s ignores", r.Buffer)
	case isRing && r.RingCapacity() == 0:
		p.report(Error, ".capacity", "", "is an SpmcRing and needs a capacity of 1 or more")
	case r.RingCapacity() > maxCapacity:
		p.report(Error, ".capacity", "", "has a capacity that could not be allocated: the most is %d", maxCapacity)
	}
}

func (p place) variants(index int, owners map[string]int) {
	r := p.checker.state.Records[index]
	if len(r.KeyVariants) == 0 {
		p.report(Warning, ".key_variants", "", "has no key variants, so it has no live key")
	}
	p.literal(".key_prefix", r.KeyPrefix)
	seen, rustNames := firsts{}, firsts{}
	for _, variant := range r.KeyVariants {
		if _, twice := seen.taken(variant, ""); twice {
			p.report(Error, ".key_variants", variant, "has the variant %s twice", fault.Quote(variant))
			continue
		}
		name, key := model.Pascal(variant), r.KeyPrefix+variant
		if !model.IsIdent(name) {
			p.report(Error, ".key_variants", variant, "has the variant %s, which cannot name a Rust enum variant: "+
				"start with a letter, go on with letters, digits, - and _, and move the rest to key_prefix", fault.Quote(variant))
		} else if first, clash := rustNames.taken(model.CanonicalIdent(name), variant); clash {
			p.report(Error, ".key_variants", variant, "has the variants %s and %s, which are both %s in Rust", fault.Quote(first), fault.Quote(variant), fault.Quote(name))
		}
		if owner, taken := owners[key]; taken {
			p.report(Error, ".key_variants", key, "has the live key %s, and so has record %s", fault.Quote(key), fault.Quote(p.checker.state.Records[owner].Name))
		} else {
			owners[key] = index
		}
	}
}

func (p place) fields(r model.Record) {
	if len(r.Fields) == 0 {
		p.report(Warning, ".fields", "", "has no fields")
	}
	if r.SchemaVersion != nil && *r.SchemaVersion == 0 {
		p.report(Warning, ".schema_version", "", "has schema_version 0: versions start at 1")
	}
	if r.TimeField() < 0 && slices.ContainsFunc(r.Fields, func(f model.Field) bool { return f.Settable }) {
		p.report(Warning, ".fields", "", "has a settable field but no u64 named timestamp, computed_at or fetched_at, so set() drops its time")
	}
	seen := firsts{}
	for j, f := range r.Fields {
		at := fmt.Sprintf(".fields[%d]", j)
		if f.Name == "" {
			p.report(Error, at, "", "has a field with an empty name")
		} else if !model.IsIdent(f.Name) {
			p.report(Error, at+".name", f.Name, "has the field %s, which Rust cannot name: "+identifiers, fault.Quote(f.Name))
		} else if _, twice := seen.taken(model.CanonicalIdent(f.Name), ""); twice {
			p.report(Error, at+".name", f.Name, "has the field %s twice", fault.Quote(f.Name))
		}
		if t, err := model.ParseType(f.Type); err != nil {
			p.report(Error, at+".type", f.Type, "gives the field %s the type %s: %v", fault.Quote(f.Name), fault.Quote(f.Type), err)
		} else if t.Of != nil {
			p.report(Warning, at+".type", f.Type, "gives the field %s the type %s, which AimDB's own generator refuses: only aimpipe can generate this design", fault.Quote(f.Name), t)
		}
	}
}

func (p place) observable(r model.Record) {
	if r.Observable == nil {
		return
	}
	const at = ".observable.signal_field"
	signal := r.Observable.SignalField
	names := namesOf(r.Fields, func(f model.Field) string { return f.Name })
	if i := slices.Index(names, signal); i < 0 {
		p.report(Error, at, signal, "has no field %s for its signal%s", fault.Quote(signal), p.checker.hint(signal, func() []string { return names }, "fields"))
	} else if !model.IsNumber(r.Fields[i].Type) {
		p.report(Warning, at, "", "has the signal %s, which is not a number", fault.Quote(signal))
	}
}

// initial holds the value at the start against the fields, so that the program cannot fail on it.
func (p place) initial(r model.Record) {
	if r.Initial == nil {
		return
	}
	if len(r.Fields) == 0 {
		p.report(Error, ".initial", "", "has an initial value but no fields: add them, or remove initial")
		return
	}
	names := namesOf(r.Fields, model.Field.JSONName)
	for _, name := range slices.Sorted(maps.Keys(r.Initial)) {
		if !slices.Contains(names, name) {
			p.report(Error, ".initial", name, "has no field %s for its initial value%s", fault.Quote(name), p.checker.hint(name, func() []string { return names }, "fields"))
		}
	}
	for _, f := range r.Fields {
		t, err := model.ParseType(f.Type)
		if err != nil {
			continue // the type has a finding of its own
		}
		value := r.InitialOf(f)
		switch {
		case value == "" && t.Name != model.Option:
			p.report(Error, ".initial", f.Name, "lacks the field %s in its initial value: give it a %s", fault.Quote(f.JSONName()), t)
		case value != "" && !gjson.Valid(value):
			p.report(Error, ".initial", f.Name, "gives the field %s an initial value that is no %s: it cannot hold a table, a date, a null or a number that is not finite", fault.Quote(f.JSONName()), t)
		case value != "" && !t.Fits(gjson.Parse(value)):
			p.report(Error, ".initial", f.Name, "gives the field %s the initial value %s, which is no %s", fault.Quote(f.JSONName()), fault.Preview(value), t)
		}
	}
}

// withheld refuses a name that is no variant, since the key that was meant would be open to clients.
func (p place) withheld(key string, variants []string, record int) {
	for _, variant := range variants {
		if !p.checker.plan.Flow.Has(model.Key{Record: record, Variant: variant}) {
			known := func() []string { return p.checker.state.Records[record].KeyVariants }
			p.report(Error, "."+key, key+variant, "lists %s in %s, and has no such variant%s", fault.Quote(variant), key, p.checker.hint(variant, known, "variants"))
		}
	}
}

func (p place) listed(role string, names []string, tasks map[string]bool) {
	for _, name := range names {
		if !tasks[name] {
			p.report(Warning, "."+role+"s", name, "lists the %s %s, which is not in [[tasks]]", role, fault.Quote(name))
		}
	}
}
