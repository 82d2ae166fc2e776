package pipeline

import (
	"cmp"
	"context"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
)

// RunOp runs one op as a tool of its own. It resolves no references, and the answer's text is the
// bare, whole result or the error.
func (r *Registry) RunOp(ctx context.Context, caller Caller, name string, params []byte) Answer {
	run := r.newRun(ctx, caller)
	defer run.close()
	if err := run.newChecker().checkClassic(name, params); err != nil {
		if d := r.ops[name]; d != nil && d.effect != Read {
			err = asError(err)
			err.Applied = AppliedNo
		}
		return Answer{Text: errorJSON(err), Failed: true}
	}
	report := run.execute()
	o := &run.mainList.outcomes[0]
	if err := cmp.Or(report.Err, o.Err); err != nil {
		return Answer{Text: errorJSON(err), Failed: true, Notes: o.Notes}
	}
	for _, p := range report.Parts {
		o.value = rawjson.Merge(gjson.Parse(o.value), gjson.Parse(p.Value))
	}
	return Answer{Text: o.value, OK: true, Partial: o.Partial, Notes: o.Notes, Attachments: o.Attachments}
}

func (c *checker) checkClassic(name string, text []byte) *fault.Error {
	d, err := c.run.registry.lookUp(name)
	if err != nil {
		return err
	}
	if err := c.run.registry.permit(c.tool, d, d.effect); err != nil {
		return err
	}
	params := gjson.Parse("{}")
	if !isBlank(gjson.ParseBytes(text)) {
		params, err = parseJSON(text)
		if err != nil {
			return err
		}
	}
	s := &step{number: 1, def: d}
	c.run.plan = plan{steps: []*step{s}, input: gjson.Parse("{}")}
	c.noReferences = true
	if err := c.takeReason(rawjson.Member(params, reasonField).Str); err != nil {
		return err
	}
	return c.compileParams(s, withoutHostFields(params, d))
}
