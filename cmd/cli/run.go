package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/ops"
	"aimpipe/pipeline"
)

var runCommand = command{
	name: "run", arguments: "RUNBOOK|FILE|-", summary: "run a list of steps, in JSON or TOML",
	flags: []string{"set", "dry-run", "rollback", "reason", "format", "output"}, formats: rowFormats, run: process.run,
}

func (p process) run(s *settings) int {
	if len(s.args) != 1 {
		return p.refuse(s, usageError("run takes one file, a runbook's name, or - for stdin").WithHint("write aimpipe run [flags] FILE"))
	}
	input, err := p.assignments(s.inputs)
	if err != nil {
		return p.refuse(s, err)
	}
	list, err := p.readList(s.args[0])
	if err != nil {
		return p.print(s, &pipeline.Report{Err: fault.From(err), Refused: true})
	}
	return p.withCatalog(s, func(ctx context.Context, catalog *ops.Catalog) int {
		return p.print(s, p.execute(ctx, s, catalog, pipeline.Request{Arguments: list, Input: []byte(input)}))
	})
}

// readList takes a name that no file has, and that does not look like a file's, for a runbook's.
func (p process) readList(name string) ([]byte, error) {
	if name == "-" {
		return pipeline.ReadList("stdin", p.stdin)
	}
	if info, err := os.Stat(name); (err != nil || info.IsDir()) && !looksLikeFile(name) {
		return []byte(`{"runbook":` + rawjson.Quote(name) + `}`), nil
	}
	file, err := os.Open(name)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		// The name may be an endpoint with a password, before which --connect was forgotten.
		return nil, usageError("%s: %v", aimx.Redact(name), cause.Err).WithHint("name a file that holds a list of steps; aimpipe call runs one op")
	}
	defer file.Close()
	return pipeline.ReadList(name, file)
}

func looksLikeFile(name string) bool {
	name = strings.ToLower(name)
	return strings.ContainsAny(name, `/\`) || strings.HasSuffix(name, ".json") || strings.HasSuffix(name, ".toml")
}
