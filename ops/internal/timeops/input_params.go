package timeops

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

// nameList is a param that takes one text or a list of them.
type nameList struct {
	All []string
	// Listed is set if it was written as a list, even of one.
	Listed bool
}

// TakesList lets a list stand for the text, which is all that a schema without type lists can say.
func (nameList) TakesList() {}

// UnmarshalJSON also takes a list inside text, as a strict schema makes a model send it. Blanks are left out.
func (n *nameList) UnmarshalJSON(text []byte) error {
	var one string
	if json.Unmarshal(text, &one) == nil {
		// ["a.b"] is a path too, which means the same as the list.
		if !strings.HasPrefix(one, `["`) || json.Unmarshal([]byte(one), &n.All) != nil {
			n.All = []string{one}
		}
		n.Listed = len(n.All) > 1
	} else {
		n.Listed = true
		if err := json.Unmarshal(text, &n.All); err != nil {
			return err
		}
	}
	seen := map[string]bool{"": true}
	n.All = slices.DeleteFunc(n.All, func(name string) bool {
		repeated := seen[name]
		seen[name] = true
		return repeated
	})
	return nil
}

// MarshalText makes the param's schema that of text.
func (n nameList) MarshalText() ([]byte, error) { return []byte(strings.Join(n.All, ", ")), nil }

// Several reports whether the names, as keys, may stand for more than one record.
func (n nameList) Several() bool { return n.Listed || slices.ContainsFunc(n.All, aimx.IsPattern) }

// quoted names the records in a message.
func (n nameList) quoted() string {
	const namesShown = 6
	return `"` + fault.Join(n.All, namesShown) + `"`
}

// recordsParam is the param by which watch and history name one record or several.
type recordsParam struct {
	RecordName nameList `json:"record_name" alias:"record_key,key,name,record,records,record_names" doc:"A key, a list of keys, or a pattern such as sensor.* or #."`
}

func (p recordsParam) check() error {
	if len(p.RecordName.All) == 0 {
		return fault.Invalid("record_name is empty").WithHint("give a key, a list of keys, or a pattern such as sensor.*")
	}
	return nil
}

// sourceParams name what an op on series reads. The op's own params embed them.
type sourceParams struct {
	RecordName nameList        `json:"record_name,omitzero" alias:"record_key,key,name,record,records,record_names" doc:"A key, a list of keys, or a pattern such as sensor.* or #; with since, during or seconds."`
	Of         json.RawMessage `json:"of,omitempty" alias:"values" doc:"A list, or a result with rows, such as $prev; in place of record_name."`
	spanParams
	Seconds pipeline.Seconds `json:"seconds,omitempty" min:"0" max:"86400" doc:"Reads the next seconds."`
	instance.Tagged
}

// source returns p, so that the params which embed it can be handled alike.
func (p sourceParams) source() sourceParams { return p }

const howToName = `give record_name with since:"1h" or during:"yesterday" for the past or seconds:5 for what comes next, or of:"$prev" for an earlier step's rows`

// check refuses params that cannot be read. It runs before the first step, when an of that is a reference is still missing.
func (p sourceParams) check(instances *instance.Set) error {
	switch {
	case p.Seconds > 0 && p.isGiven():
		return fault.Invalid("seconds reads what comes next, so it cannot go with since, to or during").WithHint(howToName)
	case len(p.RecordName.All) > 0 && p.hasRows():
		return fault.Invalid("both of and record_name are given").WithHint(howToName)
	case p.Seconds > 0 && p.hasRows():
		return fault.Invalid("seconds cannot go with of").WithHint(howToName)
	case p.Tag != "" && p.Seconds > 0:
		return fault.Invalid("tag reads the past, so it cannot go with seconds").
			WithHint(`give since, or repeat the step with each over discover_instances and endpoint:"$item.name"`)
	case p.Tag != "" && p.hasRows():
		return fault.Invalid("tag cannot go with of").WithHint("give the tag to the step that reads the rows")
	case len(p.RecordName.All) > 0 && p.Seconds == 0 && p.Since == "" && p.During == "":
		return fault.Invalid("record_name needs since or seconds").WithHint(howToName)
	}
	return cmp.Or(p.spanParams.check(instances), instances.CheckTagged(p.Tagged))
}

// hasRows reports whether of is given. A strict schema makes a model fill in an empty one, which does not count.
func (p sourceParams) hasRows() bool {
	return !slices.Contains([]string{"", `""`, "null", "{}"}, string(p.Of))
}

// errNeedsTime is the error for a param that rows without times cannot serve.
func errNeedsTime(param string) error {
	return fault.Invalid("%s needs timed rows, and not every row has an RFC 3339 time in at", param).
		WithHint("give watch or history timed:true, or give record_name with since or seconds in place of of")
}
