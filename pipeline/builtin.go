package pipeline

import (
	"cmp"
	"strings"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/rows"
)

// Seconds is a param that gives a length of time.
type Seconds float64

// Duration converts s. Give the param a max tag, so that it cannot overflow.
func (s Seconds) Duration() time.Duration { return time.Duration(float64(s) * float64(time.Second)) }

type evalParams struct {
	Expr formula `json:"expr" alias:"expression" doc:"An expression; it may hold $prev, $ID, $item and $input."`
}

func evalOp() *Definition {
	return Define(Op[evalParams, Raw[any]]{
		Name:     "eval",
		Summary:  "Computes a value from earlier results. A missing field is an error unless it is read with ?.",
		Brief:    `eval(expr:'sum($prev.#.n)')`,
		Keywords: "calculate expression sum count length how many convert extract arithmetic",
		Example:  `[{"op":"eval","params":{"expr":"[3, 4, 5]"}},{"op":"eval","params":{"expr":"{n: len($prev), total: sum($prev)}"}}]`,
		Run: func(c *Call, p evalParams) (Raw[any], error) {
			value, err := p.Expr.compiled.Eval(c, c, c.scope)
			if err := cmp.Or(err, c.Hold(len(value))); err != nil {
				return "", err
			}
			if rawjson.TooDeep(value) {
				return "", tooDeep("the value")
			}
			// A small part of a large result would keep all of it alive.
			return Raw[any](strings.Clone(value)), nil
		},
	})
}

type assertParams struct {
	Expr    formula `json:"expr" alias:"expression,condition" doc:"A condition; it may hold $prev, $ID, $item and $input."`
	Message string  `json:"message,omitempty" doc:"What to say if it is false."`
}

func assertOp() *Definition {
	d := Define(Op[assertParams, bool]{
		Name:     "assert",
		Summary:  "Fails unless a condition is true. No write runs after it has failed, and $prev passes over it.",
		Keywords: "guard check ensure verify only if safe precondition",
		Example:  `[{"op":"eval","params":{"expr":"{free: 12}"}},{"op":"assert","params":{"expr":"$prev.free > 10","message":"too little room"}}]`,
		Run: func(c *Call, p assertParams) (bool, error) {
			holds, compared, err := p.Expr.compiled.Holds(c, c, c.scope)
			if holds || err != nil {
				return holds, err
			}
			failure := fault.New(fault.CodeAssertion, "%s", cmp.Or(p.Message, fault.Quote(p.Expr.compiled.Source)+" is false"))
			if compared != "" {
				failure.Message += " (compared " + compared + ")"
			}
			return false, failure
		},
	})
	d.keepsPrev, d.guard = true, true
	return d
}

type waitParams struct {
	Seconds Seconds `json:"seconds" min:"0" max:"86400" doc:"How long to wait."`
}

func waitOp() *Definition {
	d := Define(Op[waitParams, bool]{
		Name:        "wait",
		Summary:     "Pauses the list. $prev passes over it.",
		Keywords:    "sleep delay later settle",
		Example:     `[{"op":"wait","params":{"seconds":0.1}}]`,
		AlwaysWaits: true,
		Waits:       func(p waitParams) time.Duration { return p.Seconds.Duration() },
		Run:         func(c *Call, p waitParams) (bool, error) { return true, c.Sleep(p.Seconds.Duration()) },
	})
	d.keepsPrev = true
	return d
}

type recallParams struct {
	Handle string `json:"handle" doc:"The handle of a cut."`
	Offset int    `json:"offset,omitempty" min:"0" doc:"The first row to give, from 0. Pass the cut's shown to go on from there."`
}

func recallOp() *Definition {
	return Define(Op[recallParams, Raw[any]]{
		Name:     "recall",
		Summary:  "Gives the rest of a result that was cut to fit the budget. where and later steps see all of it.",
		Keywords: "more page next truncated remaining continue",
		Example:  `[{"op":"recall","params":{"handle":"HANDLE","offset":40}}]`,
		Run: func(c *Call, p recallParams) (Raw[any], error) {
			page, total, ok := c.run.registry.store.Recall(p.Handle, p.Offset)
			if !ok {
				return "", fault.New(fault.CodeNotFound, "no result is stored under the handle %s", fault.Quote(p.Handle)).
					WithHint("a result is kept for %.0f minutes, or until newer ones fill %d MiB; run its steps again",
						memory.Lifetime.Minutes(), memory.CacheSize()>>20)
			}
			if p.Offset > total {
				return "", fault.Invalid("the offset %d is past the end", p.Offset).WithHint("the handle has %d rows", total)
			}
			if page.Partial {
				c.AddNote(fault.Partial("the result that was stored under this handle is incomplete"))
			}
			c.recalled, c.layout = &page, &rows.Layout{Rows: page.Rows}
			return Raw[any](page.Value), nil
		},
	})
}
