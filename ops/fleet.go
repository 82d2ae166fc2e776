package ops

import "aimpipe/internal/fleet"

// Fleet returns the instances that the catalogue's ops can reach, for a command that reads them without a step.
func (c *Catalog) Fleet() *fleet.Fleet { return c.instances.Fleet }
