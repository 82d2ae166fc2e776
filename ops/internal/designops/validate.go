package designops

import (
	"cmp"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/design"
	"aimpipe/internal/rawjson"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

type validateParams struct {
	Binary string  `json:"binary,omitempty" doc:"Which of several binaries the instance is; by default the one that its member is named after, else the one that fits best."`
	Wait   float64 `json:"wait,omitempty" default:"2" min:"0" max:"60" doc:"Seconds to wait for a ring's next value, which shows its fields."`
	StateFile
	instance.Target
}

type validateResult struct {
	design.Comparison
	Members   []member `json:"members,omitempty" doc:"Those of the fleet that were compared."`
	Workspace string   `json:"workspace"`
}

func (p validateParams) wait() time.Duration { return time.Duration(p.Wait * float64(time.Second)) }

func (o *Ops) compare(c *pipeline.Call, d *design.Design, p validateParams) (design.Comparison, error) {
	return instance.Reading(o.Instances, func(c *pipeline.Call, client aimx.Client, p validateParams) (design.Comparison, error) {
		for _, known := range o.fleet() {
			if p.Binary == "" && known.Endpoint.Place() == client.Endpoint().Place() {
				p.Binary = binaryOf(d, known)
			}
		}
		listed, err := client.Index(c)
		if err != nil {
			return design.Comparison{}, err
		}
		records := observedKeys(c, client, listed)
		if d.State.Project != nil { // without one, no program was generated that would name its tasks
			addTaskNames(c, client, records)
		}
		return d.Compare(p.Binary, records, func(byRecord [][]*design.ObservedKey) { readValues(c, client, byRecord, 1, p.wait()) })
	})(c, p)
}

func (o *Ops) validateAgainstInstance() *pipeline.Definition {
	return define(o, pipeline.Op[validateParams, validateResult]{
		Name: "validate_against_instance",
		Summary: "Compares the design with a running instance: its keys, buffers, links and tasks, and the fields of a value of each record. " +
			"With a fleet and no endpoint, it compares each member that is named after a binary, or tagged with one.",
		Keywords:  "does match drift sync conflicts mismatch deployed fleet mesh check architecture",
		Example:   `[{"op":"validate_against_instance","where":"severity != 'info'"}]`,
		Rows:      "conflicts",
		Check:     instance.Check[validateParams](o.Instances),
		ModelView: shortComparison,
	}, func(c *pipeline.Call, w workspace, p validateParams) (validateResult, error) {
		d, err := w.Load(c, p.StatePath)
		if err := cmp.Or(err, d.Require()); err != nil {
			return validateResult{}, err
		}
		var result validateResult
		if _, pinned := o.Instances.Pinned(); !pinned && o.Instances.HasMembers() && cmp.Or(p.Endpoint, c.Endpoint()) == "" {
			result, err = o.compareFleet(c, d, p)
		} else {
			result.Comparison, err = o.compare(c, d, p)
		}
		result.Workspace = w.dir
		return result, err
	})
}

// shortComparison makes one row of many conflicts that differ only in their record, as those of undeclared keys do.
func shortComparison(result string) string {
	const mostShownApart = 8
	whole := gjson.Parse(result)
	kindOf := func(conflict gjson.Result) string { return rawjson.Without(conflict, "record_name", "record_key") }
	keysByKind := map[string][]string{}
	for conflict := range whole.Get("conflicts").Values() {
		key := cmp.Or(conflict.Get("record_key").Str, conflict.Get("record_name").Str)
		keysByKind[kindOf(conflict)] = append(keysByKind[kindOf(conflict)], rawjson.Quote(key))
	}
	var rows []string
	folded := map[string]bool{}
	for conflict := range whole.Get("conflicts").Values() {
		kind := kindOf(conflict)
		if len(keysByKind[kind]) <= mostShownApart {
			rows = append(rows, conflict.Raw)
		} else if !folded[kind] {
			folded[kind] = true
			rows = append(rows, rawjson.With(gjson.Parse(kind), "record_keys", rawjson.List(keysByKind[kind])))
		}
	}
	return rawjson.With(whole, "conflicts", rawjson.List(rows))
}
