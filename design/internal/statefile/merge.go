package statefile

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"aimpipe/design/internal/gitconflict"
	"aimpipe/design/internal/model"
	"aimpipe/internal/fault"
	"aimpipe/internal/schema"
	"aimpipe/internal/tomldoc"
)

const byHand = "choose one side of that conflict by hand, leave the others as they are, and merge again"

// Merge joins the two sides of a file in which git has left conflicts. It also returns our side.
//
// Two branches that each confirm something always conflict, since both append decisions and set last_modified.
// Git cuts such conflicts in the middle of tables, so keeping both sides of each would mix their keys. Instead,
// each side is read as a whole design, and ours gains the tables and the items of lists that only theirs has.
func Merge(name, text string) (ours, merged *File, err error) {
	ourText, theirText, theirLines := gitconflict.Sides(text)
	if ourText == text {
		return nil, nil, fault.Invalid("%s has no conflicts of a merge", name).WithHint("leave out merge")
	}
	ours, err = Parse(name+" (our side)", ourText)
	if err != nil {
		return nil, nil, err
	}
	theirs, err := Parse(name+" (their side)", theirText)
	if err != nil {
		return nil, nil, err
	}
	state := schema.Clone(ours.State)
	theirState := schema.Clone(theirs.State)
	theirState.Meta = state.Meta // it holds only times, and confirming sets the one that matters
	if err := join(reflect.ValueOf(state).Elem(), reflect.ValueOf(theirState).Elem(), ""); err != nil {
		return nil, nil, err
	}
	wanted := valueOf(reflect.ValueOf(state))
	keepTheirText(wanted, theirs)
	merged, _, err = ours.patch(wanted)
	if err != nil {
		return nil, nil, err
	}
	for _, line := range theirLines {
		line = strings.TrimSpace(line)
		if _, comment, has := strings.Cut(line, "#"); has && !strings.Contains(merged.Text, "#"+comment) {
			return nil, nil, fault.New(fault.CodeConflict, "merging %s would lose the comment %s", name, fault.Quote("#"+comment)).WithHint(byHand)
		}
		if key := assignment.FindStringSubmatch(line); key != nil && !strings.Contains(merged.Text, line) && !hasKey(wanted, key[1]) {
			return nil, nil, fault.New(fault.CodeConflict, "merging %s would lose the line %s", name, fault.Quote(line)).WithHint(byHand)
		}
	}
	return ours, merged, nil
}

var assignment = regexp.MustCompile(`^([\w-]+)\s*=`)

// hasKey reports whether any table of a design has a key of that name. Any other key is the user's own, and is not joined.
func hasKey(design *tomldoc.Value, name string) bool {
	if design == nil {
		return false
	}
	inKey := func(key tomldoc.Key) bool { return key.Name == name || hasKey(key.Value, name) }
	inItem := func(item *tomldoc.Value) bool { return hasKey(item, name) }
	return slices.ContainsFunc(design.Keys, inKey) || slices.ContainsFunc(design.Items, inItem)
}

// join adds to one of our values what theirs has besides. at says where in the design they are.
func join(ours, theirs reflect.Value, at string) error {
	switch {
	case valueOf(ours).Equal(valueOf(theirs)):
		return nil
	case ours.Kind() == reflect.Struct:
		for _, key := range schema.FieldsOf(ours.Type()) {
			if err := join(key.In(ours), key.In(theirs), strings.TrimSpace(at+" "+key.Name)); err != nil {
				return err
			}
		}
		return nil
	case ours.Kind() == reflect.Slice && canJoinItems(ours.Type().Elem()):
		return joinLists(ours, theirs, at)
	}
	return fault.New(fault.CodeConflict, "both sides of the merge have changed %s", at).WithHint(byHand)
}

// canJoinItems reports whether two different items of a list are sure to be two things. Two connectors
// may instead be one that each side has changed in its own way.
func canJoinItems(item reflect.Type) bool {
	return item.Kind() == reflect.String || item == reflect.TypeFor[model.Decision]() || nameOf(reflect.Zero(item)).IsValid()
}

func nameOf(item reflect.Value) reflect.Value {
	if item.Kind() != reflect.Struct {
		return reflect.Value{}
	}
	return item.FieldByName("Name")
}

func joinLists(ours, theirs reflect.Value, at string) error {
	// identify is an item's name, or all of it if it has none.
	identify := func(item reflect.Value) string {
		if name := nameOf(item); name.IsValid() {
			return name.String()
		}
		return valueOf(item).String()
	}
	positions := map[string]int{}
	for i := range ours.Len() {
		positions[identify(ours.Index(i))] = i
	}
	for i := range theirs.Len() {
		item := theirs.Index(i)
		if position, shared := positions[identify(item)]; shared {
			if err := join(ours.Index(position), item, at+" "+fault.Quote(identify(item))); err != nil {
				return err
			}
			continue
		}
		if item.Kind() == reflect.Struct {
			item.FieldByName("Origin").SetInt(-int64(i + 1)) // negative, to mark a position in their file
		}
		ours.Set(reflect.Append(ours, item))
	}
	return nil
}

// keepTheirText has each table that comes from their side written as it is there, with its comments and unknown keys.
func keepTheirText(design *tomldoc.Value, theirs *File) {
	for _, list := range design.Keys {
		if list.Value == nil {
			continue
		}
		for _, table := range list.Value.Items {
			if table.Origin < 0 {
				table.Source = theirs.document.Source(list.Name, -table.Origin-1)
			}
		}
	}
}
