package pipeline

import (
	"context"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/expr/ref"
	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/rows"
	"aimpipe/pipeline/internal/budget"
)

// Caller is who sent a request. The zero value is a person at a shell.
type Caller struct {
	// ID tells clients apart, for state that must not pass from one to another. It is empty for a
	// remote client that cannot be told from others, whose state must be kept under handles.
	ID string
	// Client is the name that an MCP client has given itself, which nothing checks. It may be empty.
	Client string
	// Remote is set for a model behind a protocol, whose user has not seen the steps' results yet.
	// It is false on the command line, where an op should limit nothing to save tokens.
	Remote bool
	// Roots returns the client's project folders. It is called at most once for a request. May be nil.
	Roots func(context.Context) []string
	// Progress hears of a long wait a few times a second, from any goroutine. May be nil.
	Progress func(op string, done, total time.Duration)
	// Connection, if set, ends when the answer can no longer reach the client, without that being a
	// cancellation. A list that only reads then stops. One that makes changes runs to its end.
	Connection context.Context
	// TakeRow is set by a caller that prints the last step's rows as a table. An op with many rows may
	// pass them to it one by one, in place of gathering them in its result; see [Call.StreamRow].
	TakeRow func(row []byte) error
}

// Call is what an op is handed each time that it runs: its context, and its way to the call that
// its step is a part of. Its methods are safe for concurrent use.
type Call struct {
	context.Context
	run     *run
	list    *listRun // nil outside a step, as when a resource is read
	step    *step    // likewise
	scope   ref.Scope
	account memory.Account
	notes   fault.NoteList

	attachments []Attachment // guarded by run.mu

	// What the engine's own ops say of their results.
	layout       *rows.Layout
	recalled     *budget.Page
	formForModel func(result string) string
}

// Caller returns who sent the request.
func (c *Call) Caller() Caller { return c.run.caller }

// Roots returns the client's project folders, if it has named any.
func (c *Call) Roots() []string {
	c.run.rootsOnce.Do(func() {
		if c.run.caller.Roots != nil {
			c.run.roots = c.run.caller.Roots(c.run.ctx)
		}
	})
	return c.run.roots
}

// Endpoint returns the endpoint that the call gives for all its steps, or "".
func (c *Call) Endpoint() string { return c.run.plan.endpoint }

// Reason returns why the caller makes its changes, or "" if it has not said.
func (c *Call) Reason() string { return c.run.plan.reason }

// Step returns the step's number, counted from 1, or 0 outside a step. In a group it is the group's.
func (c *Call) Step() int {
	if c.step == nil {
		return 0
	}
	return c.step.outermost().number
}

// Op returns the name of the step's op and what the step may change. Outside a step the name is empty.
func (c *Call) Op() (name string, effect Effect) {
	if c.step == nil {
		return "", Read
	}
	return c.step.def.name, c.step.effect
}

// Progress reports how much of a wait has passed.
func (c *Call) Progress(done, total time.Duration) {
	if c.run.caller.Progress != nil && c.step != nil {
		c.run.caller.Progress(c.step.def.name, done, total)
	}
}

// Sleep waits and reports its progress. It fails at once if the call would end first.
func (c *Call) Sleep(d time.Duration) error {
	if deadline, ok := c.Deadline(); ok && time.Until(deadline) < d {
		return tooLong(d, time.Until(deadline))
	}
	start := time.Now()
	end := time.After(d)
	tick := time.Tick(500 * time.Millisecond)
	for {
		select {
		case <-end:
			return nil
		case <-tick:
			c.Progress(time.Since(start), d)
		case <-c.Done():
			return c.Err()
		}
	}
}

func tooLong(wait, left time.Duration) *fault.Error {
	return fault.New(fault.CodeLimit, "waiting takes %s, over the limit of %s that the call has left", wait, left.Round(time.Second)).
		WithHint("wait less, or split the work over several calls")
}

// Hold counts bytes that the op gathers against the process's limit, until the op returns.
func (c *Call) Hold(bytes int) error { return c.account.Reserve(bytes) }

// MakesTable reports whether the step's rows will be printed as a table, where only their columns say what they are.
func (c *Call) MakesTable() bool {
	steps := c.run.plan.steps
	return c.run.caller.TakeRow != nil && len(steps) > 0 && c.step == steps[len(steps)-1]
}

// StreamRow passes a row straight to the caller if nothing else needs it, and reports whether it did.
// The op then leaves the row out of its result, so that any number of them take no memory.
func (c *Call) StreamRow(row []byte) (taken bool, err error) {
	if !c.MakesTable() || c.step.clauses != nil || c.step.each != nil {
		return false, nil
	}
	return true, c.run.caller.TakeRow(row)
}

// Attach adds a file to the step's result, such as a picture. The result must stand without it.
func (c *Call) Attach(mime string, data []byte) {
	c.run.mu.Lock()
	defer c.run.mu.Unlock()
	c.attachments = append(c.attachments, Attachment{MIME: mime, Data: data})
}

// DryRun reports whether the call is to change nothing; see [Op.Preview].
func (c *Call) DryRun() bool { return c.run.plan.dryRun }

// MayWrite fails if the call is cancelled, or too near its end to await a write's answer.
// It is checked before every write; an op that reads first checks again.
func (c *Call) MayWrite() error {
	if err := c.Err(); err != nil {
		return asError(err)
	}
	margin := c.run.registry.options.WriteMargin
	if deadline, ok := c.Deadline(); ok && time.Until(deadline) < margin {
		return fault.New(fault.CodeTimeout, "the call ends in less than %s, too soon to await a write's answer", margin).
			WithHint("send the write in a call of its own, and keep --timeout well under the call's time")
	}
	return nil
}

// OnResultDropped has report called after the last step if the op's result will reach nobody: the
// caller has gone, the step passed a limit, or its group failed. It is for an op whose reading consumes
// what it returns, such as a drain, so that it can tell its next caller of the loss.
func (c *Call) OnResultDropped(report func()) {
	c.run.mu.Lock()
	defer c.run.mu.Unlock()
	c.run.atEnd = append(c.run.atEnd, func() {
		if c.run.hasLostCaller() || c.list.hasDropped(c.step) {
			report()
		}
	})
}

func (l *listRun) hasDropped(s *step) bool {
	if l == nil {
		return false
	}
	if l.group != nil && !l.isOK() {
		return true
	}
	err := l.outcomeOf(s).Err
	return err != nil && err.Code == fault.CodeLimit || l.outer.hasDropped(l.group)
}

// Rows returns the elements of a JSON list, or the rows of an op's result.
func (c *Call) Rows(value string) (elements []string, ok bool) {
	var unknown *rows.Layout
	list, ok := unknown.List(gjson.Parse(value), c.run.registry.rowNames)
	return rawjson.Elements(list), ok
}

// Scoped returns the value that the steps of this call share under key, and makes it on first use.
// As with a context, key should be of a type of the op's own. create must not use c.
// If the value has a method Close, that is called when the call ends.
func Scoped[T any](c *Call, key any, create func() T) T {
	r := c.run
	r.mu.Lock()
	defer r.mu.Unlock()
	value, ok := r.scoped[key].(T)
	if !ok {
		if r.scoped == nil {
			r.scoped = map[any]any{}
		}
		value = create()
		r.scoped[key] = value
	}
	return value
}
