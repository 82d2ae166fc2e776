package pipeline

import (
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rawjson"
)

// invocation is an op with its params decoded.
type invocation interface {
	effect() Effect
	waits() time.Duration
	check() error
	verify(*Call) error
	send(*Call) func() (string, error)
	run(*Call) (string, error)
	preview(*Call) (string, error)
	view(result string) string
}

type bound[P, R any] struct {
	op     *Op[P, R]
	params P
}

func (b *bound[P, R]) effect() Effect {
	if b.op.EffectOf == nil {
		return b.op.Effect
	}
	return b.op.EffectOf(b.params)
}

func (b *bound[P, R]) waits() time.Duration {
	if b.op.Waits == nil {
		return 0
	}
	return b.op.Waits(b.params)
}

func (b *bound[P, R]) check() error {
	if b.op.Check == nil {
		return nil
	}
	return b.op.Check(b.params)
}

func (b *bound[P, R]) verify(c *Call) error {
	if b.op.Verify == nil {
		return nil
	}
	return b.op.Verify(c, b.params)
}

func (b *bound[P, R]) send(c *Call) func() (string, error) {
	if finish := b.op.Send(c, b.params); finish != nil {
		return func() (string, error) { return encode(finish()) }
	}
	return nil
}

func (b *bound[P, R]) run(c *Call) (string, error) { return encode(b.op.Run(c, b.params)) }

func (b *bound[P, R]) preview(c *Call) (string, error) {
	if b.op.Preview == nil {
		return "null", b.verify(c)
	}
	return encode(b.op.Preview(c, b.params))
}

func (b *bound[P, R]) view(result string) string {
	return b.op.View(b.params, result)
}

func encode(value any, err error) (string, error) {
	if err != nil {
		return "", err
	}
	if raw, ok := value.(interface{ text() string }); ok && gjson.Valid(raw.text()) {
		return raw.text(), nil
	}
	return rawjson.Marshal(value)
}
