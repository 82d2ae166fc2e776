package pipeline_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// TestCases plays the files in testdata, each case on a fresh fixture. A case is a paragraph:
//
//	# its name
//	> the call, which may go on in indented lines; with >> it is answered whole, as for a script
//	PATH WANT, as check takes them; the path "wrote" gives the keys that were stored
func TestCases(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.cases")
	if len(files) == 0 {
		t.Fatal("there are no cases")
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for paragraph := range strings.SplitSeq(strings.TrimSpace(strings.ReplaceAll(string(text), "\n  ", "")), "\n\n") {
			lines := strings.Split(paragraph, "\n")
			t.Run(filepath.Base(file)+"/"+strings.TrimPrefix(lines[0], "# "), func(t *testing.T) { playCase(t, lines[1], lines[2:]) })
		}
	}
}

func playCase(t *testing.T, call string, wants []string) {
	f := newFixture(t)
	mark, arguments, _ := strings.Cut(call, " ")
	answer := f.answer(arguments, mark == ">>")
	if !gjson.Valid(answer) || len(wants) == 0 {
		t.Fatalf("the answer is not JSON, or the case checks nothing: %s", answer)
	}
	result := gjson.Parse(`{"wrote":"` + f.writes() + `",` + answer[1:])
	for _, line := range wants {
		path, want, _ := strings.Cut(line, " ")
		check(t, result, path, want)
	}
}
