package designops

import (
	"aimpipe/design"
	"aimpipe/pipeline"
)

func (o *Ops) proposeUndo() *pipeline.Definition {
	return define(o, pipeline.Op[StateFile, proposed]{
		Name: "propose_undo",
		Summary: "Proposes to put state.toml back, byte for byte, as it was before the last confirm. " +
			"Once that is confirmed, the next undo goes a step further back. It is a conflict if the file was edited since.",
		Brief:    "propose_undo",
		Keywords: "design revert restore previous take back",
		Example:  `[{"op":"propose_undo"}]`,
		Effect:   pipeline.Edit,
		Part:     proposalPart,
	}, func(c *pipeline.Call, _ workspace, p StateFile) (proposed, error) {
		return o.joinAlone(c, p, (*design.Workspace).ProposeUndo)
	})
}
