package reconcile

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"aimpipe/design/internal/model"
	"aimpipe/design/internal/wiring"
	"aimpipe/internal/fault"
)

// declaredKeys is a record, and those of its keys that are observed.
type declaredKeys struct {
	def      *model.Record
	observed []*Observed
}

func withFields(p *wiring.Program, observed map[string]*Observed) (all []declaredKeys) {
	for _, k := range p.Keys {
		if observed[k.Name] == nil || len(k.Definition.Fields) == 0 {
			continue
		}
		if len(all) == 0 || all[len(all)-1].def != k.Definition {
			all = append(all, declaredKeys{def: k.Definition})
		}
		last := &all[len(all)-1]
		last.observed = append(last.observed, observed[k.Name])
	}
	return all
}

// ByRecord groups the live keys whose values would show a record's fields.
func ByRecord(p *wiring.Program, records []Observed) (groups [][]*Observed) {
	for _, record := range withFields(p, byKey(records)) {
		groups = append(groups, record.observed)
	}
	return groups
}

// values holds one value of each record against its fields.
func (c *Comparison) values(p *wiring.Program, observed map[string]*Observed) {
	var unread []string
	for _, record := range withFields(p, observed) {
		if i := slices.IndexFunc(record.observed, func(r *Observed) bool { return len(r.Value) > 0 }); i >= 0 {
			c.fields(record.def, record.observed[i])
		} else {
			unread = append(unread, record.def.Name)
		}
	}
	if unread != nil {
		c.Unchecked = append(c.Unchecked, fmt.Sprintf("the fields of %s, for want of a value that could be read", fault.Join(unread, 24)))
	}
}

func (c *Comparison) fields(def *model.Record, observed *Observed) {
	mismatch := func(severity, format string, args ...any) {
		c.add(severity, "field_mismatch", observed.Key, observed.Key, "record %s %s", fault.Quote(def.Name), fmt.Sprintf(format, args...))
	}
	value := gjson.ParseBytes(observed.Value)
	if !value.IsObject() {
		mismatch("error", "declares fields, and the instance's value is %s", fault.Preview(value.Raw))
		return
	}
	members := value.Map()
	for _, field := range def.Fields {
		name := field.JSONName()
		member, has := members[name]
		delete(members, name)
		if typ, err := model.ParseType(field.Type); !has {
			mismatch("warning", "declares the field %s, which the instance's value lacks", fault.Quote(name))
		} else if err == nil && !typ.Fits(member) {
			mismatch("error", "declares the field %s as %s, and the instance has %s there", fault.Quote(name), typ, fault.Preview(member.Raw))
		}
	}
	if len(members) > 0 {
		mismatch("info", "does not declare %s, which the instance's value has", fault.Join(slices.Sorted(maps.Keys(members)), 8))
	}
}
