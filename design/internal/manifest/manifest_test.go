package manifest

import (
	"strings"
	"testing"
)

func TestMerge(t *testing.T) {
	const wanted = "[dependencies]\na = \"1\"\nb = { version = \"2\", features = [\"x\"] }\n"
	for old, want := range map[string]string{
		wanted:     wanted,
		"# mine\n": "", // anything that reads back
		"[target.'cfg(unix)'.dependencies]\na = { path = 'p' }\nb = { git = 'g' }\n[dependencies]\n": "[target.'cfg(unix)'.dependencies]\na = { path = 'p' }\nb = { features = [\"x\"], git = 'g' }\n[dependencies]\n",
		"[target.'cfg(unix)'.dependencies]\na = '1'\nb = '3'\n":                                      "\n[dependencies]\n[target.'cfg(unix)'.dependencies]\na = '1'\nb = { version = \"3\", features = [\"x\"] }\n",
		"[dependencies]\n[features]\n":                                                               wanted + "[features]\n",
		"[dependencies]\nb = \"3\" # z\n":                                                            "[dependencies]\na = \"1\"\nb = { version = \"3\", features = [\"x\"] } # z\n",
		"[dependencies]\na.workspace = true\nb.workspace = true\n":                                   "[dependencies]\nb.features = [\"x\"]\na.workspace = true\nb.workspace = true\n",
		"[dependencies]\na = { git = 'g' }\nb = { features = ['y'] }":                                "[dependencies]\na = { git = 'g' }\nb = { features = ['y', \"x\"] }",
		"[dependencies]\r\na = '1'\r\n[dependencies.b]\r\nversion = '2.1'\r\n":                       "[dependencies]\r\na = '1'\r\n[dependencies.b]\r\nfeatures = [\"x\"]\r\nversion = '2.1'\r\n",
	} {
		got, changed, err := Merge(old, wanted, func(_, _ string) bool { return false })
		if err != nil || want != "" && got != want || (changed == nil) != (got == old) || !strings.Contains(got, `"x"`) {
			t.Errorf("%q became %q with %v and %v, want %q", old, got, changed, err, want)
		}
	}
}

func TestWhatCannotBeEditedStays(t *testing.T) {
	for _, old := range []string{"[dependencies.b]\nversion = '2'\n", "dependencies = 1\n[", "[dependencies]\nb = { features = 1 }\n", "dependencies = 1\n"} {
		got, _, err := Merge(old, "[dependencies]\na = \"1\"\nb = { features = [\"x\"] }\n", func(_, _ string) bool { return false })
		if err == nil || got != old {
			t.Errorf("%q became %q, with the error %v", old, got, err)
		}
	}
}

// Whatever the user has written, a merge gives a file that needs no more, or leaves it as it is.
func FuzzMerge(f *testing.F) {
	const wanted = "[package]\nname = \"n\"\n[workspace]\nmembers = [\"m\"]\n[dependencies]\na = \"1\"\nb = { version = \"2\", features = [\"x\"] }\n"
	for _, seed := range []string{wanted, "package.name.a = 1\n[[dependencies.b]]\n", "workspace = { members = [1, ['m'], 'old'] }\n[dependencies]\nb = []\n"} {
		f.Add(seed)
	}
	retired := func(_, item string) bool { return item == "old" }
	f.Fuzz(func(t *testing.T, old string) {
		merged, _, err := Merge(old, wanted, retired)
		if err != nil && merged != old || err == nil && !HasWorkspace(merged) {
			t.Errorf("%q became %q, with %v", old, merged, err)
		}
	})
}
