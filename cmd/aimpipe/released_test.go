//go:build unix

package main

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rig"
)

// The corpus holds the program to the answers of its releases. Its README has the format.
const corpusDir = "testdata/released"

var record = flag.String("record", "", "record the corpus anew from this `build` of the released commit")

// releasedCase is one line of a .cases file.
type releasedCase struct {
	name, verb, rest string
	pick             string // the gjson path of the part that is pinned
	listsMayGrow     bool
}

// dataLines returns the lines of a file that are neither blank nor comments.
func dataLines(t *testing.T, path string) []string {
	return slices.DeleteFunc(strings.Split(readFile(t, path), "\n"), func(line string) bool {
		return strings.TrimSpace(line) == "" || strings.HasPrefix(line, "#")
	})
}

func cutWord(text string) (word, rest string) {
	word, rest, _ = strings.Cut(strings.TrimSpace(text), " ")
	return word, strings.TrimSpace(rest)
}

func readCases(t *testing.T, path string) []releasedCase {
	var cases []releasedCase
	for _, line := range dataLines(t, path) {
		var c releasedCase
		line, c.pick, _ = strings.Cut(line, " => ")
		c.name, line = cutWord(line)
		c.name, c.listsMayGrow = strings.CutSuffix(c.name, "+")
		c.verb, c.rest = cutWord(line)
		cases = append(cases, c)
	}
	return cases
}

// corrections returns the paths that corrected.txt excuses, by SCENARIO/CASE.
func corrections(t *testing.T) map[string][]string {
	paths := map[string][]string{}
	for _, line := range dataLines(t, corpusDir+"/corrected.txt") {
		name, rest := cutWord(line)
		path, reason := cutWord(rest)
		scenario, caseName, _ := strings.Cut(name, "/")
		isNamed := func(c releasedCase) bool { return c.name == caseName }
		if reason == "" || !slices.ContainsFunc(readCases(t, corpusDir+"/"+scenario+".cases"), isNamed) {
			t.Fatalf("corrected.txt needs a case, a path and a reason: %s", line)
		}
		paths[name] = append(paths[name], path)
	}
	return paths
}

func TestReleasedAnswersStay(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob(corpusDir + "/*.cases")
	if len(files) == 0 {
		t.Fatal("the corpus is missing")
	}
	corrected := corrections(t)
	for _, file := range files {
		scenario := strings.TrimSuffix(filepath.Base(file), ".cases")
		t.Run(scenario, func(t *testing.T) {
			t.Parallel()
			cases, answersFile := readCases(t, file), corpusDir+"/"+scenario+".answers"
			if *record != "" {
				recordAnswers(t, cases, answersFile)
			}
			recorded := dataLines(t, answersFile)
			if len(recorded) != len(cases) {
				t.Fatalf("%d cases have %d answers: record them", len(cases), len(recorded))
			}
			for i, got := range playToday(t, cases) {
				name, want := cutWord(recorded[i])
				if name != cases[i].name {
					t.Fatalf("the answer to %s stands where that to %s should: record them", name, cases[i].name)
				}
				name = scenario + "/" + name
				checkAnswer(t, name, differences(gjson.Parse(want), got, "", cases[i].listsMayGrow), corrected[name])
			}
		})
	}
}

// playToday plays the cases on the program as it is now.
func playToday(t *testing.T, cases []releasedCase) (answers []gjson.Result) {
	if cases[0].verb != "demo" {
		return play(t, binary(t), cases)
	}
	rig.InMemory(t, func(t *testing.T) { answers = play(t, inProcess, cases) })
	return answers
}

func checkAnswer(t *testing.T, name string, found []difference, excused []string) {
	for _, path := range excused {
		before := len(found)
		found = slices.DeleteFunc(found, func(d difference) bool { return strings.HasPrefix(d.path+".", path+".") })
		if len(found) == before {
			t.Errorf("%s %s is as released: take it out of corrected.txt", name, path)
		}
	}
	for _, d := range found {
		t.Errorf("%s %s is %.400s, and was released as %.400s", name, d.path, d.got, d.want)
	}
}

// recordAnswers plays the cases three times, to find the values that change from run to run.
func recordAnswers(t *testing.T, cases []releasedCase, file string) {
	runs := [][]gjson.Result{play(t, *record, cases), play(t, *record, cases), play(t, *record, cases)}
	var out strings.Builder
	for i, c := range cases {
		out.WriteString(c.name + " " + generalize("", runs[0][i], runs[1][i], runs[2][i]) + "\n")
	}
	if err := os.WriteFile(file, []byte(out.String()), 0o644); err != nil {
		t.Fatal(err)
	}
}
