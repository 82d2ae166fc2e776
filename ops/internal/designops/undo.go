package designops

import (
	"aimpipe/internal/fault"
	"aimpipe/pipeline"
)

func undoAlone() error {
	return fault.Invalid("an undo is a proposal by itself").WithHint("send propose_undo once, in a call with no other proposing step")
}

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
		if draftOf(c).id != "" {
			return proposed{}, undoAlone()
		}
		d, usual, err := o.join(c, p)
		if err == nil {
			d.undo = true
		}
		return usual, err
	})
}
