package gen

import (
	"fmt"
	"slices"
	"strings"

	"aimpipe/design/internal/model"
	"aimpipe/design/internal/wiring"
)

// Check finds what would not compile for reasons that only the generator knows.
// Identifiers, duplicates, URLs, writers and cycles are left to the design's validation.
func Check(s *model.State) []Finding {
	return slices.Concat(checkProject(s.Project), checkCrates(s), checkNames(s))
}

func checkProject(project *model.Project) []Finding {
	if project == nil {
		return nil
	}
	var findings []Finding
	if !isCrateStem(project.Name) {
		findings = append(findings, finding("project.name",
			"%q cannot name a crate: use up to %d ASCII letters, digits, - and _, starting with a letter", project.Name, maxProjectName))
	}
	if !slices.Contains([]string{"2018", "2021", "2024"}, edition(project)) {
		findings = append(findings, finding("project.edition",
			`%q is no Rust edition with async functions: use "2018", "2021" or "2024"`, edition(project)))
	}
	return findings
}

// checkCrates finds the binaries that cannot have a crate, or a function, of their name.
func checkCrates(s *model.State) []Finding {
	if len(s.Binaries) < 2 {
		return nil
	}
	// Cargo refuses the first four, the workspace has the next two, and the others are the crates' dependencies.
	reserved := []string{"build", "deps", "examples", "incremental", "src", "target", "serde_json", "tokio", "tracing", "tracing_subscriber"}
	folder := func(name string) string { return strings.ToLower(underscores(name)) }
	owners, common := map[string]string{}, ""
	if s.Project != nil {
		common = wiring.CommonCrate(s.Project)
		owners[folder(common)] = common
	}
	var findings []Finding
	for i, binary := range s.Binaries {
		at, name := fmt.Sprintf("binaries[%d].name", i), folder(binary.Name)
		owner, taken := owners[name]
		switch {
		case s.Project != nil && (!isCrateStem(binary.Name) || slices.Contains(reserved, name)):
			findings = append(findings, finding(at, "binary %.100q cannot have a crate of that name: choose another, of up to %d characters", binary.Name, maxProjectName))
		case taken && (owner != binary.Name || owner == common):
			findings = append(findings, finding(at, "binary %q would share its name or its folder with the crate %q: rename it", binary.Name, owner))
		}
		owners[name] = binary.Name
	}
	return findings
}

func finding(location, format string, args ...any) Finding {
	return Finding{Location: location, Message: fmt.Sprintf(format, args...)}
}

// maxProjectName keeps a program's default socket path within the 104 bytes that macOS allows.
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
		for j, name := range record.AddressFunctions() {
			if name == "" {
				continue
			}
			owner, taken := owners[name]
			if !taken {
				owners[name] = record.Name
			} else if owner != record.Name {
				findings = append(findings, finding(connectorAt(i, j)+".protocol",
					"records %q and %q would both define the function %s: rename a record or the protocol", owner, record.Name, name))
			}
		}
	}
	return findings
}
