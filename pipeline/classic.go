package pipeline

import (
	"cmp"
	"context"

	"github.com/tidwall/gjson"

	"aimpipe/pipeline/rawjson"
)

// RunOp runs one op as a tool of its own. It resolves no references, and the answer's text is the
// bare, whole result or the error.
func (r *Registry) RunOp(ctx context.Context, caller Caller, name string, params []byte) Answer {
	run := r.newRun(ctx, caller)
	run.classic, run.literal = true, true
	s, err := run.readClassic(name, params)
	if err != nil {
		if d := r.ops[name]; d != nil && d.effect != Read {
			err = asError(err)
			err.Applied = AppliedNo
		}
		return Answer{Text: errorJSON(err), Failed: true, Refused: true}
	}
	if err = cmp.Or(run.execute(), s.err); err != nil {
		return Answer{Text: errorJSON(err), Failed: true, Notes: s.notes}
	}
	result := s.value()
	for _, p := range run.parts {
		if p.text != "" {
			result = gjson.Parse(rawjson.Merge(result, gjson.Parse(p.text)))
		}
	}
	return Answer{Text: result.Raw, OK: true, Notes: s.notes}
}

func (r *run) readClassic(name string, text []byte) (*step, *Error) {
	d, err := r.registry.lookUp(name)
	if err != nil {
		return nil, err
	}
	if err := r.registry.permit(r.tool, d, d.effect); err != nil {
		return nil, err
	}
	params := gjson.Parse("{}")
	if !isBlank(gjson.ParseBytes(text)) {
		if params, err = parseJSON(text); err != nil {
			return nil, err
		}
	}
	s := &step{number: 1, def: d}
	r.steps, r.input = []*step{s}, gjson.Parse("{}")
	return s, checker{run: r}.compileParams(s, withoutHostFields(params, d))
}
