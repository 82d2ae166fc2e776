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
	return slices.Concat(checkProject(s.Project), checkNames(s))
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

// CrateObstacles says, by their positions, why binaries cannot have a crate of their name. The rest of the design is generated.
func CrateObstacles(s *model.State) map[int]string {
	if len(s.Binaries) < 2 || s.Project == nil {
		return nil
	}
	// Cargo refuses the first four, the workspace has the next two, and the others are the crates' dependencies.
	reserved := []string{"build", "deps", "examples", "incremental", "src", "target", "serde_json", "tokio", "tracing", "tracing_subscriber"}
	folder := func(name string) string { return strings.ToLower(underscores(name)) }
	common := wiring.CommonCrate(s.Project)
	owners, reasons := map[string]string{folder(common): common}, map[int]string{}
	for i, binary := range s.Binaries {
		name := folder(binary.Name)
		switch owner, taken := owners[name]; {
		case !isCrateStem(binary.Name) || slices.Contains(reserved, name):
			reasons[i] = fmt.Sprintf("cargo cannot take that name here; choose another, of up to %d characters", maxProjectName)
		case taken:
			reasons[i] = fmt.Sprintf("it would share its name or its folder with the crate %q; rename it", owner)
		default:
			owners[name] = binary.Name
		}
	}
	return reasons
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
