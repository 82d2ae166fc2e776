package cli

import (
	"errors"
	"io/fs"
	"os"

	"aimpipe/pipeline"
)

var runCommand = command{
	name: "run", arguments: "FILE|-", summary: "run a list of steps, in JSON or TOML",
	flags: []string{"set", "dry-run", "rollback"}, run: process.run,
}

func (p process) run(s *settings) int {
	if len(s.args) != 1 {
		return p.fail(exitInvalid, usageError("run takes one file, or - for stdin").WithHint("write aimpipe run [flags] FILE"))
	}
	input, err := assignments(s.inputs)
	if err != nil {
		return p.fail(exitInvalid, err)
	}
	list, err := p.readList(s.args[0])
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
