package live

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/fleet"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/sample"
	"aimpipe/internal/timespec"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

// metadata describes a row of list_records. The row itself is the instance's, so it may have more.
// It has less if the instance has no room for its list.
type metadata struct {
	RecordKey              string          `json:"record_key"`
	Name                   string          `json:"name,omitempty" doc:"The Rust type."`
	TypeID                 string          `json:"type_id,omitempty"`
	BufferType             string          `json:"buffer_type" enum:"spmc_ring,single_latest,mailbox,none,unknown"`
	BufferCapacity         uint64          `json:"buffer_capacity,omitempty"`
	Writable               bool            `json:"writable,omitempty"`
	Origin                 json.RawMessage `json:"origin,omitempty" doc:"source, passive, or an object for a transform or a link."`
	ProducerCount          int             `json:"producer_count,omitempty"`
	ConsumerCount          int             `json:"consumer_count,omitempty" doc:"Taps, and transforms that read it."`
	OutboundConnectorCount int             `json:"outbound_connector_count,omitempty"`
	ProducedCount          uint64          `json:"produced_count,omitempty"`
	ConsumedCount          uint64          `json:"consumed_count,omitempty"`
	DroppedCount           uint64          `json:"dropped_count,omitempty"`
	Occupancy              []uint64        `json:"occupancy,omitempty" doc:"[used, capacity]"`
	StageProfiling         []aimx.Stage    `json:"stage_profiling,omitempty"`
	PerSecond              float64         `json:"per_second,omitempty" doc:"With seconds: how many values a second it got meanwhile, if that can be known."`
	LastAt                 string          `json:"last_at,omitempty" doc:"When it last got a value, if that is known."`
}

type listParams struct {
	Seconds pipeline.Seconds `json:"seconds,omitempty" min:"0" max:"86400" doc:"Measures each record's per_second for that long."`
	instance.Target
}

type metadataList = pipeline.Raw[[]metadata]

func (o *Ops) listRecords() *pipeline.Definition {
	return defineRead(o, pipeline.Op[listParams, metadataList]{
		Name:     "list_records",
		Summary:  "Lists an instance's records with their metadata and counters. Type ids and stage timings show only with select.",
		Brief:    "list_records(seconds?)→[{record_key,buffer_type,dropped_count,per_second…}]",
		Keywords: "which records keys exist writable inventory names rate frequency fastest busiest silent",
		Example:  `[{"op":"list_records","where":"writable","select":"record_key,buffer_type"}]`,
		View: func(_ listParams, result string) string {
			return rawjson.Map(gjson.Parse(result), func(row gjson.Result) string {
				return rawjson.Without(row, "type_id", "stage_profiling", "record_id", "entity", "created_at")
			})
		},
		Waits: func(p listParams) time.Duration { return p.Seconds.Duration() },
	}, sendList, list)
}

func sendList(client aimx.Client, p listParams) (aimx.Client, bool) {
	if p.Seconds > 0 {
		return client, false
	}
	return client.SendRecords()
}

func list(c *pipeline.Call, in *fleet.Instance, p listParams) (metadataList, error) {
	if in.IsRecording() && p.Seconds > 0 {
		return "", fault.New(fault.CodeUnsupported, "a recording has no next seconds to measure").
			WithHint(`leave seconds out, or count values with stats(record_name:"#",since:"1m")`)
	}
	records, err := listing(c, in.Client)
	switch {
	case err != nil:
		return "", err
	case in.IsRecording():
		err = addLastUpdates(c, in, records)
	case p.Seconds > 0:
		records, err = withRates(c, in.Client, records, p.Seconds.Duration())
	}
	if err != nil {
		return "", err
	}
	return metadataRows(c, in.Client, records)
}

// listing returns the records, with less metadata if the instance has no room for its list. The caller may change them.
func listing(c *pipeline.Call, client aimx.Client) ([]aimx.Record, error) {
	records, err := client.Records(c)
	if !isPartialForLackOfRoom(c, err, "types, counters and timings are missing") {
		return slices.Clone(records), err
	}
	records, err = client.Index(c)
	return withKnownMetadata(c, client, records), err
}

// addLastUpdates gives each record the time of its last value, which a recording knows.
func addLastUpdates(c *pipeline.Call, in *fleet.Instance, records []aimx.Record) error {
	past, err := in.Past(c)
	if err != nil {
		return err
	}
	newest, err := past.Last(c, sample.Query{Keys: []string{"#"}, Optional: true}, 1)
	lastAt := map[string]time.Time{}
	for _, event := range newest {
		if event.Gap == nil {
			lastAt[event.Key] = event.At
		}
	}
	for i, r := range records {
		records[i].LastUpdate = cmp.Or(lastAt[r.Key], r.LastUpdate)
	}
	return err
}

// withKnownMetadata gives records of the index the Metadata that is known without the list.
func withKnownMetadata(c *pipeline.Call, client aimx.Client, records []aimx.Record) []aimx.Record {
	info, _, err := client.Info(c)
	for i, r := range records {
		row := new(rawjson.Object).Add("record_key", rawjson.Quote(r.Key)).Add("buffer_type", rawjson.Quote(r.Buffer))
		if r.Capacity > 0 {
			row.Add("buffer_capacity", strconv.FormatUint(r.Capacity, 10))
		}
		if err == nil {
			row.Add("writable", strconv.FormatBool(slices.Contains(info.WritableRecords, r.Key)))
		}
		records[i].Metadata = row.String()
	}
	return records
}

// metadataRows writes the records as rows. A running instance reports every record as passive, with
// no producer and no consumer, so those three fields are taken from the graph.
func metadataRows(c *pipeline.Call, client aimx.Client, records []aimx.Record) (metadataList, error) {
	graph, err := client.Nodes(c)
	switch {
	case fault.Is(err, fault.CodeUnsupported):
		c.Note("the instance has no graph, so origin and the producer and consumer counts may be wrong")
		graph = &aimx.Graph{}
	case isPartialForLackOfRoom(c, err, "so are the kinds of buffer, origins and consumers"):
		graph = &aimx.Graph{}
	case err != nil:
		return "", err
	}
	rows := make([]string, len(records))
	for i, r := range records {
		if !r.LastUpdate.IsZero() {
			r.Metadata = rawjson.With(gjson.Parse(r.Metadata), "last_at", rawjson.Quote(timespec.Format(r.LastUpdate, nil)))
		}
		node, ok := graph.Node(r.Key)
		if !ok {
			rows[i] = r.Metadata
			continue
		}
		producers := "1"
		if node.Origin.Kind() == "passive" {
			producers = "0"
		}
		row := new(rawjson.Object).Grow(len(r.Metadata) + len(node.Origin.RawMessage))
		row.Add("record_key", rawjson.Quote(r.Key))
		for key, value := range gjson.Parse(r.Metadata).All() {
			if name := key.Str; name != "record_key" && name != "origin" && name != "producer_count" && name != "consumer_count" {
				row.Add(name, value.Raw)
			}
		}
		rows[i] = row.Add("origin", string(node.Origin.RawMessage)).Add("producer_count", producers).
			Add("consumer_count", strconv.Itoa(node.Taps+len(graph.Derived(r.Key)))).String()
	}
	return metadataList(rawjson.List(rows)), nil
}
