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
	FrozenValues       = 10
	defaultFrozenAfter = 2 * time.Second
	// shortestLength is the least that an observation can resolve.
	shortestLength = 100 * time.Millisecond
)

type file struct {
	Expect []entry `toml:"expect" doc:"Start each expectation with [[expect]], or draft the file with aimpipe check --learn SECONDS."`
}

type entry struct {
	Record      []string `toml:"record" single:"true" doc:"A key, or a pattern in which * is one dotted segment and # any number. With a list of them, holds may use the fields of all."`
	Every       string   `toml:"every,omitempty" doc:"The longest silence, such as 10s or 1h30m."`
	Holds       string   `toml:"holds,omitempty" doc:"A condition on each value's fields, written as for where."`
	Varies      []string `toml:"varies,omitempty" doc:"The fields that must not freeze."`
	FrozenAfter string   `toml:"frozen_after,omitempty" doc:"How long a field of varies may stay the same; by default 2s. It may always do so for 9 values."`
	Quiet       bool     `toml:"quiet,omitempty" doc:"Silence is normal here, whatever another entry says."`
	Optional    bool     `toml:"optional,omitempty" doc:"The record need not exist."`
	For         string   `toml:"for,omitempty" doc:"How long holds must be broken before that is a fault."`
	Clears      string   `toml:"clears,omitempty" doc:"A condition that must be true too before a fault of holds ends."`
	Fixed       bool     `toml:"fixed,omitempty" doc:"The value should not change, so each change is told."`
	Tag         string   `toml:"tag,omitempty" doc:"Only for the fleet's members that have this tag or name."`
	Message     string   `toml:"message,omitempty" doc:"What to tell the operator, before the evidence."`
	Severity    string   `toml:"severity,omitempty" enum:"warning,critical" doc:"By default critical."`
}

// Schema returns the file's JSON Schema.
func Schema() string { return schema.FileSchema[file]("aimpipe expectations") }

func read(path string) (Rules, error) {
	var f file
	doc, err := schema.ReadFile(path, &f)
	if err != nil {
		return nil, err
	}
	if len(f.Expect) == 0 {
		return nil, doc.At(fault.Invalid("the file has no expectation").WithHint("start each with [[expect]]"), "expect")
	}
	rules := make(Rules, len(f.Expect))
	for i, e := range f.Expect {
		rule, key, err := e.compile(func(key string) bool { return doc.Has("expect", i, key) })
		if err != nil {
			return nil, doc.At(err, "expect", i, key)
		}
		rule.Place = fmt.Sprintf("%s line %d", filepath.Base(path), doc.Line("expect", i, "record"))
		for slices.ContainsFunc(rules[:i], func(other *Rule) bool { return other.ID == rule.ID }) {
			rule.ID += " again" // two entries may differ only in their severity or tag
		}
		rules[i] = rule
	}
	return rules, nil
}

// compile checks an entry. With an error it returns the key at fault.
func (e entry) compile(given func(key string) bool) (rule *Rule, key string, err error) {
	key, err = e.checkKeys(given)
	if err != nil {
		return nil, key, err
	}
	rule = &Rule{
		Records:     e.Record,
		Tag:         e.Tag,
		IsCritical:  e.Severity != "warning",
		Quiet:       e.Quiet,
		Optional:    e.Optional,
		Fixed:       e.Fixed,
		Message:     oneLine(e.Message),
		HoldsText:   oneLine(e.Holds),
		FrozenAfter: defaultFrozenAfter,
	}
	lengths := []struct {
		key, text string
		into      *time.Duration
	}{{"every", e.Every, &rule.Every}, {"for", e.For, &rule.For}, {"frozen_after", e.FrozenAfter, &rule.FrozenAfter}}
	for _, length := range lengths {
		if !given(length.key) {
			continue
		}
		parsed, ok := timespec.Length(length.text)
		if !ok || parsed < shortestLength {
			return nil, length.key, fault.Invalid("%s cannot be %s", length.key, fault.Quote(length.text)).
				WithHint(`write a number and its unit, from 100ms up, as in "10s", "5m" or "1h30m"`)
		}
		*length.into = parsed
	}
	if given("holds") {
		rule.Holds, err = expr.ParseCondition(e.Holds)
		if err != nil {
			return nil, "holds", err
		}
	}
	if given("clears") {
		rule.Clears, err = expr.ParseCondition(e.Clears)
		if err != nil {
			return nil, "clears", err
		}
	}
	rule.Varies, err = parseFields(e.Varies)
	if err != nil {
		return nil, "varies", err
	}
	rule.ID = fmt.Sprintf("%q", []any{rule.Records, rule.Every, rule.HoldsText, rule.For, oneLine(e.Clears), e.Varies, rule.FrozenAfter})
	return rule, "", nil
}

// checkKeys refuses keys that are empty, or that make no sense together. It returns the key at fault.
func (e entry) checkKeys(given func(key string) bool) (key string, err error) {
	switch {
	case len(e.Record) == 0 || slices.Contains(e.Record, ""):
		return "record", fault.Invalid("record is empty").WithHint(`write a key, or "#" for every record`)
	case given("tag") && e.Tag == "":
		return "tag", fault.Invalid("tag is empty").WithHint("write a member's name or tag, or leave it out")
	case e.Quiet && given("every"):
		return "quiet", fault.Invalid("quiet allows any silence, and every limits it").WithHint("keep one of the two")
	case given("varies") && len(e.Varies) == 0:
		return "varies", fault.Invalid("varies names no field").WithHint(`write ["level"], or ["value"] for a value that is no object`)
	case given("frozen_after") && !given("varies"):
		return "frozen_after", fault.Invalid("frozen_after needs varies").WithHint("name the fields that must not freeze")
	case given("for") && !given("holds"):
		return "for", fault.Invalid("for needs holds").WithHint("write the condition; every limits a silence")
	case given("clears") && !given("holds"):
		return "clears", fault.Invalid("clears needs holds").WithHint("write the condition whose fault it ends")
	case e.Fixed && given("varies"):
		return "fixed", fault.Invalid("fixed forbids a change, and varies demands one").WithHint("keep one of the two")
	}
	return "", nil
}

func parseFields(names []string) (paths []rows.Path, err error) {
	for i, name := range names {
		path, failure := rows.ParseField(name)
		if failure != nil {
			return nil, failure
		}
		if slices.Contains(names[:i], name) {
			return nil, fault.Invalid("varies has %s twice", fault.Quote(name)).WithHint("name each field once")
		}
		paths = append(paths, path)
	}
	return paths, nil
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// Source gives the rules of a file as it is at present. It is safe for concurrent use.
type Source struct {
	named string

	mu    sync.Mutex
	info  fs.FileInfo
	rules Rules
}

// Open reads the file at path. With no path the rules are those of a workspace, if it has any.
func Open(path string) (*Source, error) {
	s := &Source{named: path}
	_, err := s.Rules("")
	return s, err
}

// Rules returns the expectations for a call in a workspace, which may be "". The caller must not change them.
func (s *Source) Rules(workspace string) (Rules, error) {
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
