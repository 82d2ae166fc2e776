package wiring

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"aimpipe/design/internal/model"
)

// MaxCrateName keeps a program's default socket path within the 104 bytes that macOS allows.
const MaxCrateName = 90

var crateName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)

// IsCrateName reports whether cargo takes a name, whatever its length.
func IsCrateName(name string) bool { return crateName.MatchString(name) }

// HubCrate names the crate that runs a design as one program.
func HubCrate(project *model.Project) string { return project.Name + "-hub" }

// CommonCrate names the crate of the types.
func CommonCrate(project *model.Project) string { return project.Name + "-common" }

// InRust is a crate's name as Rust code spells it.
func InRust(crate string) string { return strings.ReplaceAll(crate, "-", "_") }

// CrateObstacles says, by their positions, why binaries cannot have a crate of their name. The rest of the design is generated.
func CrateObstacles(s *model.State) map[int]string {
	if len(s.Binaries) < 2 || s.Project == nil {
		return nil
	}
	// Cargo refuses the first four, the workspace has the next two, and the others are the crates' dependencies.
	reserved := []string{"build", "deps", "examples", "incremental", "src", "target", "serde_json", "tokio", "tracing", "tracing_subscriber"}
	folder := func(name string) string { return strings.ToLower(InRust(name)) }
	common := CommonCrate(s.Project)
	owners, reasons := map[string]string{folder(common): common}, map[int]string{}
	for i, binary := range s.Binaries {
		name := folder(binary.Name)
		switch owner, taken := owners[name]; {
		case !IsCrateName(binary.Name) || len(name) > MaxCrateName || slices.Contains(reserved, name):
			reasons[i] = fmt.Sprintf("cargo cannot take that name here; choose another, of up to %d characters", MaxCrateName)
		case taken:
			reasons[i] = fmt.Sprintf("it would share its name or its folder with the crate %q; rename it", owner)
		default:
			owners[name] = binary.Name
		}
	}
	return reasons
}
