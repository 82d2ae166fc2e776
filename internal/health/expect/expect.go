// Package expect reads and drafts expect.toml, which says what good data is.
package expect

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/expr"
	"aimpipe/internal/fault"
	"aimpipe/internal/rows"
	"aimpipe/internal/schema"
	"aimpipe/internal/timespec"
)

// Path is where a workspace keeps the file.
const Path = ".aimdb/expect.toml"

const (
	// FrozenValues is how many values in a row a field must keep to be frozen.
	FrozenValues = 10
	frozenAfter  = 2 * time.Second
	// shortestSpan is the least that a look can resolve.
	shortestSpan = 100 * time.Millisecond
)

type file struct {
	Expect []entry `toml:"expect" doc:"Start each expectation with [[expect]], or draft the file with aimpipe check --learn SECONDS."`
}

type entry struct {
	Record      string   `toml:"record" doc:"A key, or a pattern in which * is one dotted segment and # any number."`
	Every       string   `toml:"every,omitempty" doc:"The longest silence, such as 10s or 1h30m."`
	Holds       string   `toml:"holds,omitempty" doc:"A condition on each value's fields, written as for where."`
	Varies      []string `toml:"varies,omitempty" doc:"The fields that must not freeze."`
	FrozenAfter string   `toml:"frozen_after,omitempty" doc:"How long a field of varies may stay the same; by default 2s. It may always do so for 9 values."`
	Quiet       bool     `toml:"quiet,omitempty" doc:"Silence is normal here, whatever another entry says."`
	Optional    bool     `toml:"optional,omitempty" doc:"The record need not exist."`
	Severity    string   `toml:"severity,omitempty" enum:"warning,critical" doc:"By default critical."`
}

// Schema returns the file's JSON Schema.
func Schema() string { return schema.FileSchema[file]("aimpipe expectations") }

// Rule is one expectation. What it does not ask for is zero.
type Rule struct {
	// Place is its file and line.
	Place, Record, Severity string
	Quiet, Optional         bool
	Every                   time.Duration
	Holds                   expr.Condition
	HoldsText               string
	Varies                  []rows.Path
	FrozenAfter             time.Duration
}

// Covers reports whether the rule is about the record with that key.
func (r *Rule) Covers(key string) bool {
	return r.Record == key || aimx.IsPattern(r.Record) && aimx.Matches(r.Record, key)
}

// ReadsValues reports whether counting the values is not enough.
func (r *Rule) ReadsValues() bool { return !r.Holds.IsZero() || r.Varies != nil }

func read(path string) ([]*Rule, error) {
	var f file
	doc, err := schema.ReadFile(path, &f)
	if err != nil {
		return nil, err
	}
	if len(f.Expect) == 0 {
		return nil, doc.At(fault.Invalid("the file has no expectation").WithHint("start each with [[expect]]"), "expect")
	}
	rules := make([]*Rule, len(f.Expect))
	for i, e := range f.Expect {
		rule, key, err := e.compile(func(key string) bool { return doc.Has("expect", i, key) })
		if err != nil {
			return nil, doc.At(err, "expect", i, key)
		}
		rule.Place = fmt.Sprintf("%s line %d", filepath.Base(path), doc.Line("expect", i, "record"))
		rules[i] = rule
	}
	return rules, nil
}

// compile returns with an error the key at fault.
func (e entry) compile(given func(key string) bool) (r *Rule, key string, err error) {
	r = &Rule{Record: e.Record, Severity: cmp.Or(e.Severity, "critical"), Quiet: e.Quiet, Optional: e.Optional,
		HoldsText: strings.Join(strings.Fields(e.Holds), " "), FrozenAfter: frozenAfter}
	switch {
	case e.Record == "":
		return nil, "record", fault.Invalid("record is empty").WithHint(`write a key, or "#" for every record`)
	case e.Quiet && given("every"):
		return nil, "quiet", fault.Invalid("quiet allows any silence, and every limits it").WithHint("keep one of the two")
	case given("varies") && len(e.Varies) == 0:
		return nil, "varies", fault.Invalid("varies names no field").WithHint(`write ["level"], or ["value"] for a value that is no object`)
	case given("frozen_after") && !given("varies"):
		return nil, "frozen_after", fault.Invalid("frozen_after needs varies").WithHint("name the fields that must not freeze")
	}
	for _, span := range []struct {
		key, text string
		into      *time.Duration
	}{{"every", e.Every, &r.Every}, {"frozen_after", e.FrozenAfter, &r.FrozenAfter}} {
		if !given(span.key) {
			continue
		}
		length, ok := timespec.Span(span.text)
		if !ok || length < shortestSpan {
			return nil, span.key, fault.Invalid("%s cannot be %s", span.key, fault.Quote(span.text)).
				WithHint(`write a number and its unit, from 100ms up, as in "10s", "5m" or "1h30m"`)
		}
		*span.into = length
	}
	if given("holds") {
		r.Holds, err = expr.ParseCondition(e.Holds)
		if err != nil {
			return nil, "holds", err
		}
	}
	for i, name := range e.Varies {
		path, failure := rows.ParseField(name)
		switch {
		case failure != nil:
			return nil, "varies", failure
		case slices.Contains(e.Varies[:i], name):
			return nil, "varies", fault.Invalid("varies has %s twice", fault.Quote(name)).WithHint("name each field once")
		}
		r.Varies = append(r.Varies, path)
	}
	return r, "", nil
}

// Source gives the rules of a file as it is at present. It is safe for concurrent use.
type Source struct {
	named string

	mu    sync.Mutex
	info  fs.FileInfo
	rules []*Rule
}

// Open reads the file at path. With no path the rules are those of a workspace, if it has any.
func Open(path string) (*Source, error) {
	s := &Source{named: path}
	_, err := s.Rules("")
	return s, err
}

// Rules returns the expectations for a call in a workspace, which may be "". The caller must not change them.
func (s *Source) Rules(workspace string) ([]*Rule, error) {
	if s.named == "" && workspace == "" {
		return nil, nil
	}
	path := cmp.Or(s.named, filepath.Join(workspace, Path))
	if _, err := os.Lstat(path); s.named == "" && errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	info, err := os.Stat(path)
	if err == nil && s.info != nil && unchanged(s.info, info) {
		return s.rules, nil
	}
	rules, err := read(path)
	if err == nil {
		s.info, s.rules = info, rules
	}
	return rules, err
}

// unchanged is true of a pipe, which can be read only once.
func unchanged(was, is fs.FileInfo) bool {
	return os.SameFile(was, is) && (!is.Mode().IsRegular() || was.Size() == is.Size() && was.ModTime().Equal(is.ModTime()))
}
