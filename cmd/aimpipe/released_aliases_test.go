package main

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"aimpipe/aimx"
	"aimpipe/design"
	"aimpipe/ops"
	"aimpipe/pipeline"
)

// apidiff does not look into a type that is declared in an internal package and exported by an alias.
var aliases = map[string]any{
	"aimx.Error": aimx.Error{}, "ops.Target": ops.Target{}, "pipeline.Error": pipeline.Error{},
	"design.Break": design.Break{}, "design.Change": design.Change{}, "design.Comparison": design.Comparison{},
	"design.Error": design.Error{}, "design.Finding": design.Finding{}, "design.Import": design.Import{},
	"design.LiveLinks": design.LiveLinks{}, "design.LiveRecord": design.LiveRecord{}, "design.State": design.State{},
}

// members lists the exported methods and fields that can be reached from a type.
func members(path string, t reflect.Type) []string {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	if !strings.HasPrefix(t.PkgPath(), "aimpipe/") {
		return nil
	}
	var lines []string
	for method, bound := range reflect.New(t).Methods() {
		lines = append(lines, fmt.Sprintf("%s.%s %s", path, method.Name, bound.Type()))
	}
	if t.Kind() != reflect.Struct {
		return lines
	}
	for _, field := range reflect.VisibleFields(t) {
		if field.IsExported() {
			// An error's code is known by its alias, whichever package declares it.
			lines = append(lines, path+"."+field.Name+" "+strings.Replace(field.Type.String(), "aimx.Code", "fault.Code", 1))
			lines = append(lines, members(path+"."+field.Name, field.Type)...)
		}
	}
	return lines
}

func TestReleasedAliasesKeepTheirMembers(t *testing.T) {
	var present []string
	for name, value := range aliases {
		present = append(present, members(name, reflect.TypeOf(value))...)
	}
	for line := range strings.Lines(readFile(t, "testdata/released/aliases.txt")) {
		if !slices.Contains(present, strings.TrimSpace(line)) {
			t.Errorf("gone or changed: %s", line)
		}
	}
}
