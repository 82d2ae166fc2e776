//go:build aimdb

package gen

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"aimpipe/design/internal/wiring"
	"aimpipe/internal/rig"
)

// workspace is a cargo workspace of generated crates, so that they share one build.
type workspace struct {
	t    *testing.T
	root string
	env  []string
}

func newWorkspace(t *testing.T) workspace {
	w := workspace{t: t, root: t.TempDir()}
	w.write("Cargo.toml", "[workspace]\nmembers = [\"crates/*\"]\nresolver = \"2\"\n")
	return w
}

func (w workspace) write(name, content string) {
	name = filepath.Join(w.root, name)
	must(0, os.MkdirAll(filepath.Dir(name), 0o755))
	must(0, os.WriteFile(name, []byte(content), 0o644))
}

func (w workspace) addProject(out Output) {
	for _, file := range out.Files {
		if !strings.Contains(file.Path, "/") || file.Obsolete {
			continue
		}
		if slices.Contains([]string{"lib.rs", "main.rs", "wiring.rs"}, path.Base(file.Path)) {
			file.Content = lints + file.Content
		}
		w.write("crates/"+file.Path, file.Content)
	}
}

// Generated code must raise no warning but those for names that the user chose.
const lints = "#![deny(warnings)]\n#![allow(nonstandard_style)]\n"

func (w workspace) addLibrary(name, edition, dependencies, lib string) {
	w.write("crates/"+name+"/Cargo.toml", fmt.Sprintf("[package]\nname = %q\nversion = \"0.0.0\"\nedition = %q\n[dependencies]\n%s", name, edition, dependencies))
	w.write("crates/"+name+"/src/lib.rs", lints+lib)
}

// addFlat makes a crate of a flat file, with just the dependencies that its header lists.
func (w workspace) addFlat(name, edition string, out Output, lib string) {
	dependencies := ""
	for line := range strings.Lines(out.Files[0].Content) {
		if dependency, ok := strings.CutPrefix(line, "//   "); ok {
			dependencies += dependency
		}
	}
	w.addLibrary(name, edition, dependencies, "mod generated_schema;\npub use generated_schema::*;\n"+lib)
	w.write("crates/"+name+"/"+FlatPath, out.Files[0].Content)
}

// addDevice makes a crate that uses common crates as firmware does.
func (w workspace) addDevice(projects ...string) {
	dependencies, lib := "", "#![no_std]\n"
	for i, project := range projects {
		dependencies += fmt.Sprintf("common%d = { package = \"%s-common\", path = \"../%[2]s-common\", default-features = false }\n", i, project)
		lib += fmt.Sprintf("pub use common%d;\n", i)
	}
	w.addLibrary("device", "2021", dependencies, lib)
}

func (w workspace) cargo(args ...string) {
	w.t.Helper()
	cargo, _ := rig.Cargo(w.t, w.root, args...)
	cargo.Env = append(cargo.Env, w.env...)
	if out, err := cargo.CombinedOutput(); err != nil {
		w.t.Fatalf("cargo %s: %v\n%s", strings.Join(args, " "), err, out)
	}
}

// checkForBoard compiles a crate for the processor of examples/board, with the compiler that .ci/equipment prepares.
func (w workspace) checkForBoard(crate string) {
	w.t.Helper()
	version := strings.Fields(string(must(exec.Command("rustc", "--version").Output())))[1]
	w.env = []string{"RUSTC_BOOTSTRAP=1", "RUSTC=" + filepath.Join(moduleRoot(), ".cache", "board", "sysroot-"+version, "bin", "rustc")}
	// With that environment cargo builds the macros' crates anew. In the shared folder, all that uses them would then be built again too.
	_, programs := rig.Cargo(w.t, w.root)
	w.env = append(w.env, "CARGO_TARGET_DIR="+filepath.Join(filepath.Dir(programs), "no-std"))
	w.cargo("check", "--package", crate, "--target", "thumbv7em-none-eabihf", "-Zbuild-std=core,alloc")
}

func TestRustfmtChangesNothing(t *testing.T) {
	for _, name := range fixtures {
		s, w := fixture(name), workspace{t: t, root: t.TempDir()}
		var ours, all []string
		for _, file := range slices.Concat(must(project(s)).Files, must(Flat(wiring.Of(s), DefaultMajor)).Files) {
			if file.Obsolete {
				continue
			}
			w.write(file.Path, file.Content)
			if strings.HasSuffix(file.Path, ".rs") {
				all = append(all, file.Path)
			}
			if strings.HasSuffix(file.Path, ".rs") && file.Tasks == nil && !HasWiring(file.Content) && !strings.Contains(file.Path, "-runtime/") { // the wiring brings in tasks.rs
				ours = append(ours, file.Path)
			}
		}
		for _, args := range [][]string{all, append(ours, "--config=hard_tabs=true,max_width=70")} {
			rustfmt := exec.Command("rustfmt", append(args, "--check", "--edition", s.Project.RustEdition())...)
			rustfmt.Dir = w.root
			if out, err := rustfmt.CombinedOutput(); err != nil {
				t.Errorf("%s: %v\n%s", name, err, out)
			}
		}
	}
}

func TestFlatFilesCompile(t *testing.T) {
	w := newWorkspace(t)
	builders := map[int]string{1: "AimDbBuilder<aimdb_tokio_adapter::TokioAdapter>", 2: "AimDbBuilder"}
	for _, name := range fixtures {
		s := fixture(name)
		for _, major := range Majors() {
			lib := fmt.Sprintf("pub const CONFIGURE: fn(&mut aimdb_core::%s) = configure_schema;\n", builders[major])
			if name == "plant" {
				lib += "pub mod contract {\n" + testdata("contract.rs") + "}\n"
			}
			w.addFlat(fmt.Sprint("flat-", name, major), s.Project.RustEdition(), must(Flat(wiring.Of(s), major)), lib)
		}
	}
	w.cargo("check")
}

func TestProjects(t *testing.T) {
	w := newWorkspace(t)
	var projects []string
	for _, name := range fixtures {
		s := fixture(name)
		w.addProject(must(project(s)))
		projects = append(projects, s.Project.Name)
	}
	w.addDevice(projects...)
	worked := fixture("plant")
	worked.Project.Name = "worked"
	w.addProject(must(project(worked)))
	w.write("crates/worked-hub/src/tasks.rs", testdata("tasks.rs"))

	w.checkForBoard("device")
	w.cargo("test", "--workspace", "--exclude", "device", "--test", "wiring") // which builds the programs too

	for _, name := range []string{"plant", "hostile", "empty"} {
		t.Run(name+" serves its design on stubs", func(t *testing.T) { testHubServes(t, fixture(name)) })
	}
	t.Run("values flow through the user's tasks", testValuesFlow)
	t.Run("connectors use their settings", testConnectors)
	t.Run("the WebSocket is closed to strangers", testWebSocket)
	t.Run("a path in use is left alone", testPathInUse)
}
