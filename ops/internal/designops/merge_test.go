package designops_test

import (
	"os/exec"
	"strings"
	"testing"
)

// git runs in the project, with no settings but its own. A merge that leaves conflicts fails, so the caller judges the error.
func (p project) git(t *testing.T, args ...string) error {
	git := exec.CommandContext(t.Context(), "git", append([]string{"-c", "user.name=test", "-c", "user.email=test@localhost"}, args...)...)
	git.Dir = p.dir
	git.Env = []string{"GIT_CONFIG_NOSYSTEM=1"}
	return git.Run()
}

// mergeOf makes each change on a branch of its own, and merges the second into the first.
func mergeOf(t *testing.T, style string, ours, theirs func(project)) project {
	p := generatedColdChain(t)
	commit := func(change func(project)) {
		change(p)
		p.Call("generate", `{}`).OK()
		must(0, p.git(t, "add", "--all"))
		must(0, p.git(t, "commit", "--message=change"))
	}
	must(0, p.git(t, "init", "--initial-branch=ours"))
	commit(func(project) {})
	must(0, p.git(t, "checkout", "-b", "theirs"))
	commit(theirs)
	must(0, p.git(t, "checkout", "ours"))
	commit(ours)
	if p.git(t, "-c", "merge.conflictStyle="+style, "merge", "theirs") == nil || !strings.Contains(p.get(statePath), "<<<<<<<") {
		t.Fatal("the merge left no conflict in the design")
	}
	return p
}

// addsATap confirms a record, and a task in the cloud that reads it and the temperature.
func addsATap(record, task string) func(project) {
	return func(p project) {
		p.confirm(p.propose(
			`{"op":"propose_add_record","params":{"name":"`+record+`","description":"Why `+record+`","buffer":"SingleLatest","key_variants":["`+task+`"],"fields":[{"name":"n","type":"u8"}]}}`,
			`{"op":"propose_add_task","params":{"name":"`+task+`","description":"Why `+task+`","inputs":[{"record":"Temperature"},{"record":"`+record+`"}]}}`,
			edit(`{"table":"binaries","name":"cloud","append":{"tasks":["`+task+`"]}}`))).OK()
	}
}

func TestTwoConfirmsAreMergedWithNothingLost(t *testing.T) {
	t.Parallel()
	const annotated = "# Asked for by the kitchen\n[[records]]\nname = \"Power\"\nowner = \"kitchen\"\n"
	for _, style := range []string{"merge", "diff3"} {
		p := mergeOf(t, style, addsATap("Humidity", "dry"), func(p project) {
			addsATap("Power", "meter")(p)
			p.replace(t, statePath, "[[records]]\nname = \"Power\"\n", annotated)
		})
		p.Call("get_architecture", `{}`).Has("hint", `propose_edit {"merge":true}`)
		p.confirm(p.propose(edit(`{"merge":true}`)).Has("proposal.diff", "-<<<<<<<").Has("proposal.adds", "meter in cloud")).OK()
		p.Call("get_architecture", `{}`).Is("validation_errors", "0").Is("state.records.#.name|@reverse|[0,1]", `["Power","Humidity"]`).
			Is("state.records.0.consumers", `["smooth","detect","audit","dry","meter"]`).Is("state.binaries.3.tasks", `["notify","audit","dry","meter"]`).
			Is(`state.decisions.#(reason%"Why*")#.reason`, `["Why Humidity","Why dry","Why Power","Why meter"]`)
		if !strings.Contains(p.get(statePath), annotated) {
			t.Errorf("the other side's comment and key are lost:\n%s", p.get(statePath))
		}
		// The generated files have conflicts too. Those of tasks.rs are the user's to resolve.
		must(0, p.git(t, "checkout", "--ours", "cloud/src/tasks.rs"))
		p.Call("generate", `{}`).OK()
		p.check().Is("stale", "[]").Is("unchecked", "[]")
		if p.git(t, "grep", "--quiet", "<<<<<<<") == nil {
			t.Error("a conflict is left in a generated file")
		}
		p.propose(edit(`{"merge":true}`)).Has("steps.0.error.message", "no conflicts")
	}
}

func TestATrueConflictIsLeftToTheUser(t *testing.T) {
	t.Parallel()
	resizes := func(to string) func(project) {
		return func(p project) { p.replace(t, statePath, "capacity = 64", to) }
	}
	mergeOf(t, "merge", resizes("capacity = 8"), resizes("capacity = 9")).propose(edit(`{"merge":true}`)).
		Has("steps.0.error.message", `records "Temperature" capacity`).Is("proposal", "")
	mergeOf(t, "merge", resizes("capacity = 8"), resizes("capacity = 8 # measured")).propose(edit(`{"merge":true}`)).
		Has("steps.0.error.message", "would lose the comment")
	mergeOf(t, "merge", resizes("capacity = 64\nowner = 'us'"), resizes("capacity = 64\nticket = 7")).propose(edit(`{"merge":true}`)).
		Has("steps.0.error.message", `would lose the line "ticket = 7"`)
}
