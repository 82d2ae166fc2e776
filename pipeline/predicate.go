package pipeline

import "aimpipe/internal/expr"

// ParsePredicate compiles a condition that does not come from a step, so it can refer to none.
func ParsePredicate(source string) (Predicate, error) { return expr.ParseCondition(source) }
