package designops

import (
	"aimpipe/design"
	"aimpipe/pipeline"
)

type port struct {
	Record   string   `json:"record"`
	Variants []string `json:"variants,omitempty" doc:"None means all."`
}

// TaskKeys are the keys of a new task.
type TaskKeys struct {
	Name        string `json:"name" doc:"In snake_case."`
	Description string `json:"description" doc:"What it does; a confirm logs it in [[decisions]] too."`
	TaskType    string `json:"task_type,omitempty" enum:"transform,agent,source,tap"`
	Inputs      []port `json:"inputs,omitempty"`
	Outputs     []port `json:"outputs,omitempty"`
}

type addTaskParams struct {
	TaskKeys
	Replacing
	StateFile
}

func (p addTaskParams) change() design.Change {
	return design.Change{Type: "add_task", Reason: p.Description, Table: "tasks", Set: toJSON(p.TaskKeys), Replace: p.Replace}
}

// BinaryKeys are the keys of a new binary.
type BinaryKeys struct {
	Name               string   `json:"name" doc:"A crate's name."`
	Tasks              []string `json:"tasks,omitempty"`
	PersistDays        *int64   `json:"persist_days,omitempty" min:"1" doc:"Keep that many days of its values in SQLite, for history."`
	Counters           *bool    `json:"counters,omitempty" doc:"False builds it without the counters that diagnose reads."`
	VariantEnv         string   `json:"variant_env,omitempty" doc:"One program for many devices: its tasks run only for the variant in this environment variable."`
	ExternalConnectors []struct {
		Protocol string `json:"protocol"`
		EnvVar   string `json:"env_var" doc:"The variable that holds the broker's address."`
		Default  string `json:"default,omitempty"`
	} `json:"external_connectors,omitempty"`
}

type addBinaryParams struct {
	BinaryKeys
	Reason
	Replacing
	StateFile
}

func (p addBinaryParams) change() design.Change {
	return design.Change{Type: "add_binary", Reason: p.Description, Table: "binaries", Set: toJSON(p.BinaryKeys), Replace: p.Replace}
}

func (o *Ops) taskOps() []*pipeline.Definition {
	return []*pipeline.Definition{
		proposing(o, pipeline.Op[addTaskParams, proposed]{
			Name:     "propose_add_task",
			Summary:  "Proposes a task that reads and writes records. Their producers and consumers follow.",
			Keywords: "design new create source transform tap agent",
			Example: `[{"op":"propose_add_task","params":{"name":"raise_alarm","description":"Warns of overheating",` +
				`"inputs":[{"record":"Temperature"}],"outputs":[{"record":"Alarm"}]}}]`,
		}, plain),
		proposing(o, pipeline.Op[addBinaryParams, proposed]{
			Name: "propose_add_binary",
			Summary: "Proposes a binary: tasks that are deployed together. Of several, each has the keys that its tasks use, " +
				"the outbound links of those it writes and the inbound links of those it only reads.",
			Keywords: "design new create crate program deploy mesh station hub persistence",
			Example:  `[{"op":"propose_add_binary","params":{"name":"probe","description":"Runs beside the sensor","tasks":["temp_source"]}}]`,
		}, plain),
	}
}
