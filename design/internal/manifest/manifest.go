// Package manifest brings a Cargo.toml up to date and leaves the user's part of it as it was written.
package manifest

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"aimpipe/internal/tomldoc"
)

// table is decoded TOML. A user's manifest has no fixed shape.
type table = map[string]any

// maintained are the keys that the generated code depends on, by table. * is every key.
var maintained = map[string][]string{
	"package":      {"name", "edition"},
	"workspace":    {"members"},
	"lib":          {"name"},
	"features":     {"*"},
	"dependencies": {"*"},
}

// Retired reports whether an item of a list, which the wanted manifest lacks, was ours and must go.
// The list is named by its path, such as workspace.members. The items of dependencies are their names.
type Retired func(list, item string) bool

// Merge returns old with what wanted has and it lacks: dependencies, their features and workspace
// members. A dependency that is there keeps its version and its source. changed names what differs.
func Merge(old, wanted string, retired Retired) (merged string, changed []string, err error) {
	merged, changed, err = merge(old, wanted, retired)
	if err != nil || changed == nil {
		return old, nil, err
	}
	if _, again, err := merge(merged, wanted, retired); err != nil || again != nil {
		return old, changed, errors.New("it cannot be edited as it is spelt")
	}
	return merged, changed, nil
}

// Members lists the members that the root of a workspace names.
func Members(text string) []string {
	_, tables, _ := tomldoc.Decode(text) // what does not parse has none
	return texts(child(tables, "workspace")["members"])
}

// HasWorkspace reports whether a manifest is the root of a workspace.
func HasWorkspace(text string) bool {
	_, tables, err := tomldoc.Decode(text)
	return err == nil && tables["workspace"] != nil
}

type merger struct {
	retired Retired
	changed []string
	err     error
}

func merge(old, wanted string, retired Retired) (string, []string, error) {
	document, has, oldErr := tomldoc.Decode(old)
	_, needs, wantedErr := tomldoc.Decode(wanted)
	if err := errors.Join(oldErr, wantedErr); err != nil {
		return "", nil, err
	}
	followTargets(has, needs)
	m := &merger{retired: retired}
	before, after := m.table("", has, needs, slices.Sorted(maps.Keys(needs)))
	if m.err != nil {
		return "", nil, m.err
	}
	text, _, err := document.Patch("Cargo.toml", before, after)
	return text, m.changed, err
}

// followTargets asks for a dependency where the user has moved it, under [target.….dependencies].
// A second entry could name another source, which cargo refuses.
func followTargets(has, needs table) {
	wanted, targets := child(needs, "dependencies"), table{}
	all := maps.Clone(wanted)
	for target := range child(has, "target") {
		moved := table{}
		for name := range child(has, "target", target, "dependencies") {
			if all[name] != nil && child(has, "dependencies")[name] == nil {
				moved[name] = all[name]
				delete(wanted, name)
			}
		}
		if len(moved) > 0 {
			targets[target] = table{"dependencies": moved}
			needs["target"] = targets
		}
	}
}

// child is the table at a path, or nil.
func child(t table, keys ...string) table {
	for _, key := range keys {
		t, _ = t[key].(table)
	}
	return t
}

// table returns those keys of a table as they are, and as they should be.
func (m *merger) table(at string, has, needs table, keys []string) (before, after *tomldoc.Value) {
	before, after = &tomldoc.Value{Kind: tomldoc.Table}, &tomldoc.Value{Kind: tomldoc.Table}
	for _, key := range keys {
		if needs[key] == nil {
			continue
		}
		was, is := m.value(strings.TrimPrefix(at+"."+key, "."), has[key], needs[key])
		before.Keys = append(before.Keys, tomldoc.Key{Name: key, Value: was})
		after.Keys = append(after.Keys, tomldoc.Key{Name: key, Value: is})
	}
	return before, after
}

// value returns two nils for a value that stays.
func (m *merger) value(at string, has, needs any) (before, after *tomldoc.Value) {
	hasTable, _ := has.(table)
	needsTable, _ := needs.(table)
	hasText, isText := has.(string)
	keys, top := maintained[at]
	if slices.Contains(keys, "*") || has == nil {
		keys = slices.Sorted(maps.Keys(needsTable))
	}
	switch {
	case top && has == nil:
		_, after = m.table(at, nil, needsTable, keys)
		return nil, after
	case at == "dependencies" && hasTable != nil:
		before, after = m.table(at, hasTable, needsTable, keys)
		m.dropRetired(before, after, hasTable, needsTable)
		return before, after
	case at == "features.default" && has != nil: // the user may choose other defaults
		return nil, nil
	case top && hasTable != nil:
		return m.table(at, hasTable, needsTable, keys)
	case has == nil && len(texts(needs)) == 0 && strings.HasSuffix(at, ".features"):
		return nil, nil
	case has == nil:
		m.changed = append(m.changed, at)
		return nil, scalar(needs)
	case hasTable != nil && needsTable != nil: // a dependency, or a table on the way to one
		return m.table(at, hasTable, needsTable, slices.DeleteFunc(slices.Sorted(maps.Keys(needsTable)), func(key string) bool {
			return key != "features" && child(needsTable, key) == nil
		}))
	case isText && len(texts(needsTable["features"])) > 0:
		m.changed = append(m.changed, at+".features")
		return scalar(has), scalar(table{"version": hasText, "features": needsTable["features"]})
	case isText && strings.HasPrefix(at, "package.") && has != needs:
		m.changed = append(m.changed, at)
		return scalar(has), scalar(needs)
	}
	_, hasList := has.([]any)
	_, needsList := needs.([]any)
	if top || needsList && !hasList {
		m.err = fmt.Errorf("its %s is not what cargo expects", at)
		return nil, nil
	}
	return m.list(at, texts(has), texts(needs))
}

// dropRetired adds to the edit of the dependencies the removal of those that were ours and must go.
func (m *merger) dropRetired(before, after *tomldoc.Value, has, needs table) {
	for _, name := range slices.Sorted(maps.Keys(has)) {
		if needs[name] == nil && m.retired("dependencies", name) {
			m.changed = append(m.changed, "dependencies."+name)
			before.Keys = append(before.Keys, tomldoc.Key{Name: name, Value: scalar(has[name])})
			after.Keys = append(after.Keys, tomldoc.Key{Name: name})
		}
	}
}

func (m *merger) list(at string, has, needs []string) (before, after *tomldoc.Value) {
	merged := slices.DeleteFunc(slices.Clone(has), func(item string) bool { return !slices.Contains(needs, item) && m.retired(at, item) })
	for _, item := range needs {
		covers := func(pattern string) bool { // members may be globs
			matches, _ := path.Match(path.Clean(pattern), item)
			return matches
		}
		if !slices.ContainsFunc(merged, covers) {
			merged = append(merged, item)
		}
	}
	if slices.Equal(merged, has) {
		return nil, nil
	}
	m.changed = append(m.changed, at)
	return listOf(has), listOf(merged)
}

func texts(value any) []string {
	items, _ := value.([]any)
	list := make([]string, len(items))
	for i, item := range items {
		list[i] = fmt.Sprint(item)
	}
	return list
}

func listOf(items []string) *tomldoc.Value {
	list := &tomldoc.Value{Kind: tomldoc.List}
	for _, item := range items {
		list.Items = append(list.Items, scalar(item))
	}
	return list
}

// scalar is a value that is written whole, on one line.
func scalar(value any) *tomldoc.Value { return &tomldoc.Value{Literal: inline(value)} }

func inline(value any) string {
	var parts []string
	switch value := value.(type) {
	case string:
		return tomldoc.Quote(value)
	case []any:
		for _, item := range value {
			parts = append(parts, inline(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case table:
		for _, key := range []string{"path", "version", "default-features", "features", "optional"} {
			if value[key] != nil {
				parts = append(parts, key+" = "+inline(value[key]))
			}
		}
		return "{ " + strings.Join(parts, ", ") + " }"
	}
	return fmt.Sprint(value)
}
