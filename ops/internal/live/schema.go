package live

import (
	"encoding/json"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/fleet"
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
	return defineRead(o, pipeline.Op[schemaParams, schemaResult]{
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

func querySchema(c *pipeline.Call, in *fleet.Instance, p schemaParams) (result schemaResult, err error) {
	record, err := in.Client.Lookup(c, p.RecordName)
	if err != nil {
		return result, err
	}
	values, err := firstValues(c, in.Client, record, p.Samples)
	if err != nil {
		return result, err
	}
	if len(values) < p.Samples {
		c.AddNote(fault.Partial("only %d of %d samples came in %s", len(values), p.Samples, instance.RingWait))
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
	result.Metadata, err = metadataOf(c, in.Client, record)
	return result, err
}

func metadataOf(c *pipeline.Call, client aimx.Client, known aimx.Record) (metadata schemaMetadata, err error) {
	record, err := client.Record(c, known.Key)
	// A WebSocket's topic need not be a key.
	if fault.Is(err, fault.CodeNotFound) || instance.IsListingTooLarge(c, err, "metadata is incomplete") {
		record, err = withKnownMetadata(c, client, []aimx.Record{known})[0], nil
	}
	if err != nil {
		return metadata, err
	}
	rows, err := metadataRows(c, client, []aimx.Record{record})
	if err != nil {
		return metadata, err
	}
	return metadata, json.Unmarshal([]byte(gjson.Get(string(rows), "0").Raw), &metadata)
}

// firstValues returns at least one value, and up to n.
func firstValues(c *pipeline.Call, client aimx.Client, record aimx.Record, n int) ([]json.RawMessage, error) {
	wait := instance.RingWait
	if n > 1 && (record.Buffer == aimx.Ring || record.Buffer == aimx.SingleLatest) {
		values, err := nextValues(c, client, record.Key, n)
		if len(values) > 0 || err != nil {
			return values, err
		}
		wait = 0
	}
	value, err := client.Get(c, record.Key, wait)
	return []json.RawMessage{value}, err
}

func nextValues(c *pipeline.Call, client aimx.Client, key string, n int) (values []json.RawMessage, err error) {
	follower, err := client.Follow(c, key)
	if err != nil {
		return nil, err
	}
	defer follower.Close()
	for timeout := time.After(instance.RingWait); len(values) < n; {
		select {
		case <-follower.Ready():
		case <-timeout:
			return values, nil
		case <-c.Done():
			return nil, c.Err()
		}
		events, _ := follower.Drain(n - len(values))
		for _, event := range events {
			if err := c.Hold(len(event.Data)); err != nil {
				return nil, err
			}
			if event.Gap == nil {
				values = append(values, event.Data)
			}
		}
	}
	return values, nil
}
