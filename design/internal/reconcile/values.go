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

// ByRecord groups the live keys whose values would show a record's fields.
func ByRecord(p *wiring.Program, records []Observed) map[*model.Record][]*Observed {
	groups, observed := map[*model.Record][]*Observed{}, byKey(records)
	for _, k := range p.Keys {
		if observed[k.Name] != nil && len(k.Definition.Fields) > 0 {
			groups[k.Definition] = append(groups[k.Definition], observed[k.Name])
		}
	}
	return groups
}

// values holds one value of each record against its fields.
func (c *Comparison) values(s *model.State, groups map[*model.Record][]*Observed) {
	var unread []string
	for i := range s.Records {
		def := &s.Records[i]
		if read := slices.IndexFunc(groups[def], func(r *Observed) bool { return len(r.Value) > 0 }); read >= 0 {
			c.fields(def, groups[def][read])
		} else if groups[def] != nil {
			unread = append(unread, def.Name)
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
