// Package joint tests a condition on the latest values of several records, as in running && lpm < 1,
// where running is a field of one record and lpm of another.
//
// A name in the condition is a path into a value, or a key, a dot and such a path: pump.state.running.
// Which record has which field shows only in the values, so the package learns that as they come.
//
// The condition is judged once for each of its subjects:
//
//   - If some records have all of its fields, each of those is a subject and is judged alone.
//   - Otherwise the records that share a field are the subjects, and each is judged together with the
//     records that have the other fields. With two rooms and one door, celsius > 8 && open is judged for each room.
//   - If no field is shared, there is one subject, which stands for all the records together.
package joint

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/expr"
	"aimpipe/internal/fault"
	"aimpipe/internal/rows"
)

// A Condition follows the records of one instance. It is not safe for concurrent use.
type Condition struct {
	// SkipsMisfits makes the verdict unknown for a value that the condition cannot be applied to,
	// such as a text where it needs a number. Otherwise that is an error. See [Condition.Misfit].
	SkipsMisfits bool

	condition expr.Condition
	names     []name
	records   []*Record
	byKey     map[string]*Record

	// stale is set when a record has shown a new field, so that the subjects must be chosen again.
	stale    bool
	subjects []*Record
	changed  []*Record      // the records that were set since the last evaluation
	judged   []*Record      // the result of the last evaluation, kept for its memory
	operands []gjson.Result // likewise
	misfit   error          // the first that was skipped
}

// A name is one mention of a field in the condition.
type name struct {
	path   rows.Path
	owners []*Record // the records in which it has been found
	// hasKey is set if the name starts with the key of its owner.
	hasKey bool
	// shared is set if every subject reads it from its one owner, and not from its own value.
	shared bool
}

// A Record is one of the records that a condition follows. If it is a subject, it has the latest verdict.
type Record struct {
	Key string
	Verdict
	// Together is set on the one subject that stands for several records.
	Together bool

	value    gjson.Result // it does not exist while the record's value is unknown
	example  gjson.Result // its first value, for hints
	fields   []field      // one for each name
	role     role
	isQueued bool // it is in changed
}

// A Verdict says whether the condition holds for a subject.
type Verdict struct {
	Holds bool
	// Known is false if the answer depends on a field that is null or missing, or on a record whose value is unknown.
	Known bool
	// Interrupted is set if the answer is unknown while some record that it reads has no value at all.
	Interrupted bool
}

// A field is what one record has under one name.
type field struct {
	value gjson.Result
	// afterKey is the rest of the name if that starts with the record's key, and nil otherwise.
	afterKey    rows.Path
	isOwned     bool
	hasHadValue bool // it has been something other than null
	// firstType is that of its first such value, and changesType is set once it has had another.
	firstType   gjson.Type
	changesType bool
}

// learnType takes note of the type of the field's present value.
func (f *field) learnType() {
	valueType := f.value.Type
	if valueType == gjson.Null {
		return
	}
	if valueType == gjson.False {
		valueType = gjson.True
	}
	if !f.hasHadValue {
		f.hasHadValue, f.firstType = true, valueType
	}
	f.changesType = f.changesType || valueType != f.firstType
}

type role int

const (
	bystander role = iota
	// A candidate lacks some of the fields. It becomes a subject if the condition holds nevertheless, as a > 1 || b > 1 can.
	candidate
	subject
)

// New returns a condition that knows no record yet.
func New(condition expr.Condition) *Condition {
	c := &Condition{condition: condition, byKey: map[string]*Record{}}
	for _, path := range condition.Fields() {
		c.names = append(c.names, name{path: path})
	}
	return c
}

func (c *Condition) record(key string) *Record {
	if r := c.byKey[key]; r != nil {
		return r
	}
	r := &Record{Key: key}
	for _, n := range c.names {
		r.fields = append(r.fields, field{afterKey: cutKey(n.path, key)})
	}
	c.byKey[key] = r
	c.records = append(c.records, r)
	c.stale = true
	return r
}

// cutKey returns what follows the key in a path, or nil if the path does not start with it.
func cutKey(path rows.Path, key string) rows.Path {
	var parts []string
	for i := range path {
		part, _ := path[i:].First()
		parts = append(parts, part)
		if strings.Join(parts, ".") == key {
			return path[i+1:]
		}
	}
	return nil
}

// Set gives a record its latest value. Further arguments are other places in which to look for a
// field, such as the row that wraps the value. With no value at all, the record's value is unknown from now on.
func (c *Condition) Set(key string, value ...gjson.Result) {
	r := c.record(key)
	r.value = gjson.Result{}
	if len(value) > 0 {
		r.value = value[0]
	}
	if !r.example.IsObject() && r.value.Exists() {
		r.example = r.value
	}
	for i := range c.names {
		c.find(&c.names[i], r, &r.fields[i], value)
	}
	if !r.isQueued {
		r.isQueued = true
		c.changed = append(c.changed, r)
	}
}

// find looks for a name in a record's new value, and makes the record one of its owners if it is there.
func (c *Condition) find(n *name, r *Record, f *field, places []gjson.Result) {
	// An optional path gives null for a field that is missing, so null does not show that it is there.
	found := func() bool { return f.value.Type != gjson.Null || f.value.Exists() && !n.path.Optional() }
	f.value = gjson.Result{}
	for i := 0; i < len(places) && !found(); i++ {
		f.value, _ = n.path.InRow(places[i]) // Only a query can fail, and these paths have none.
	}
	if !found() && f.afterKey != nil {
		f.value, _ = f.afterKey.InRow(r.value)
		n.hasKey = n.hasKey || found()
	}
	f.learnType()
	if found() && !f.isOwned {
		f.isOwned = true
		n.owners = append(n.owners, r)
		c.stale = true
	}
}

// Evaluate judges the subjects that the calls of Set since the last evaluation can have changed, and
// returns them. Set all the values of one instant first, or a state that never existed is judged.
// The list is valid until the next evaluation.
func (c *Condition) Evaluate(ctx context.Context) ([]*Record, error) {
	affected := c.changed
	if c.stale || slices.ContainsFunc(c.names, func(n name) bool { return n.shared && n.owners[0].isQueued }) {
		affected = c.records
	}
	for _, r := range c.changed {
		r.isQueued = false
	}
	c.changed, c.judged = c.changed[:0], c.judged[:0]
	if c.stale {
		if err := c.chooseSubjects(); err != nil {
			return nil, err
		}
	}
	for _, r := range affected {
		if r.role == bystander {
			continue
		}
		if err := c.judge(ctx, r); err != nil {
			return nil, err
		}
		if r.role == candidate && r.Holds {
			r.role = subject
			c.subjects = append(c.subjects, r)
		}
		if r.role == subject {
			c.judged = append(c.judged, r)
		}
	}
	return c.judged, nil
}

func (c *Condition) judge(ctx context.Context, r *Record) error {
	c.operands = c.operands[:0]
	interrupted := !r.value.Exists()
	for i, n := range c.names {
		from := n.ownerFor(r)
		if !from.value.Exists() && n.path.Optional() {
			// The default after ?? stands for a field that a value lacks, and not for a value that nobody knows.
			r.Verdict = Verdict{Interrupted: true}
			return nil
		}
		interrupted = interrupted || !from.value.Exists()
		c.operands = append(c.operands, from.fields[i].value)
	}
	holds, known, err := c.condition.TestFields(ctx, r.value, c.operands)
	if c.SkipsMisfits && fault.Is(err, fault.CodeInvalid) {
		c.misfit = cmp.Or(c.misfit, err)
		r.Verdict = Verdict{}
		return nil
	}
	known = known && (r.value.Exists() || r.Together)
	r.Verdict = Verdict{Holds: holds && known, Known: known, Interrupted: interrupted && !known}
	return err
}

// ownerFor returns the record from which a subject reads the name.
func (n name) ownerFor(subject *Record) *Record {
	if n.shared {
		return n.owners[0]
	}
	return subject
}

// Subjects returns the records for which the condition is judged, as of the last evaluation.
func (c *Condition) Subjects() []*Record { return c.subjects }

// For returns the verdict that applies to a record: its own if it is a subject, or else that of the only subject.
func (c *Condition) For(key string) (Verdict, error) {
	if r := c.byKey[key]; r != nil && r.role == subject {
		return r.Verdict, nil
	}
	switch len(c.subjects) {
	case 0:
		return Verdict{}, nil
	case 1:
		return c.subjects[0].Verdict, nil
	}
	several := slices.IndexFunc(c.names, func(n name) bool { return len(n.owners) > 1 })
	if several < 0 { // The condition names no field, so all subjects agree.
		return c.subjects[0].Verdict, nil
	}
	return Verdict{}, c.errAmbiguous(c.names[several], "so it does not say when "+fault.Preview(key)+" counts")
}

// AlwaysNull returns the fields that a subject reads and that have never been anything but null.
func (c *Condition) AlwaysNull(subject *Record) (fields []string) {
	for i, n := range c.names {
		if !n.ownerFor(subject).fields[i].hasHadValue {
			fields = append(fields, n.path.Field())
		}
	}
	return fields
}

// Misfit returns why the first value was skipped, or nil if none was. If a field has changed its type,
// as when a sensor says "error" in place of a number, the values are to blame. Otherwise the condition is.
func (c *Condition) Misfit() (valuesAreToBlame bool, why error) {
	for _, r := range c.records {
		if slices.ContainsFunc(r.fields, func(f field) bool { return f.changesType }) {
			return true, c.misfit
		}
	}
	return false, c.misfit
}

// Misspelt fails if there were values, and the condition has no subject because none of them had one of its fields.
func (c *Condition) Misspelt() error {
	if len(c.subjects) > 0 {
		return nil
	}
	return c.UnseenField()
}

// UnseenField fails if there were values and none of them had one of the fields, even if the others have settled every verdict.
func (c *Condition) UnseenField() error {
	var examples []gjson.Result
	for _, r := range c.records {
		if r.example.Exists() {
			examples = append(examples, r.example)
		}
	}
	for _, n := range c.names {
		if err := n.path.InSomeRow(slices.Values(examples)); err != nil && n.owners == nil {
			return fault.Within(err, "in "+fault.Quote(c.condition.String()))
		}
	}
	return nil
}
