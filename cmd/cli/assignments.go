package cli

import (
	"encoding/json"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/pipeline"
)

// assignment tells name=value from a bare value that holds an equals sign, such as an endpoint or an expression.
var assignment = regexp.MustCompile(`^[\pL_][\pL\d_]*:?=`)

// assignments turns k=text and k:=JSON into an object. An op converts text where a param's type says so.
func (p process) assignments(args []string) (string, error) {
	var object rawjson.Object
	seen := map[string]bool{}
	for _, arg := range args {
		name, value, ok := strings.Cut(arg, "=")
		name, isJSON := strings.CutSuffix(name, ":")
		if !ok || name == "" {
			return "", usageError("%q is not an assignment", arg).WithHint("write name=text or name:=JSON")
		}
		if seen[name] {
			return "", usageError("%s is given twice", name).WithHint("give it once; write a list as name:=[...]")
		}
		seen[name] = true
		value, err := p.valueOf(name, value, isJSON)
		if err != nil {
			return "", err
		}
		object.Add(name, value)
	}
	return object.String(), nil
}

// valueOf returns what is assigned to name as JSON. @FILE stands for the file's text, and @- for stdin's.
func (p process) valueOf(name, text string, isJSON bool) (string, error) {
	if path, isFile := strings.CutPrefix(text, "@"); isFile {
		var err error
		text, err = p.readText(path)
		if err != nil {
			return "", usageError("%s=@%s: %v", name, path, err).WithHint(`name a file, or for a text that starts with @ write '%s:="@..."'`, name)
		}
	}
	if !utf8.ValidString(text) {
		return "", usageError("the value of %s is not UTF-8 text", name).WithHint("save its file as UTF-8, or set the terminal to that")
	}
	if !isJSON {
		return rawjson.Quote(text), nil
	}
	if !json.Valid([]byte(text)) {
		return "", usageError("the value of %s is not JSON: %s", name, fault.Preview(text)).
			WithHint(`quote it for the shell, as in '%s:={"a":1}', or write %[1]s=text`, name)
	}
	return text, nil
}

func (p process) readText(path string) (string, error) {
	source := p.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer file.Close()
		source = file
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), pipeline.MaxRequest+1))
	if len(text) > pipeline.MaxRequest {
		return "", usageError("the file is over the limit of %d MiB", pipeline.MaxRequest>>20)
	}
	return string(text), err
}
