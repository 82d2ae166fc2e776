package expect

import (
	"slices"
	"strings"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/expr"
	"aimpipe/internal/fault"
	"aimpipe/internal/rows"
)

// Rule is one expectation. What it does not ask for is zero.
type Rule struct {
	// ID stands for what the rule demands. It stays the same when the rule moves, or its severity or message changes.
	ID string
	// Place is its file and line.
	Place string
	// Records holds keys and patterns.
	Records []string
	Tag     string

	IsCritical bool
	Message    string

	Quiet, Optional, Fixed bool
	Every                  time.Duration
	Holds, Clears          expr.Condition
	HoldsText              string
	For                    time.Duration
	Varies                 []rows.Path
	FrozenAfter            time.Duration
}

// NameCovers reports whether an entry of [Rule.Records] stands for the record with that key.
func NameCovers(name, key string) bool {
	return name == key || aimx.IsPattern(name) && aimx.Matches(name, key)
}

// Covers reports whether the rule is about the record with that key.
func (r *Rule) Covers(key string) bool {
	return slices.ContainsFunc(r.Records, func(name string) bool { return NameCovers(name, key) })
}

// IsJoint reports whether the rule's holds may use the fields of several records.
func (r *Rule) IsJoint() bool { return len(r.Records) > 1 && !r.Holds.IsZero() }

// Rules are the expectations of a file, in its order.
type Rules []*Rule

func (rules Rules) filter(keep func(*Rule) bool) (kept Rules) {
	for _, rule := range rules {
		if keep(rule) {
			kept = append(kept, rule)
		}
	}
	return kept
}

// For returns the rules for one instance. name is its name in the fleet, or else its endpoint.
func (rules Rules) For(name string, tags []string) Rules {
	return rules.filter(func(rule *Rule) bool {
		return rule.Tag == "" || rule.Tag == "*" || rule.Tag == name || slices.Contains(tags, rule.Tag)
	})
}

// CheckTags fails if a rule is for a tag that is none of the fleet's names and tags, since it would never be applied.
func (rules Rules) CheckTags(known []string) error {
	for _, rule := range rules {
		isEndpoint := strings.Contains(rule.Tag, "://")
		if rule.Tag == "" || rule.Tag == "*" || isEndpoint || slices.Contains(known, rule.Tag) {
			continue
		}
		err := fault.Invalid("%s: no member of the fleet has the tag or name %s", rule.Place, fault.Quote(rule.Tag))
		if len(known) == 0 {
			return err.WithHint("give the fleet with --fleet FILE")
		}
		return err.WithHint("%s", fault.Suggest(rule.Tag, known, "names and tags"))
	}
	return nil
}

// Covering returns the rules that are about the record with that key.
func (rules Rules) Covering(key string) Rules {
	return rules.filter(func(rule *Rule) bool { return rule.Covers(key) })
}

// NeedValues reports whether counting the values is not enough for one of the rules.
func (rules Rules) NeedValues() bool {
	return slices.ContainsFunc(rules, func(rule *Rule) bool { return !rule.Holds.IsZero() || rule.Varies != nil })
}
