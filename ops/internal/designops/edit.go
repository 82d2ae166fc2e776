package designops

import (
	"encoding/json"

	"aimpipe/design"
	"aimpipe/internal/fault"
	"aimpipe/pipeline"
)

type editParams struct {
	Table   string                     `json:"table,omitempty" enum:"meta,project,records,records.observable,records.fields,records.connectors,tasks,tasks.inputs,tasks.outputs,binaries,binaries.external_connectors,decisions"`
	Name    *string                    `json:"name,omitempty" alias:"record_name" doc:"The record, task or binary."`
	Item    *string                    `json:"item,omitempty" doc:"Within it: a field's name, a connector's url, an input's or output's record, an external connector's protocol."`
	Index   *int                       `json:"index,omitempty" min:"0" doc:"Picks by position in the file instead, as for a decision or one of two namesakes."`
	Set     map[string]json.RawMessage `json:"set,omitempty" doc:"Keys of state.toml and their values."`
	Remove  []string                   `json:"remove,omitempty" doc:"Keys to remove."`
	Append  map[string][]string        `json:"append,omitempty" doc:"Texts to add to lists, such as {\"key_variants\":[\"attic\"]}."`
	Drop    map[string][]string        `json:"drop,omitempty" doc:"Texts to take out of lists."`
	Delete  bool                       `json:"delete,omitempty" doc:"Remove the whole table."`
	Cascade bool                       `json:"cascade,omitempty" doc:"With delete: also remove what refers to it."`
	Merge   bool                       `json:"merge,omitempty" doc:"In place of all other params: join the two sides of the conflicts that a git merge has left in state.toml."`
	OptionalReason
	StateFile
}

func (p editParams) change() design.Change {
	return design.Change{
		Type: "edit", Reason: p.Description, Table: p.Table, Name: p.Name, Item: p.Item, Index: p.Index,
		Set: toJSON(p.Set), Remove: p.Remove, Append: p.Append, Drop: p.Drop, Delete: p.Delete, Cascade: p.Cascade,
	}
}

func (o *Ops) proposeEdit() *pipeline.Definition {
	return proposing(o, pipeline.Op[editParams, proposed]{
		Name: "propose_edit",
		Summary: "Proposes to set or remove any keys of one table of state.toml. " +
			"If nothing picks one from a list of tables, set adds a new one. Setting a name renames, and references follow.",
		Keywords: "design change project field variant connector decision description settable observable serialization rename delete git merge conflict",
		Example: `[{"op":"propose_edit","params":{"table":"project","set":{"name":"plant"}}},` +
			`{"op":"propose_edit","params":{"table":"records.fields","name":"Alarm","set":{"name":"level","type":"u8"}}},` +
			`{"op":"propose_edit","params":{"table":"records.fields","name":"Alarm","item":"text","set":{"description":"For the operator"}}},` +
			`{"op":"propose_edit","params":{"table":"records","name":"Command","append":{"key_variants":["urgent"]}}}]`,
		Run: func(c *pipeline.Call, p editParams) (proposed, error) {
			if p.Merge == (p.Table != "") {
				return proposed{}, fault.Invalid("give either table or merge").WithHint("table names what to edit, such as records; merge resolves the conflicts of a git merge")
			}
			if p.Merge {
				return o.joinAlone(c, p.StateFile, (*design.Workspace).ProposeMerge)
			}
			return o.addChange(c, p)
		},
	}, plain)
}
