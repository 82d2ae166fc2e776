package designops

import (
	"fmt"
	"slices"

	"aimpipe/design"
	"aimpipe/internal/fault"
	"aimpipe/internal/fleet"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

// member is an instance of the fleet that runs a binary of the design.
type member struct {
	Name   string `json:"name"`
	Binary string `json:"binary"`
	InSync bool   `json:"in_sync"`
}

// binaryOf is the binary that a member is named after, or else tagged with; "" if there is none.
func binaryOf(d *design.Design, known fleet.Member) string {
	for _, word := range append([]string{known.Name}, known.Tags...) {
		for _, binary := range d.State.Binaries {
			if binary.Name == word {
				return word
			}
		}
	}
	return ""
}

// fleet lists the members, without the pinned instance unless it is one.
func (o *Ops) fleet() []fleet.Member {
	known, _ := o.Instances.Tagged("") // only a tag can be wrong
	return slices.DeleteFunc(known, func(k fleet.Member) bool { return k.Name == "" })
}

// compareFleet holds each member against its binary: every binary, or the one that p names.
func (o *Ops) compareFleet(c *pipeline.Call, d *design.Design, p validateParams) (validateResult, error) {
	if _, err := d.Compare(p.Binary, nil, nil); err != nil {
		return validateResult{}, err
	}
	var members []member
	var others []string
	for _, known := range o.fleet() {
		if binary := binaryOf(d, known); binary == "" {
			others = append(others, known.Name)
		} else if p.Binary == "" || p.Binary == binary {
			members = append(members, member{Name: known.Name, Binary: binary})
		}
	}
	if members == nil {
		return validateResult{}, fault.New(fault.CodeNotFound, "no member of the fleet is named after %s", wanted(p.Binary)).
			WithHint("name or tag each member after its binary, or give one as the endpoint")
	}
	all := design.Comparison{InSync: true, Conflicts: []design.Conflict{}, Unchecked: []string{}}
	for i, comparison := range o.compareEach(c, d, p, members) {
		members[i].InSync = comparison.InSync
		all.Include(members[i].Name, comparison)
	}
	for _, binary := range d.State.Binaries {
		if p.Binary == "" && !slices.ContainsFunc(members, func(m member) bool { return m.Binary == binary.Name }) {
			all.Include("", notCompared("warning", "missing_in_fleet", binary.Name, "no member of the fleet is named after this binary or tagged with it"))
		}
	}
	if others != nil && p.Binary == "" {
		all.Unchecked = append(all.Unchecked, fmt.Sprintf("the members %s, which are named after no binary", fault.Join(others, 8)))
	}
	return validateResult{Comparison: all, Members: members}, c.Err()
}

func wanted(binary string) string {
	if binary == "" {
		return "a binary of the design"
	}
	return fmt.Sprintf("the binary %.80q", binary)
}

func (o *Ops) compareEach(c *pipeline.Call, d *design.Design, p validateParams, members []member) []design.Comparison {
	comparisons := make([]design.Comparison, len(members))
	sideBySide(members, func(i int, m member) {
		comparison, err := o.compare(c, d, validateParams{Binary: m.Binary, Wait: p.Wait, Target: instance.Target{Endpoint: m.Name}})
		if err != nil {
			comparison = notCompared("error", "unreachable", m.Binary, fault.Full(err))
		}
		comparisons[i] = comparison
	})
	return comparisons
}

func notCompared(severity, kind, binary, message string) design.Comparison {
	return design.Comparison{Conflicts: []design.Conflict{{RecordName: binary, Type: kind, Message: message, Severity: severity}}}
}
