package gen

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"aimpipe/design/internal/rustcode"
)

// plantTasks is the new tasks.rs of plant.toml.
func plantTasks() (Output, File) {
	out := must(project(fixture("plant")))
	return out, out.Files[slices.IndexFunc(out.Files, func(f File) bool { return f.Tasks != nil })]
}

func TestStubsAreAppendedForWhatTasksLacks(t *testing.T) {
	_, tasks := plantTasks()
	users := testdata("tasks.rs")
	lacking := strings.Replace(users, "pub fn convert_transform", "pub fn other", 1)
	for text, wantStub := range map[string]bool{
		tasks.Content: false,
		users:         false,
		lacking:       true,
		lacking + "// fn convert_transform\n/* {\nfn convert_transform */":                                     true,
		lacking + "impl A { fn convert_transform() {} }\nfn b() { a.convert_transform(); }\n":                  true,
		lacking + `const A: [&str; 2] = ["fn convert_transform", r#""fn convert_transform"#];`:                 true,
		"\ufeff" + strings.ReplaceAll(lacking, "\n", "\r\n"):                                                   true,
		"fn a<'a>(_: &'a str) { let _ = ('{', \"}{\\\"{\"); }\n" + users:                                       false,
		lacking + "pub use crate::more::{a, b as convert_transform};\n":                                        false,
		lacking + "/* /* old */ } pub fn convert_transform() { */\n":                                           true,
		"/* /* */ { */ const A: &str = r###\"{\"##\"###;\n" + users:                                            false,
		lacking + "use drivers::convert_transform;\npub use convert_transform::{a, convert_transform as b};\n": true,
		lacking + "pub fn f(a: &u8) -> impl Sized + use<> { *a }\n":                                            true,
		lacking + "// it says \"a\"\n":                                                                         true,
		lacking + "define! { convert_transform }\n":                                                            false,
		lacking + "mod more;\npub use more::*;\n":                                                              false,
		lacking + "include!(\"more.rs\");\n":                                                                   false,
	} {
		updated, err := tasks.Tasks.Update(text, nil)
		added, kept := strings.CutPrefix(updated.Text, text)
		if err != nil || !kept || (added != "") != wantStub || wantStub && strings.Count(added, "fn ") != 1 {
			t.Errorf("%v: added %q to\n%s", err, added, text)
		}
		if wantStub && strings.Contains(added, "\r\n") != strings.Contains(text, "\r\n") {
			t.Errorf("added %q, in other line ends", added)
		}
		if again, _ := tasks.Tasks.Update(updated.Text, nil); again.Text != updated.Text {
			t.Errorf("a second run changed\n%s", updated.Text)
		}
	}
}

func TestAStubNamesTypesAsTheTopLevelMust(t *testing.T) {
	_, tasks := plantTasks()
	for text, inFull := range map[string]bool{
		"use plant_common::*;\n": false, "use {a::b, plant_common :: *};\n": false,
		"// use plant_common::*;\n": true, "mod tests { use plant_common::*; }\n": true, "use other_plant_common::*;\n": true,
	} {
		updated, err := tasks.Tasks.Update(text, nil)
		if err != nil || strings.Contains(updated.Text, "<plant_common::") != inFull {
			t.Errorf("%v:\n%s", err, updated.Text)
		}
	}
}

func TestEveryStubIsKnownUntilItIsTouched(t *testing.T) {
	seen := 0
	for _, name := range fixtures {
		for _, file := range must(project(fixture(name))).Files {
			if file.Tasks == nil {
				continue
			}
			items, _, _ := rustcode.Items(file.Content)
			for _, item := range items[1:] { // the first is the import
				seen++
				body := strings.LastIndex(item.Text, "}")
				for text, untouched := range map[string]bool{
					item.Text: true, strings.NewReplacer("\n", "\r\n", "    ", "\t").Replace(item.Text): true,
					"// mine\n" + item.Text: false, "#[inline]\n" + item.Text: false,
					item.Text[:body] + "// mine\n}": false, item.Text[:body] + "work();\n}": false,
				} {
					if isUntouchedStub(rustcode.Item{Text: text}) != untouched {
						t.Errorf("want untouched = %t for\n%s", untouched, text)
					}
				}
			}
		}
	}
	if seen < 15 {
		t.Errorf("the fixtures have only %d stubs", seen)
	}
}

func TestWhatWouldNotCompileOrNotRunIsAProblem(t *testing.T) {
	out, tasks := plantTasks()
	users := strings.Replace(testdata("tasks.rs"), "worked_common", "plant_common", 1)
	const sampler = "pub async fn old(_: RuntimeContext, _: Producer<TemperatureValue>) {}\n"
	for _, test := range []struct{ old, now, module, want string }{
		{"", "", "", ""},
		{"pub async fn sample", "pub async fn probe", "", "lacks `sample`, and nothing calls `probe`"},
		{"pub async fn sample", "async fn sample", "", "must declare `pub async fn sample("},
		{"Producer<TemperatureValue>", "Producer<ValveValue>", "", "must declare"},
		{"Producer<TemperatureValue>", "Consumer<TemperatureValue>", "", "must declare"},
		{"", sampler, "", "has `old`, which nothing calls"},
		{"", "mod more;\npub use more::*;\n", sampler, "has `old`, which nothing calls"},
		{"", sampler + "#[cfg(test)]\nmod tests { fn t() { old(); } }\n", "", "has `old`, which nothing calls"},
		{"", sampler + "pub fn configure_builder(b: B) -> R { b.source(old) }\n", "", ""},
		{"", sampler + "fn f() { let old = old::new(); send(old); }\n", "", "has `old`, which nothing calls"},
		{"", sampler + "fn f() { let old = old(a, b); }\n", "", ""},
		{"", "pub async fn plan() { work() }\n", "", "has `plan`, which nothing calls"},
		{"", "fn configure_builder(b: B) -> R { b }\n", "", "must make `configure_builder` pub"},
		{"", "fn f(a: &GoneValue) {}\n", "", "names `GoneValue`"},
		{"", "use plant_common::{GoneKey};\n", "", "names `GoneKey`"},
		{"", "fn f() { ValveKey::Well; ValveKey::Tank; ValveKey::as_str(); }\n", "", "names `ValveKey::Well`"},
		{"use plant_common", "use old_common", "", "names the crate `old_common`: write `plant_common`"},
		{"ValveValue { open:", "ValveValue { shut:", "", "uses the field `shut` of `ValveValue`"},
		{"kelvin: setpoint.celsius + 273.0", "", "", "must give `TargetValue` the fields kelvin"},
		{"", "fn f(open: bool) -> ValveValue { let SetpointValue { ref celsius, .. } = s; ValveValue { open } }\nimpl T for ValveValue { }\n", "", ""},
		{"", "use http::{HeaderValue};\nstruct MyKey;\nenum E { BadValue }\nfn f<TKey: A>(a: HeaderValue, b: MyKey, c: serde_json::Value, d: ring::PublicKey) {}\n", "", ""},
		{"", "use http::*;\nfn f(a: HeaderValue) {}\n", "", ""},
	} {
		updated := must(tasks.Tasks.Update(strings.Replace(users, test.old, test.now, 1), []string{test.module}))
		problems := append(updated.Problems, out.OutdatedReferences("", []string{updated.Text, test.module})...)
		if (problems == nil) != (test.want == "") || !strings.Contains(fmt.Sprint(problems), test.want) {
			t.Errorf("with %q for %q, want %q and got %q", test.now, test.old, test.want, problems)
		}
	}
}

func TestTheUseOfAFieldThatIsGoneIsAProblem(t *testing.T) {
	out, _ := plantTasks()
	const tap = "async fn f(c: aimdb_core::Consumer<ValveValue>) { let mut r = c.subscribe(); "
	for text, wantProblem := range map[string]bool{
		"fn f(a: u8, v: &ValveValue) -> bool { log(v); v.open && v.shut }":                       true,
		"fn f<'a>(v: &'a mut plant_common::ValveValue) { v.shut = '}'; }":                        true,
		"fn f() { let mut v: ValveValue = load(); info!(\"}\", v.shut); }":                       true,
		"fn f() { if let Some(v) = event.as_input::<ValveValue>() { v.shut } }":                  true,
		"fn f() { let Some(v) = event.as_input::<ValveValue>() else { return; }; v.shut }":       true,
		"fn f() { match e.as_input::<ValveValue>() { None => {} Some(v) if v.shut => 1, } }":     true,
		tap + "while let Ok(v) = r.recv().await { v.shut; } }":                                   true,
		tap + "loop { match r.recv().await { Err(_) => break, Ok(v) => send(1, v.shut) } } }":    true,
		tap + "let v = r.try_recv()?; v.shut }":                                                  true,
		"fn f() { let mut w = p.watch::<ValveValue>(ValveKey::Tank); w.next().await.shut; }":     true,
		"fn f(v: &ValveValue) { v.open; v.clone().x(); v.into::<A>(); a.v.shut; \"v.shut\"; }":   false,
		"fn f(v: &ValveValue) {} fn g(v: &Driver) { v.shut }":                                    false,
		"fn f(v: &ValveValue) { let v = driver(); v.shut }":                                      false,
		"fn f(v: &ValveValue) { let v; v = driver(); v.shut }":                                   false,
		"fn f(v: &ValveValue) { for (i, v) in all() { v.shut; } }":                               false,
		"fn f(v: &ValveValue) { all().map(|v| v.shut); }":                                        false,
		"fn f(v: &ValveValue) { match a { B { v, .. } => v.shut } }":                             false,
		"fn f(v: Wrapper<ValveValue>, w: other::ValveValue) { v.shut; w.shut }":                  false,
		"fn f(v: Driver) { { let v: ValveValue = convert(v.shut); } v.shut }":                    false,
		"fn f(v: Driver) { if let Some(v) = e.as_input::<ValveValue>() {} else { v.shut } }":     false,
		"fn f() { if let Some(v) = e.as_input::<ValveValue>().map(driver) { v.shut } }":          false,
		"fn f(v: Driver) { match e.as_input::<ValveValue>() { Some(v) => {} None => v.shut, } }": false,
		"use driver::ValveValue;\nfn f(v: &ValveValue) { v.shut }":                               false,
	} {
		problems := fmt.Sprint(out.OutdatedReferences("", []string{text}))
		if want := map[bool]string{true: "[uses the field `shut` of `ValveValue`, which the design does not have]", false: "[]"}[wantProblem]; problems != want {
			t.Errorf("got %s for %s", problems, text)
		}
	}
}

// Whatever the file holds, an update takes only untouched stubs out of it.
func FuzzUpdatesKeepTheUsersCode(f *testing.F) {
	out, tasks := plantTasks()
	for _, seed := range []string{testdata("tasks.rs"), tasks.Content, "}) include!( /* \"", "ValveValue {", "use", "fn"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		out.OutdatedReferences("", []string{text})
		updated, err := tasks.Tasks.Update(text, nil)
		if err != nil {
			return
		}
		items, tail, _ := rustcode.Items(text)
		for _, item := range append(items, rustcode.Item{Text: tail}) {
			if !strings.Contains(updated.Text, item.Text) && !isUntouchedStub(item) && !commonImport.MatchString(item.Text) {
				t.Errorf("%q is lost from %q", item.Text, text)
			}
		}
	})
}
