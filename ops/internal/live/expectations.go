package live

import (
	"encoding/json"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/pipeline"
)

// checkExpectations refuses a value that would break a critical holds of its record on that instance.
// If the expectations cannot be read it refuses any, since a slip in their file must not lift every limit.
func (o *Ops) checkExpectations(c *pipeline.Call, client aimx.Client, key string, value json.RawMessage) error {
	workspace, _ := o.instances.Workspace(c) // Outside a project there are no expectations.
	rules, err := o.checker.RulesFor(o.instances.MemberAt(client.Endpoint()), workspace)
	if err != nil {
		return fault.Invalid("the value cannot be checked against the expectations: %s", fault.Full(err))
	}
	return rules.CheckWrite(c, key, value)
}
