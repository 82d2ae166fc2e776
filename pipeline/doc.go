// Package pipeline runs lists of steps, in which each step calls an op and may refer to the
// results of earlier ones.
//
// An op is one typed definition, an [Op]. Its schema, its help, the checking of its params and
// its place in a tool's description all come from that definition. A [Registry] holds the ops
// and takes a request through three parts:
//
//   - Checking makes a plan, which does not change, or refuses the whole list (request.go, check_request.go, check.go).
//   - Running the plan gives a [Report] with a [Result] for each step (run.go). A listRun runs one list of
//     steps (listrun.go). A step has one element, or under each one for every item, and an element runs an
//     op (element.go) or a group, which has a listRun of its own (group.go).
//   - Rendering words the report: whole for a script, or within a budget for a model (answer.go, shorten.go).
//
// Values travel as JSON text, so no digit and no key order changes.
package pipeline

import "time"

// The limits of one call.
const (
	// MaxRequest is the size of the largest step list, in bytes.
	MaxRequest = 4 << 20
	// MaxBudget is the largest budget of an answer, in tokens.
	MaxBudget = 20_000

	maxSteps      = 200
	maxElements   = 20_000
	maxGroupDepth = 3
	maxMessage    = 3000 // bytes of one message, hint or note

	defaultBudget      = 2500
	defaultWriteMargin = 5 * time.Second
)
