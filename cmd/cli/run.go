package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strings"

	"aimpipe/cmd/cli/internal/terminal"
	"aimpipe/pipeline"
	"aimpipe/pipeline/rawjson"
)

func (p process) run(s *settings, args []string) int {
	if len(args) != 1 {
		return p.fail(exitInvalid, usageError("run takes one file, or - for stdin").WithHint("write aimpipe run [flags] FILE"))
	}
	input, err := assignments(s.inputs)
	if err != nil {
		return p.fail(exitInvalid, err)
	}
	list, err := p.readList(args[0])
	if err != nil {
		return p.print(s, pipeline.Refusal(err))
	}
	return p.execute(s, pipeline.Request{Arguments: list, Input: []byte(input)})
}

func (p process) readList(name string) ([]byte, error) {
	if name == "-" {
		return pipeline.ReadList("stdin", p.stdin)
	}
	file, err := os.Open(name)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, usageError("%s: %v", name, cause.Err).WithHint("name a file that holds a list of steps; aimpipe call runs one op")
	}
	defer file.Close()
	return pipeline.ReadList(name, file)
}

func (p process) call(s *settings, args []string) int {
	if len(args) == 0 {
		return p.fail(exitInvalid, usageError("call needs an op").WithHint("aimpipe call describe lists them"))
	}
	params, err := assignments(args[1:])
	if err != nil {
		return p.fail(exitInvalid, err)
	}
	step := new(rawjson.Object).Add("op", rawjson.Quote(args[0])).Add("params", params).String()
	return p.execute(s, pipeline.Request{Arguments: []byte("[" + step + "]"), Literal: true})
}

// assignments turns k=text and k:=JSON into an object. An op converts text where a param's type says so.
func assignments(args []string) (string, error) {
	var object rawjson.Object
	seen := map[string]bool{}
	for _, arg := range args {
		name, value, ok := strings.Cut(arg, "=")
		name, isJSON := strings.CutSuffix(name, ":")
		switch {
		case !ok || name == "":
			return "", usageError("%q is not an assignment", arg).WithHint("write name=text or name:=JSON")
		case seen[name]:
			return "", usageError("%s is given twice", name).WithHint("give it once; write a list as name:=[...]")
		case isJSON && !json.Valid([]byte(value)):
			return "", usageError("the value of %s is not JSON: %s", name, rawjson.Preview(value)).
				WithHint(`quote it for the shell, as in '%s:={"a":1}', or write %[1]s=text`, name)
		case !isJSON:
			value = rawjson.Quote(value)
		}
		object.Add(name, value)
		seen[name] = true
	}
	return object.String(), nil
}

func (p process) execute(s *settings, request pipeline.Request) int {
	ctx, stop := untilSignal()
	defer stop()
	catalog, err := p.openCatalog(s)
	if err != nil {
		return p.fail(exitInvalid, err)
	}
	defer catalog.Close()
	progress := terminal.NewProgress(p.stderr)
	if request.Whole = true; !s.json && terminal.Is(p.stdout) && terminal.Is(p.stderr) {
		request.Caller.Progress = progress.Show
	}
	answer := catalog.Run(ctx, request)
	progress.Clear()
	return p.print(s, answer)
}

func (p process) print(s *settings, answer pipeline.Answer) int {
	text := answer.Text + "\n"
	switch {
	case !terminal.Is(p.stdout):
	case s.json:
		text = terminal.JSON(answer.Text) + "\n"
	default:
		// Windows' older console would show the codes as text.
		colour := p.getenv("NO_COLOR") == "" && p.getenv("TERM") != "dumb" && runtime.GOOS != "windows"
		text = terminal.Render(answer.Text, terminal.Width(p.stdout), colour)
	}
	_, err := fmt.Fprint(p.stdout, text)
	switch {
	case answer.Refused:
		return exitInvalid
	case err != nil:
		return p.fail(exitFailed, fmt.Errorf("the answer could not be printed: %w", err))
	case !answer.OK:
		return exitFailed
	}
	return exitOK
}
