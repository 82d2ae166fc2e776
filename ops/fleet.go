package ops

import (
	"cmp"

	"aimpipe/ops/internal/instance"
)

// Fleet is the instances that must exist. Its Instances are trusted, as flags are, and their names work as endpoints.
type Fleet = instance.Fleet

// Member is one instance of a [Fleet]: its Name, its Endpoint and its Tags.
type Member = instance.Member

// ReadFleet reads a fleet's file. Its errors give the line.
func ReadFleet(path string) (Fleet, error) { return instance.ReadFleet(path) }

// Required returns the instances that the settings name: the members that have the tag, or without
// one the pinned instance and the fleet. It dials nothing, and takes a board that
// states no heap for a small one.
func (c *Catalog) Required(tag string) ([]Member, error) {
	known, err := c.instances.Tagged(tag)
	var members []Member
	for _, k := range known {
		members = append(members, Member{Name: cmp.Or(k.Name, k.Endpoint.Place().String()), Endpoint: instance.WithHeap(k.Endpoint).String(), Tags: k.Tags})
	}
	return members, err
}
