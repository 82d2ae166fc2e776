package timeops

import (
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/joint"
	"aimpipe/pipeline"
)

// conditions follow the param when for each instance that is read. The records of different instances are never combined.
type conditions struct {
	pass *readPass
	when pipeline.Predicate
	// named is the op's one field, which the condition may call value. It is nil if there is none, or several.
	named      *field
	byInstance map[string]*joint.Condition
}

func newConditions(pass *readPass, when pipeline.Predicate, named *field) *conditions {
	return &conditions{pass: pass, when: when, named: named, byInstance: map[string]*joint.Condition{}}
}

// update takes the changes of one moment, and calls judged with each subject whose verdict they may have changed.
func (c *conditions) update(changes []change, judged func(instance string, subject *joint.Record)) {
	for i := range changes {
		c.set(&changes[i])
	}
	for i := range changes {
		instance := changes[i].Record.Instance
		subjects, err := c.byInstance[instance].Evaluate(c.pass.Work) // A second call for one instance finds nothing to do.
		c.pass.fail(err)
		for _, subject := range subjects {
			judged(instance, subject)
		}
	}
}

func (c *conditions) set(next *change) {
	condition := c.byInstance[next.Record.Instance]
	if condition == nil {
		condition = joint.New(c.when)
		condition.SkipsMisfits = c.pass.Timed // Without times, no figure could show that a part is unknown.
		c.byInstance[next.Record.Instance] = condition
	}
	if next.kind == lapsed {
		condition.Set(next.Record.Key)
		return
	}
	places := append(make([]gjson.Result, 0, 3), next.Value)
	if c.named != nil {
		if value, _ := c.named.valueIn(next.row); value.Exists() { // A path that fails finds nothing.
			places = append(places, value)
		}
	}
	if next.Wrapper != "" {
		places = append(places, gjson.Parse(next.Wrapper))
	}
	condition.Set(next.Record.Key, places...)
}

// check fails if the condition does not suit the values that were read.
func (c *conditions) check() error {
	for _, instance := range slices.Sorted(maps.Keys(c.byInstance)) {
		valuesAreToBlame, misfit := c.byInstance[instance].Misfit()
		if misfit == nil {
			continue
		}
		if !valuesAreToBlame {
			return misfit
		}
		c.pass.Call.Note("when is unknown while a field has another type than it needs: %v", misfit)
	}
	return c.misspelt()
}

// misspelt fails if the condition names a field that no instance has. If only some lack it, it notes which.
func (c *conditions) misspelt() error {
	var lacking []string
	for instance, condition := range c.byInstance {
		if condition.Misspelt() != nil {
			lacking = append(lacking, instance)
		}
	}
	if lacking == nil {
		return nil
	}
	slices.Sort(lacking)
	err := c.byInstance[lacking[0]].Misspelt()
	if len(lacking) == len(c.byInstance) {
		return err
	}
	c.pass.Call.Note("when was not judged for %s: %v", fault.Join(lacking, namesInNote), err)
	return nil
}
