package reconcile

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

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
		name := strings.TrimPrefix(field.Name, "r#")
		member, has := members[name]
		delete(members, name)
		if typ, err := model.ParseType(field.Type); !has {
			mismatch("warning", "declares the field %s, which the instance's value lacks", fault.Quote(name))
		} else if err == nil && !fits(typ, member) {
			mismatch("error", "declares the field %s as %s, and the instance has %s there", fault.Quote(name), typ, fault.Preview(member.Raw))
		}
	}
	if len(members) > 0 {
		mismatch("info", "does not declare %s, which the instance's value has", fault.Join(slices.Sorted(maps.Keys(members)), 8))
	}
}

// fits reports whether serde_json could have written value for that type.
func fits(t model.Type, value gjson.Result) bool {
	switch t.Name {
	case model.Option:
		return value.Type == gjson.Null || fits(*t.Of, value)
	case model.Vec, model.Array:
		items := value.Array()
		unfit := func(item gjson.Result) bool { return !fits(*t.Of, item) }
		return value.IsArray() && (t.Name == model.Vec || len(items) == t.Length) && !slices.ContainsFunc(items, unfit)
	case "bool":
		return value.IsBool()
	case "String":
		return value.Type == gjson.String
	case "f32", "f64":
		return value.Type == gjson.Number || value.Type == gjson.Null // NaN is written as null
	}
	bits, err := strconv.Atoi(t.Name[1:])
	if err == nil && t.Name[0] == 'u' {
		_, err = strconv.ParseUint(value.Raw, 10, bits)
	} else if err == nil {
		_, err = strconv.ParseInt(value.Raw, 10, bits)
	}
	return err == nil
}
