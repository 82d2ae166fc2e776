package ops

import (
	"aimpipe/aimx"
	"aimpipe/internal/fleet"
)

// Fleet returns the instances that the catalogue's ops can reach, for a command that reads them without a step.
func (c *Catalog) Fleet() *fleet.Fleet { return c.instances.Fleet }

// Member is a [fleet.Member] with its endpoint as text.
type Member struct {
	Name, Endpoint string
	Tags           []string
}

// ReadFleet reads a fleet's file. Its errors give the line.
func ReadFleet(path string) (fleet.File, error) { return fleet.ReadFile(path) }

// Required returns the members that have the tag, or without one the pinned instance and the fleet.
func (c *Catalog) Required(tag string) ([]Member, error) {
	tagged, err := c.instances.Tagged(tag)
	var members []Member
	for _, m := range tagged {
		members = append(members, Member{Name: m.Label(), Endpoint: m.Endpoint.String(), Tags: m.Tags})
	}
	return members, err
}

// Client returns the client of an endpoint, on the catalogue's own connections. No allow list applies.
func (c *Catalog) Client(endpoint string) (aimx.Client, error) {
	parsed, err := aimx.ParseEndpoint(endpoint)
	return c.instances.Client(parsed), err
}
