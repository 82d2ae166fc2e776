package pipeline

import "aimpipe/internal/expr"

// ParsePredicate compiles a condition that does not come from a step, so it can refer to none.
func ParsePredicate(source string) (Predicate, error) {
	compiled, err := expr.Compile(source, true)
	if err != nil {
		return Predicate{}, err
	}
	if len(compiled.Refs) > 0 {
		return Predicate{}, Errorf(Invalid, "a $reference has no step to refer to here").WithHint("name a field without $, as in level >= 0")
	}
	return Predicate{compiled}, nil
}
