package live

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/fleet"
	"aimpipe/internal/rawjson"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

type greeting struct {
	ServerVersion    string   `json:"server_version"`
	ProtocolVersion  string   `json:"protocol_version" doc:"Of AimX."`
	Permissions      []string `json:"permissions"`
	WritableRecords  []string `json:"writable_records"`
	MaxSubscriptions *int     `json:"max_subscriptions"`
	Authenticated    bool     `json:"authenticated"`
	RecordCount      int      `json:"record_count"`

	InstanceName string          `json:"instance_name,omitempty" doc:"This and the next three need AimX 3.1 or later."`
	InstanceUID  string          `json:"instance_uid,omitempty"`
	AimDBVersion string          `json:"aimdb_version,omitempty"`
	Build        json.RawMessage `json:"build,omitempty" doc:"The application's name, version and revision, if it embeds them."`
}

func newGreeting(info aimx.Info, records int) *greeting {
	return &greeting{
		ServerVersion: info.Server, ProtocolVersion: info.Version, Permissions: append([]string{}, info.Permissions...),
		WritableRecords: info.WritableRecords, MaxSubscriptions: info.MaxSubscriptions, Authenticated: info.Authenticated, RecordCount: records,
		InstanceName: info.Name, InstanceUID: info.UID, AimDBVersion: info.CoreVersion, Build: info.Build,
	}
}

type instanceRow struct {
	*membership
	Endpoint   string `json:"endpoint"`
	SocketPath string `json:"socket_path" doc:"The endpoint without unix://."`
	*greeting
}

// membership is in the rows when there is a fleet, or when instances are required.
type membership struct {
	Name      string   `json:"name" doc:"A member's; else the endpoint."`
	Tags      []string `json:"tags"`
	Reachable *bool    `json:"reachable" doc:"Null for a serial port."`
}

type discoverParams struct {
	Tag      string `json:"tag,omitempty" doc:"Only the fleet's members that have this tag or name; * is every member."`
	Required bool   `json:"required,omitempty" doc:"Lists the pinned instance even if it does not answer, and fails if there is no instance."`
}

func (o *Ops) discoverInstances() *pipeline.Definition {
	return pipeline.Define(pipeline.Op[discoverParams, []instanceRow]{
		Name: "discover_instances",
		Summary: "Lists the running instances: the pinned one, and those with a socket in the discovery folders. " +
			"It lists every member of a fleet, reachable or not. It opens no serial port. A model sees a short form of each row; select gives any field.",
		Brief:    "discover_instances→[{endpoint}]",
		Keywords: "find which databases servers devices nodes running fleet all",
		Example:  `[{"op":"discover_instances","select":"endpoint,protocol_version,record_count"}]`,
		Check: func(p discoverParams) error {
			_, err := o.instances.Tagged(p.Tag)
			return err
		},
		ModelView: func(result string) string {
			return rawjson.Map(gjson.Parse(result), func(row gjson.Result) string {
				return row.Get("{name,tags,reachable,endpoint,protocol_version,record_count,instance_name}").Raw
			})
		},
		Run: o.discover,
	})
}

func (o *Ops) discover(c *pipeline.Call, p discoverParams) ([]instanceRow, error) {
	all, err := o.instances.Scope(c).Discover(c, p.Tag)
	if err != nil || c.Err() != nil {
		return nil, cmp.Or(err, c.Err())
	}
	rows := []instanceRow{}
	for _, f := range all {
		if f.Failure == "" || f.Name != "" || f.Required && p.Required {
			rows = append(rows, o.rowOf(c, f, p.Required || o.instances.HasMembers()))
		}
	}
	if len(rows) == 0 && p.Required {
		return nil, o.instances.NoneFound(all)
	}
	if failures := o.instances.Failures(all); failures != "" {
		c.Note("no answer from %s", failures)
	}
	return rows, nil
}

func (o *Ops) rowOf(c *pipeline.Call, f fleet.Probe, asMember bool) instanceRow {
	endpoint := o.instances.Name(f.Endpoint)
	row := instanceRow{Endpoint: endpoint, SocketPath: strings.TrimPrefix(endpoint, "unix://")}
	var reachable *bool
	switch {
	case f.Info != nil:
		row.greeting, reachable = newGreeting(*f.Info, f.Records), new(true)
	case f.Failure != "":
		reachable = new(false)
	default:
		c.Note("%s is listed unopened, since opening a port can reset a board; get_instance_info opens it", cmp.Or(f.Name, endpoint))
	}
	if asMember {
		row.membership = &membership{cmp.Or(f.Name, endpoint), append([]string{}, f.Tags...), reachable}
	}
	return row
}

type instanceInfo struct {
	Endpoint string `json:"endpoint"`
	greeting
}

func (o *Ops) getInstanceInfo() *pipeline.Definition {
	return defineRead(o, pipeline.Op[instance.Target, instanceInfo]{
		Name:     "get_instance_info",
		Summary:  "Gives an instance's protocol version, permissions and writable records.",
		Keywords: "version rights read-only reachable alive ping connect",
		Example:  `[{"op":"get_instance_info"}]`,
	}, sendInfo, info)
}

func info(c *pipeline.Call, in *fleet.Instance, p instance.Target) (instanceInfo, error) {
	info, records, err := in.Client.Info(c)
	return instanceInfo{cmp.Or(p.Endpoint, c.Endpoint(), in.Endpoint.String()), *newGreeting(info, records)}, err
}
