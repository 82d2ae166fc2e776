package designops

import (
	"aimpipe/design"
	"aimpipe/pipeline"
)

type removeRecordParams struct {
	OfRecord
	Cascade bool `json:"cascade,omitempty" doc:"Also remove it from the inputs and outputs of tasks."`
	OptionalReason
	StateFile
}

func (p removeRecordParams) change() design.Change {
	return design.Change{Type: "remove_record", Reason: p.Description, Table: "records", Name: &p.RecordName, Delete: true, Cascade: p.Cascade}
}

// OfTask is the param that names a task.
type OfTask struct {
	TaskName string `json:"task_name" alias:"name,task"`
}

type removeTaskParams struct {
	OfTask
	Cascade bool `json:"cascade,omitempty" doc:"Also remove it from binaries."`
	OptionalReason
	StateFile
}

func (p removeTaskParams) change() design.Change {
	return design.Change{Type: "remove_task", Reason: p.Description, Table: "tasks", Name: &p.TaskName, Delete: true, Cascade: p.Cascade}
}

// OfBinary is the param that names a binary.
type OfBinary struct {
	BinaryName string `json:"binary_name" alias:"name,binary"`
}

type removeBinaryParams struct {
	OfBinary
	Cascade bool `json:"cascade,omitempty" doc:"Also remove the connectors that are for it alone."`
	OptionalReason
	StateFile
}

func (p removeBinaryParams) change() design.Change {
	return design.Change{Type: "remove_binary", Reason: p.Description, Table: "binaries", Name: &p.BinaryName, Delete: true, Cascade: p.Cascade}
}

// Names are a record's names before and after.
type Names struct {
	OldName string `json:"old_name"`
	NewName string `json:"new_name"`
}

type renameParams struct {
	Names
	OptionalReason
	StateFile
}

func (p renameParams) change() design.Change {
	return design.Change{Type: "rename_record", Reason: p.Description, Table: "records", Name: &p.OldName, Set: toJSON(map[string]string{"name": p.NewName})}
}

// Warned is the result of a step that may break code.
type Warned struct {
	ProposalID string `json:"proposal_id"`
	Message    string `json:"message"`
	Warning    string `json:"warning"`
}

func (p proposed) warn(warning string) Warned { return Warned{p.ProposalID, p.Message, warning} }

type (
	removedRecord struct {
		Warned
		OfRecord
	}
	removedTask struct {
		Warned
		OfTask
	}
	removedBinary struct {
		Warned
		OfBinary
	}
	renamed struct {
		Warned
		Names
	}
)

func (o *Ops) removingOps() []*pipeline.Definition {
	return []*pipeline.Definition{
		proposing(o, pipeline.Op[removeRecordParams, removedRecord]{
			Name:     "remove_record",
			Summary:  "Proposes to remove a record. The tasks that use it are listed in breaks, and block the proposal unless they are changed too.",
			Keywords: "design delete drop",
			Example:  `[{"op":"remove_record","params":{"record_name":"Fahrenheit","cascade":true}}]`,
		}, func(p removeRecordParams, usual proposed) removedRecord {
			return removedRecord{usual.warn("its types and live keys go"), p.OfRecord}
		}),
		proposing(o, pipeline.Op[removeTaskParams, removedTask]{
			Name:     "remove_task",
			Summary:  "Proposes to remove a task. It leaves producers and consumers too.",
			Keywords: "design delete drop",
			Example:  `[{"op":"remove_task","params":{"task_name":"temp_logger","cascade":true}}]`,
		}, func(p removeTaskParams, usual proposed) removedTask {
			return removedTask{usual.warn("a function that you wrote for it stays in tasks.rs, uncalled"), p.OfTask}
		}),
		proposing(o, pipeline.Op[removeBinaryParams, removedBinary]{
			Name:     "remove_binary",
			Summary:  "Proposes to remove a binary.",
			Keywords: "design delete drop",
			Example:  `[{"op":"remove_binary","params":{"binary_name":"demo-app"}}]`,
		}, func(p removeBinaryParams, usual proposed) removedBinary {
			return removedBinary{usual.warn("its tasks and files stay"), p.OfBinary}
		}),
		proposing(o, pipeline.Op[renameParams, renamed]{
			Name:     "rename_record",
			Summary:  "Proposes another name for a record. Tasks and decisions follow.",
			Keywords: "design change",
			Example:  `[{"op":"rename_record","params":{"old_name":"Job","new_name":"WorkItem"}}]`,
		}, func(p renameParams, usual proposed) renamed {
			return renamed{usual.warn("its Rust types are renamed; its live keys stay"), p.Names}
		}),
	}
}
