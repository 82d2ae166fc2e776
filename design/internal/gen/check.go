package gen

import (
	"fmt"
	"slices"
	"strings"

	"aimpipe/design/internal/model"
)

// Check finds what would not compile for reasons that only the generator knows.
// Identifiers, duplicates, URLs, writers and cycles are left to the design's validation.
func Check(s *model.State) []Finding {
	return append(checkProject(s.Project), checkNames(s)...)
}

func checkProject(project *model.Project) []Finding {
	if project == nil {
		return nil
	}
	var findings []Finding
	if !isCrateStem(project.Name) {
		findings = append(findings, Finding{"project.name", fmt.Sprintf(
			"%q cannot name a crate: use up to %d ASCII letters, digits, - and _, starting with a letter", project.Name, maxProjectName)})
	}
	if !slices.Contains([]string{"2018", "2021", "2024"}, edition(project)) {
		findings = append(findings, Finding{"project.edition", fmt.Sprintf(
			`%q is no Rust edition with async functions: use "2018", "2021" or "2024"`, edition(project))})
	}
	return findings
}

// maxProjectName keeps the hub's default socket path within the 104 bytes that macOS allows.
const maxProjectName = 90

func isCrateStem(name string) bool {
	for _, b := range []byte(name) {
		if !isAlphanumeric(b) && b != '-' && b != '_' {
			return false
		}
	}
	return name != "" && len(name) <= maxProjectName && !strings.Contains("-0123456789", name[:1])
}

func edition(project *model.Project) string {
	if project.Edition == nil {
		return "2024"
	}
	return *project.Edition
}

// checkNames finds address functions of two records that share a name. Nothing else can clash:
// types differ as their records do, and generated code imports no name that ends in Value or Key.
func checkNames(s *model.State) []Finding {
	var findings []Finding
	owners := map[string]string{}
	for i, record := range s.Records {
		for j, name := range addressFunctions(record) {
			if name == "" {
				continue
			}
			owner, taken := owners[name]
			if !taken {
				owners[name] = record.Name
			} else if owner != record.Name {
				findings = append(findings, Finding{connectorAt(i, j) + ".protocol", fmt.Sprintf(
					"records %q and %q would both define the function %s: rename a record or the protocol", owner, record.Name, name)})
			}
		}
	}
	return findings
}

// addressFunctions names the function that gives each connector's address. The first
// connector has none, since link_address gives it.
func addressFunctions(record model.Record) []string {
	if len(record.Connectors) < 2 || len(record.KeyVariants) == 0 {
		return nil
	}
	names := make([]string, len(record.Connectors))
	uses := map[string]int{}
	for i := 1; i < len(names); i++ {
		protocol := strings.Map(func(r rune) rune {
			if model.IsIdent("_" + string(r)) {
				return r
			}
			return '_'
		}, record.Connectors[i].Protocol)
		name := model.CanonicalIdent(model.Snake(record.Name) + "_" + protocol + "_address")
		if uses[name]++; uses[name] > 1 {
			name = fmt.Sprintf("%s_%d", name, uses[name])
		}
		names[i] = name
	}
	return names
}
