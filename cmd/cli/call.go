package cli

import (
	"aimpipe/internal/rawjson"
	"aimpipe/pipeline"
)

var callCommand = command{
	name: "call", arguments: "OP [k=v ...]", summary: "run one op; k=v is text, k:=v is JSON",
	flags: []string{"dry-run", "rollback"}, run: process.call,
}

func (p process) call(s *settings) int {
	if len(s.args) == 0 {
		return p.fail(exitInvalid, usageError("call needs an op").WithHint("aimpipe call describe lists them"))
	}
	params, err := assignments(s.args[1:])
	if err != nil {
		return p.fail(exitInvalid, err)
	}
	step := new(rawjson.Object).Add("op", rawjson.Quote(s.args[0])).Add("params", params).String()
	return p.execute(s, pipeline.Request{Arguments: []byte("[" + step + "]"), Literal: true})
}
