package live

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

type schemaParams struct {
	instance.Named
	IncludeExample bool `json:"include_example,omitempty" default:"true" doc:"Also give a value."`
	Samples        int  `json:"samples,omitempty" default:"1" min:"1" max:"1000" doc:"How many values to merge; it waits up to 3 s for them."`
	instance.Target
}

type schemaMetadata struct {
	TypeID                 string  `json:"type_id,omitempty"`
	BufferType             string  `json:"buffer_type"`
	BufferCapacity         *uint64 `json:"buffer_capacity"`
	Writable               *bool   `json:"writable,omitempty"`
	ProducerCount          *int    `json:"producer_count,omitempty"`
	ConsumerCount          *int    `json:"consumer_count,omitempty"`
	OutboundConnectorCount *int    `json:"outbound_connector_count,omitempty"`
}

type schemaResult struct {
	RecordName string          `json:"record_name"`
	Schema     json.RawMessage `json:"schema" doc:"A JSON Schema, inferred from the values seen."`
	Metadata   schemaMetadata  `json:"metadata"`
	InferredAt time.Time       `json:"inferred_at"`
	Example    json.RawMessage `json:"example,omitempty"`
}

func (o *Ops) querySchema() *pipeline.Definition {
	return quickRead(o, pipeline.Op[schemaParams, schemaResult]{
		Name:     "query_schema",
		Summary:  "Infers a record's JSON Schema from its values.",
		Brief:    "query_schema",
		Keywords: "fields field names types shape structure",
		Example:  `[{"op":"query_schema","params":{"record_name":"app.settings"}}]`,
	}, sendSample, querySchema)
}

func sendSample(client aimx.Client, p schemaParams) (aimx.Client, bool) {
	if p.Samples > 1 {
		return client, false
	}
	return client.SendGet(p.RecordName)
}

func querySchema(c *pipeline.Call, client aimx.Client, p schemaParams) (result schemaResult, err error) {
	record, err := client.Lookup(c, p.RecordName)
	if err != nil {
		return result, err
	}
	values, err := sample(c, client, record, p.Samples)
	if err != nil {
		return result, err
	}
	if len(values) < p.Samples {
		c.Note("only %d of %d samples came in %s", len(values), p.Samples, instance.RingWait)
	}
	var inferred observed
	for _, value := range values {
		if rawjson.TooDeep([]byte(value)) {
			return result, fault.New(fault.CodeLimit, "the value is nested deeper than the limit of %d", rawjson.MaxNesting).WithHint("read it with get_record")
		}
		inferred.add(gjson.ParseBytes(value))
	}
	result = schemaResult{RecordName: record.Key, Schema: json.RawMessage(inferred.schema()), InferredAt: time.Now().UTC()}
	if p.IncludeExample {
		result.Example = values[len(values)-1]
	}
	result.Metadata, err = metadataOf(c, client, record)
	return result, err
}

func metadataOf(c *pipeline.Call, client aimx.Client, known aimx.Record) (metadata schemaMetadata, err error) {
	record, err := client.Record(c, known.Key)
	// A WebSocket's topic need not be a key.
	if fault.Is(err, fault.CodeNotFound) || instance.NoRoom(c, err, "metadata is incomplete") {
		record, err = outlined(c, client, []aimx.Record{known})[0], nil
	}
	if err != nil {
		return metadata, err
	}
	rows, err := corrected(c, client, []aimx.Record{record})
	if err != nil {
		return metadata, err
	}
	return metadata, json.Unmarshal([]byte(gjson.Get(string(rows), "0").Raw), &metadata)
}

// sample returns at least one value, and up to n.
func sample(c *pipeline.Call, client aimx.Client, record aimx.Record, n int) (values []json.RawMessage, err error) {
	wait := instance.RingWait
	if n > 1 && (record.Buffer == aimx.Ring || record.Buffer == aimx.SingleLatest) {
		if values, err = follow(c, client, record.Key, n); len(values) > 0 || err != nil {
			return values, err
		}
		wait = 0
	}
	value, err := client.Get(c, record.Key, wait)
	return []json.RawMessage{value}, err
}

func follow(c *pipeline.Call, client aimx.Client, key string, n int) (values []json.RawMessage, err error) {
	subscription, err := client.Subscribe(c, key)
	if err != nil {
		return nil, err
	}
	defer subscription.Close()
	for end := time.After(instance.RingWait); len(values) < n; {
		select {
		case <-subscription.Ready():
		case <-end:
			return values, nil
		case <-c.Done():
			return nil, c.Err()
		}
		batch := subscription.Take(n - len(values))
		if batch.Ended != nil {
			return nil, batch.Ended
		}
		for _, value := range batch.Values {
			if err := c.Hold(len(value.Data)); err != nil {
				return nil, err
			}
			values = append(values, value.Data)
		}
	}
	return values, nil
}

// observed is all that was seen at one place in the values.
type observed struct {
	types   []string
	seen    int // values
	objects int
	names   []string
	fields  map[string]*observed
	items   *observed
}

func (o *observed) add(value gjson.Result) {
	kind := "null"
	switch {
	case value.IsObject():
		kind = "object"
		if o.objects++; o.fields == nil {
			o.fields = map[string]*observed{}
		}
		for key, member := range value.All() {
			if o.fields[key.Str] == nil {
				o.names, o.fields[key.Str] = append(o.names, key.Str), &observed{}
			}
			o.fields[key.Str].add(member)
		}
	case value.IsArray():
		if kind = "array"; o.items == nil {
			o.items = &observed{}
		}
		for element := range value.Values() {
			o.items.add(element)
		}
	case value.IsBool():
		kind = "boolean"
	case value.Type == gjson.String:
		kind = "string"
	case value.Type == gjson.Number && rawjson.IsInteger(value.Raw):
		kind = "integer"
	case value.Type == gjson.Number:
		kind = "number"
	}
	if o.seen++; !slices.Contains(o.types, kind) {
		o.types = append(o.types, kind)
	}
}

func (o *observed) schema() string {
	var out rawjson.Object
	var types []string
	for _, kind := range o.types {
		if kind != "integer" || !slices.Contains(o.types, "number") {
			types = append(types, rawjson.Quote(kind))
		}
	}
	if len(types) == 1 {
		out.Add("type", types[0])
	} else if len(types) > 1 {
		out.Add("type", rawjson.List(types))
	}
	if o.objects > 0 {
		var properties rawjson.Object
		var required []string
		for _, name := range o.names {
			if properties.Add(name, o.fields[name].schema()); o.fields[name].seen >= o.objects {
				required = append(required, rawjson.Quote(name))
			}
		}
		out.Add("properties", properties.String()).Add("required", rawjson.List(required))
	}
	if o.items != nil {
		if out.Add("items", o.items.schema()); o.items.seen == 0 {
			out.Add("description", `"The list was empty, so the type of its elements is unknown."`)
		}
	}
	return out.String()
}
