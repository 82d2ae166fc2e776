package expr

import (
	"context"
	"slices"

	"github.com/tidwall/gjson"

	"aimpipe/internal/expr/ref"
	"aimpipe/internal/fault"
	"aimpipe/internal/rows"
)

// Condition is a test of a JSON value, in which a bare name is one of the value's fields, as in
// celsius < 8. The zero Condition is one that was left out. It is safe for concurrent use.
type Condition struct{ compiled *Expression }

// ParseCondition compiles a condition that does not come from a step, so it can refer to none.
func ParseCondition(source string) (Condition, error) {
	compiled, err := Compile(source, true)
	if err != nil {
		return Condition{}, err
	}
	if len(compiled.Refs) > 0 {
		return Condition{}, fault.Invalid("a $reference has no step to refer to here").
			WithHint("name a field without $, as in level >= 0")
	}
	return compiled.AsCondition(), nil
}

// AsCondition wraps an expression that was compiled over rows.
func (x *Expression) AsCondition() Condition { return Condition{x} }

// IsExpression marks a param of this type as one that is compiled, not searched for references.
func (Condition) IsExpression() {}

// IsZero reports whether the condition was left out.
func (c Condition) IsZero() bool { return c.compiled == nil }

// String returns the condition as it was written.
func (c Condition) String() string {
	if c.IsZero() {
		return ""
	}
	return c.compiled.Source
}

// Fields returns the paths that the condition reads of a value, once for each time that it names them.
func (c Condition) Fields() []rows.Path { return c.compiled.Fields }

// Matches tests a value. One that lacks a field does not match, unless it would whatever the field held.
// A step's condition may refer to earlier steps, so ctx must then come from that step's Call.
func (c Condition) Matches(ctx context.Context, value []byte) (bool, error) {
	matches, _, err := c.TestFields(ctx, gjson.ParseBytes(value), nil)
	return matches, err
}

// TestFields is like [Condition.Matches] for a caller that finds the fields itself, as in several values.
// Unless it is nil, fields has one value for each of [Condition.Fields]. The answer is not known if it
// depends on a field that is missing or null.
func (c Condition) TestFields(ctx context.Context, row gjson.Result, fields []gjson.Result) (matches, known bool, err error) {
	filter := c.compiled.Filter(ctx)
	defer filter.e.recycle()
	filter.e.fields = fields
	result := filter.test(ref.ScopeOf(ctx), row)
	matches = result.Type == gjson.True
	if unseen := filter.Unseen(); matches && unseen != nil {
		return false, false, unseen // the match rests on a field that no element of a list has
	}
	return matches, result.Exists(), filter.e.failure()
}

// Fits fails, listing the fields there are, if the value lacks one that the condition needs.
func (c Condition) Fits(value []byte) error {
	if err := c.compiled.Fits(slices.Values([]gjson.Result{gjson.ParseBytes(value)})); err != nil {
		return err
	}
	return nil
}
