// Package model is the content of state.toml, and the Rust names that follow from it.
package model

import "aimpipe/internal/schema"

// State is a whole design. Its JSON form has defaults filled in and AimDB's unset keys null.
//
// The tags are the file's format. `key` says that a key is required, that it names its table
// within a list, or that it is kept when the list is set without it.
type State struct {
	Meta      Meta       `json:"meta" key:"required"`
	Project   *Project   `json:"project"`
	Records   []Record   `json:"records"`
	Tasks     []Task     `json:"tasks"`
	Binaries  []Binary   `json:"binaries"`
	Decisions []Decision `json:"decisions"`
}

// Origin is the position, from 1, that a table has in its list in the file; 0 for a new table.
// It follows the table through an edit, and so do the table's comments.
type Origin = schema.Origin

// Project names the generated crates.
type Project struct {
	Name    string  `json:"name" key:"required" doc:"stem of the crate names"`
	Edition *string `json:"edition" doc:"Rust edition; 2024 if unset"`
}

// Meta holds timestamps as unchecked text, as AimDB's tools do.
type Meta struct {
	AimdbVersion string `json:"aimdb_version" key:"required"`
	CreatedAt    string `json:"created_at" key:"required"`
	LastModified string `json:"last_modified" key:"required"`
}

// Values of Record.Buffer.
const (
	SpmcRing     = "SpmcRing"
	SingleLatest = "SingleLatest"
	Mailbox      = "Mailbox"
)

// Record is one value type and the live keys that hold it.
type Record struct {
	Origin        Origin         `json:"-"`
	Name          string         `json:"name" key:"required,names"`
	Buffer        string         `json:"buffer" key:"required" enum:"SpmcRing,SingleLatest,Mailbox"`
	Capacity      *int64         `json:"capacity" min:"0" doc:"values that an SpmcRing holds"`
	KeyPrefix     string         `json:"key_prefix"`
	KeyVariants   []string       `json:"key_variants" doc:"each live key is key_prefix + variant"`
	ReadOnly      []string       `json:"read_only,omitempty" key:"kept" doc:"the variants that clients may not write; aimpipe's own key"`
	Hidden        []string       `json:"hidden,omitempty" key:"kept" doc:"the variants that clients may neither read nor write; aimpipe's own key"`
	Producers     []string       `json:"producers" doc:"task names"`
	Consumers     []string       `json:"consumers" doc:"task names"`
	SchemaVersion *int64         `json:"schema_version" min:"0" max:"4294967295" doc:"1 if unset"`
	Serialization *string        `json:"serialization" enum:"json,postcard,custom" doc:"json if unset"`
	Initial       map[string]any `json:"initial,omitzero" doc:"its value at the start, by field; aimpipe's own key"`
	Observable    *Observable    `json:"observable"`
	Fields        []Field        `json:"fields"`
	Connectors    []Connector    `json:"connectors"`
}

// Observable names the field that stands for a record's signal.
type Observable struct {
	SignalField string `json:"signal_field" key:"required"`
	Icon        string `json:"icon" key:"required"`
	Unit        string `json:"unit" key:"required"`
}

// Field is one member of a record's value.
type Field struct {
	Origin      Origin `json:"-"`
	Name        string `json:"name" key:"required,names"`
	Type        string `json:"type" key:"required" doc:"f64, f32, u8 to u64, i8 to i64, bool or String; or Option<T>, Vec<T> or [T; N] of these"`
	Description string `json:"description" key:"kept"`
	Settable    bool   `json:"settable" key:"kept"`
}

// Values of Connector.Direction.
const (
	Outbound = "outbound"
	Inbound  = "inbound"
)

// Connector links a record to the outside; {variant} in URL stands for each key variant.
type Connector struct {
	Origin    Origin `json:"-"`
	Protocol  string `json:"protocol" key:"required"`
	Direction string `json:"direction" key:"required" enum:"outbound,inbound"`
	URL       string `json:"url" key:"required,names" doc:"scheme://resource; {variant} stands for each key variant"`
	Retain    bool   `json:"retain,omitempty" doc:"the MQTT broker keeps the last value for those who subscribe later; aimpipe's own key"`
	QoS       *int64 `json:"qos,omitempty" min:"0" max:"2" doc:"as in MQTT; 1 if unset; aimpipe's own key"`
	Binary    string `json:"binary,omitempty" doc:"only that binary has the link; aimpipe's own key"`
}

// Task reads and writes records.
type Task struct {
	Origin      Origin `json:"-"`
	Name        string `json:"name" key:"required,names"`
	TaskType    string `json:"task_type" enum:"transform,agent,source,tap" default:"transform"`
	Description string `json:"description"`
	Inputs      []Port `json:"inputs"`
	Outputs     []Port `json:"outputs"`
}

// Port is a task's input or output. No variants means all of them.
type Port struct {
	Origin   Origin   `json:"-"`
	Record   string   `json:"record" key:"required,names"`
	Variants []string `json:"variants" doc:"none means all"`
}

// Binary is a deployable set of tasks.
type Binary struct {
	Origin             Origin              `json:"-"`
	Name               string              `json:"name" key:"required,names"`
	Tasks              []string            `json:"tasks"`
	PersistDays        *int64              `json:"persist_days,omitempty" min:"1" max:"36500" doc:"keeps that many days of every key but mailboxes in SQLite; aimpipe's own key"`
	Counters           *bool               `json:"counters,omitempty" doc:"buffer counters and stage timings; true if unset; aimpipe's own key"`
	VariantEnv         string              `json:"variant_env,omitempty" doc:"its tasks run only for the variant in this environment variable; aimpipe's own key"`
	ExternalConnectors []ExternalConnector `json:"external_connectors"`
}

// ExternalConnector tells a binary where to find a broker.
type ExternalConnector struct {
	Origin   Origin `json:"-"`
	Protocol string `json:"protocol" key:"required,names"`
	EnvVar   string `json:"env_var" key:"required"`
	Default  string `json:"default"`
}

// Decision is one entry of the free-text log of choices.
type Decision struct {
	Origin      Origin `json:"-"`
	Record      string `json:"record" key:"required"`
	Field       string `json:"field" key:"required"`
	Chosen      string `json:"chosen" key:"required"`
	Alternative string `json:"alternative" key:"required"`
	Reason      string `json:"reason" key:"required"`
	Timestamp   string `json:"timestamp" key:"required"`
}
