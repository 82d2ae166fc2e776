// Package model is the content of state.toml, and the Rust names that follow from it.
package model

// State is a whole design. Its JSON form has defaults filled in and unset keys null.
type State struct {
	Project   *Project   `json:"project"`
	Meta      Meta       `json:"meta"`
	Records   []Record   `json:"records"`
	Tasks     []Task     `json:"tasks"`
	Binaries  []Binary   `json:"binaries"`
	Decisions []Decision `json:"decisions"`
}

// Project names the generated crates.
type Project struct {
	Name    string  `json:"name"`
	Edition *string `json:"edition"`
}

// Meta holds timestamps as unchecked text, as AimDB's tools do.
type Meta struct {
	AimdbVersion string `json:"aimdb_version"`
	CreatedAt    string `json:"created_at"`
	LastModified string `json:"last_modified"`
}

// Values of Record.Buffer.
const (
	SpmcRing     = "SpmcRing"
	SingleLatest = "SingleLatest"
	Mailbox      = "Mailbox"
)

// Record is one value type and the live keys that hold it.
type Record struct {
	Name          string      `json:"name"`
	Buffer        string      `json:"buffer"`
	Capacity      *int64      `json:"capacity"`
	KeyPrefix     string      `json:"key_prefix"`
	KeyVariants   []string    `json:"key_variants"`
	Producers     []string    `json:"producers"`
	Consumers     []string    `json:"consumers"`
	SchemaVersion *int64      `json:"schema_version"`
	Serialization *string     `json:"serialization"`
	Observable    *Observable `json:"observable"`
	Fields        []Field     `json:"fields"`
	Connectors    []Connector `json:"connectors"`
}

// Observable names the field that stands for a record's signal.
type Observable struct {
	SignalField string `json:"signal_field"`
	Icon        string `json:"icon"`
	Unit        string `json:"unit"`
}

// Field is one member of a record's value.
type Field struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	Description string `json:"description"`
	Settable    bool   `json:"settable"`
}

// Values of Connector.Direction.
const (
	Outbound = "outbound"
	Inbound  = "inbound"
)

// Connector links a record to the outside; {variant} in URL stands for each key variant.
type Connector struct {
	Protocol  string `json:"protocol"`
	Direction string `json:"direction"`
	URL       string `json:"url"`
}

// Task reads and writes records.
type Task struct {
	Name        string `json:"name"`
	TaskType    string `json:"task_type"`
	Description string `json:"description"`
	Inputs      []Port `json:"inputs"`
	Outputs     []Port `json:"outputs"`
}

// Port is a task's input or output. No variants means all of them.
type Port struct {
	Record   string   `json:"record"`
	Variants []string `json:"variants"`
}

// Binary is a deployable set of tasks.
type Binary struct {
	Name               string              `json:"name"`
	Tasks              []string            `json:"tasks"`
	ExternalConnectors []ExternalConnector `json:"external_connectors"`
}

// ExternalConnector tells a binary where to find a broker.
type ExternalConnector struct {
	Protocol string `json:"protocol"`
	EnvVar   string `json:"env_var"`
	Default  string `json:"default"`
}

// Decision is one entry of the free-text log of choices.
type Decision struct {
	Record      string `json:"record"`
	Field       string `json:"field"`
	Chosen      string `json:"chosen"`
	Alternative string `json:"alternative"`
	Reason      string `json:"reason"`
	Timestamp   string `json:"timestamp"`
}
