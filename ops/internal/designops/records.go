package designops

import (
	"encoding/json"
	"strings"

	"aimpipe/design"
	"aimpipe/pipeline"
)

type field struct {
	Name        string  `json:"name"`
	Type        string  `json:"type" doc:"f64, f32, u8 to u64, i8 to i64, bool or String; or Option<T>, Vec<T> or [T; N] of these."`
	Description *string `json:"description,omitempty" doc:"If left out, a field of this name keeps its own."`
	Settable    *bool   `json:"settable,omitempty" doc:"Likewise."`
}

// Connector is a link, as params give it.
type Connector struct {
	Protocol  string `json:"protocol" doc:"Such as mqtt, knx or ws."`
	Direction string `json:"direction" enum:"outbound,inbound"`
	URL       string `json:"url" doc:"scheme://resource; {variant} stands for each key variant."`
	Retain    bool   `json:"retain,omitempty" doc:"For outbound MQTT: the broker keeps the last value for those who subscribe later."`
	QoS       *int64 `json:"qos,omitempty" min:"0" max:"2" doc:"For MQTT; 1 if left out."`
	Binary    string `json:"binary,omitempty" doc:"Only this binary has the link."`
}

// Buffer is a record's buffer, as params give it.
type Buffer struct {
	Buffer   string `json:"buffer" enum:"SpmcRing,SingleLatest,Mailbox" doc:"SpmcRing for a stream, SingleLatest for a state, Mailbox for a command."`
	Capacity *int64 `json:"capacity,omitempty" min:"0" doc:"For an SpmcRing: values a second times the seconds that a reader may lag."`
}

// OfRecord is the param that names a declared record.
type OfRecord struct {
	RecordName string `json:"record_name" alias:"name,record" doc:"The record's name in the design."`
}

// Replacing is the param that lets an add take the place of what is there.
type Replacing struct {
	Replace bool `json:"replace,omitempty" doc:"Replace the one of this name, which is otherwise an error."`
}

// RecordKeys are the keys of a new record.
type RecordKeys struct {
	Name string `json:"name" doc:"In PascalCase."`
	Buffer
	KeyPrefix     string                     `json:"key_prefix,omitempty" doc:"With its separator, such as \"temp.\"."`
	KeyVariants   []string                   `json:"key_variants,omitempty" doc:"Each live key is key_prefix + variant. Without key_prefix, whole keys that differ only after their last dot."`
	Fields        []field                    `json:"fields,omitempty"`
	Initial       map[string]json.RawMessage `json:"initial,omitzero" doc:"Its value at the start, by field."`
	ReadOnly      []string                   `json:"read_only,omitempty" doc:"The variants that clients may not write."`
	Hidden        []string                   `json:"hidden,omitempty" doc:"The variants that clients may neither read nor write."`
	Connectors    []Connector                `json:"connectors,omitempty"`
	Producers     []string                   `json:"producers,omitempty" doc:"Tasks that have the record as an output are added by themselves."`
	Consumers     []string                   `json:"consumers,omitempty" doc:"Likewise for inputs."`
	SchemaVersion *int64                     `json:"schema_version,omitempty" min:"0"`
	Serialization string                     `json:"serialization,omitempty" enum:"json,postcard,custom"`
	Observable    *struct {
		SignalField string `json:"signal_field"`
		Icon        string `json:"icon"`
		Unit        string `json:"unit"`
	} `json:"observable,omitempty"`
}

type addRecordParams struct {
	RecordKeys
	Reason
	Replacing
	StateFile
}

// splitKeys takes variants such as pump.cmd, which can name nothing in Rust, for whole keys.
func (k *RecordKeys) splitKeys() {
	if k.KeyPrefix != "" || len(k.KeyVariants) == 0 {
		return
	}
	prefix := k.KeyVariants[0][:strings.LastIndexByte(k.KeyVariants[0], '.')+1]
	variants := make([]string, len(k.KeyVariants))
	for i, key := range k.KeyVariants {
		variant, shared := strings.CutPrefix(key, prefix)
		if !shared {
			return
		}
		variants[i] = variant
	}
	k.KeyPrefix, k.KeyVariants = prefix, variants
}

func (p addRecordParams) change() design.Change {
	p.splitKeys()
	return design.Change{Type: "add_record", Reason: p.Description, Table: "records", Set: toJSON(p.RecordKeys), Replace: p.Replace}
}

type modifyBufferParams struct {
	OfRecord
	Buffer
	Reason
	StateFile
}

func (p modifyBufferParams) change() design.Change {
	change := design.Change{Type: "modify_buffer", Reason: p.Description, Table: "records", Name: &p.RecordName, Set: toJSON(p.Buffer)}
	if p.Capacity == nil {
		change.Remove = []string{"capacity"}
	}
	return change
}

type addConnectorParams struct {
	OfRecord
	Connector
	Reason
	StateFile
}

func (p addConnectorParams) change() design.Change {
	return design.Change{Type: "add_connector", Reason: p.Description, Table: "records.connectors", Name: &p.RecordName, Set: toJSON(p.Connector)}
}

// Fields is all the fields of a record.
type Fields struct {
	Fields []field `json:"fields" doc:"All of them, in order."`
}

type modifyFieldsParams struct {
	OfRecord
	Fields
	Reason
	StateFile
}

func (p modifyFieldsParams) change() design.Change {
	return design.Change{Type: "modify_fields", Reason: p.Description, Table: "records", Name: &p.RecordName, Set: toJSON(p.Fields)}
}

// Variants is all the live keys of a record.
type Variants struct {
	KeyVariants []string `json:"key_variants" doc:"All of them."`
	KeyPrefix   *string  `json:"key_prefix,omitempty" doc:"Stays as it is if left out."`
}

type modifyVariantsParams struct {
	OfRecord
	Variants
	Reason
	StateFile
}

func (p modifyVariantsParams) change() design.Change {
	return design.Change{Type: "modify_key_variants", Reason: p.Description, Table: "records", Name: &p.RecordName, Set: toJSON(p.Variants)}
}

func (o *Ops) recordOps() []*pipeline.Definition {
	return []*pipeline.Definition{
		proposing(o, pipeline.Op[addRecordParams, proposed]{
			Name:     "propose_add_record",
			Summary:  "Proposes a record: a value type, its buffer and its live keys.",
			Brief:    "propose_add_record(name,description,buffer:SingleLatest|SpmcRing,capacity?,key_variants,fields:[{name,type}])",
			Keywords: "design new create declare sensor",
			Example: `[{"op":"propose_add_record","params":{"name":"Humidity","description":"Readers need every sample","buffer":"SpmcRing","capacity":64,` +
				`"key_prefix":"humidity.","key_variants":["hall","attic"],"fields":[{"name":"percent","type":"f32"}]}}]`,
		}, plain),
		proposing(o, pipeline.Op[modifyBufferParams, proposed]{
			Name:     "propose_modify_buffer",
			Summary:  "Proposes another buffer or capacity for a record. Leaving out capacity removes it.",
			Keywords: "design resize grow ring change",
			Example:  `[{"op":"propose_modify_buffer","params":{"record_name":"Job","description":"The worker lags in bursts","buffer":"SpmcRing","capacity":64}}]`,
		}, plain),
		proposing(o, pipeline.Op[addConnectorParams, proposed]{
			Name:     "propose_add_connector",
			Summary:  "Proposes a link between a record and a broker or bus.",
			Keywords: "design mqtt knx websocket publish topic",
			Example: `[{"op":"propose_add_connector","params":{"record_name":"Temperature","description":"The dashboard reads MQTT",` +
				`"protocol":"mqtt","direction":"outbound","url":"mqtt://plant/{variant}"}}]`,
		}, plain),
		proposing(o, pipeline.Op[modifyFieldsParams, proposed]{
			Name:     "propose_modify_fields",
			Summary:  "Proposes a new list of fields for a record. For a single field, use propose_edit.",
			Keywords: "design struct members schema change",
			Example: `[{"op":"propose_modify_fields","params":{"record_name":"Alarm","description":"Operators sort by level",` +
				`"fields":[{"name":"text","type":"String"},{"name":"level","type":"u8"}]}}]`,
		}, plain),
		proposing(o, pipeline.Op[modifyVariantsParams, proposed]{
			Name:     "propose_modify_key_variants",
			Summary:  "Proposes a new list of live keys for a record. For a single variant, use propose_edit.",
			Keywords: "design prefix devices change",
			Example:  `[{"op":"propose_modify_key_variants","params":{"record_name":"Command","description":"A queue for urgent commands","key_variants":["inbox","parked","urgent"]}}]`,
		}, plain),
	}
}
