package instance

import (
	"cmp"

	"aimpipe/internal/fault"
	"aimpipe/internal/fleet"
	"aimpipe/pipeline"
)

// Tagged is the params by which an op names one instance, or several members of the fleet. Params embed it in place of [Target].
type Tagged struct {
	Tag string `json:"tag,omitempty" doc:"Reads the fleet's members that have this tag or name; * is all. Rows gain instance."`
	Target
}

// takesTag marks the params that embed a Tagged.
func (Tagged) takesTag() {}

// CheckTagged refuses a tag or an endpoint that cannot be used, without any I/O.
func (s *Set) CheckTagged(p Tagged) error {
	if p.Tag != "" && p.Endpoint != "" {
		return fault.Invalid("tag cannot go with endpoint").WithHint("give the member's name as the tag")
	}
	_, err := s.Tagged(p.Tag)
	return cmp.Or(err, s.Check(p.Endpoint))
}

// OpenTagged returns the members that a step's tag names, or without one its instance. The caller must close it.
func (s *Set) OpenTagged(c *pipeline.Call, p Tagged) (fleet.Origin, error) {
	if p.Tag != "" {
		return s.Scope(c).OpenGroup(c, p.Tag, c)
	}
	return s.Open(c, p)
}
