package cli

import (
	"context"
	"fmt"
	"slices"

	"aimpipe/cmd/cli/internal/render"
	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/ops"
	"aimpipe/pipeline"
)

var callCommand = command{
	name: "call", arguments: "OP [VALUE] [k=v ...]", summary: "run one op; k=v is text, k:=v is JSON, v may be @FILE",
	flags: []string{"dry-run", "rollback", "reason", "format", "output"}, formats: rowFormats, run: process.call, help: process.callHelp,
}

func (p process) call(s *settings) int {
	if len(s.args) == 0 {
		return p.refuse(s, usageError("call needs an op").WithHint("aimpipe call describe lists them"))
	}
	return p.withCatalog(s, func(ctx context.Context, catalog *ops.Catalog) int {
		op := s.args[0]
		params, err := p.assignments(nameValue(catalog, op, s.args[1:]))
		if err != nil {
			return p.refuse(s, err)
		}
		step := new(rawjson.Object).Add("op", rawjson.Quote(op)).Add("params", params).String()
		report := p.execute(ctx, s, catalog, pipeline.Request{Arguments: []byte("[" + step + "]"), Literal: true})
		if op == "drain_record" && report.OK() {
			report.Notes = append(report.Notes, drainEnds)
		}
		return p.print(s, report)
	})
}

const drainEnds = "a drain ends with its process, so the next call starts afresh and misses what comes in between: use watch"

// nameValue makes the first argument that is no assignment one to the op's first param.
func nameValue(catalog *ops.Catalog, op string, args []string) []string {
	i := slices.IndexFunc(args, func(arg string) bool { return !assignment.MatchString(arg) })
	if i < 0 {
		return args
	}
	info, found := findOp(catalog, op)
	if !found {
		return nil // the answer is that there is no such op
	}
	if first := render.FirstParam(info); first != "" {
		args = slices.Clone(args)
		args[i] = first + "=" + args[i]
	}
	return args
}

func findOp(catalog *ops.Catalog, name string) (pipeline.OpInfo, bool) {
	for _, op := range catalog.Ops() {
		if op.Name == name {
			return op, true
		}
	}
	return pipeline.OpInfo{}, false
}

// callHelp describes the op, even one that the flags withhold.
func (p process) callHelp(s *settings) int {
	catalog, err := p.openCatalog(&settings{Config: ops.Config{AllowWrites: true}})
	if err != nil {
		return p.refuse(s, err)
	}
	defer catalog.Close()
	info, found := findOp(catalog, s.args[0])
	if !found {
		var names []string
		for _, op := range catalog.Ops() {
			names = append(names, op.Name)
		}
		return p.refuse(s, usageError("there is no op %q", s.args[0]).WithHint("%s", fault.Suggest(s.args[0], names, "ops")))
	}
	fmt.Fprint(p.stdout, render.OpHelp(info))
	return exitOK
}
