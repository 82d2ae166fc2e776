package live

import (
	"cmp"

	"aimpipe/aimx"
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
}

func newGreeting(info aimx.Info, records int) *greeting {
	return &greeting{info.Server, info.Version, append([]string{}, info.Permissions...), info.WritableRecords,
		info.MaxSubscriptions, info.Authenticated, records}
}

type instanceRow struct {
	Endpoint   string `json:"endpoint"`
	SocketPath string `json:"socket_path" doc:"The endpoint without unix://."`
	*greeting
}

func (o *Ops) discoverInstances() *pipeline.Definition {
	return pipeline.Define(pipeline.Op[struct{}, []instanceRow]{
		Name:     "discover_instances",
		Summary:  "Lists the running instances: the pinned one, and those with a socket in the discovery folders. It opens no serial port.",
		Brief:    "discover_instances→[{endpoint}]",
		Keywords: "find which databases servers devices nodes running fleet all",
		Example:  `[{"op":"discover_instances","select":"endpoint,protocol_version,record_count"}]`,
		Run:      func(c *pipeline.Call, _ struct{}) ([]instanceRow, error) { return o.discover(c), c.Err() },
	})
}

func (o *Ops) discover(c *pipeline.Call) []instanceRow {
	found, silent := o.instances.Discover(c)
	if len(silent) > 0 {
		c.Note("no answer from %s", instance.List(silent))
	}
	rows := make([]instanceRow, len(found))
	for i, f := range found {
		name := o.instances.Name(f.Endpoint)
		if rows[i].Endpoint, rows[i].SocketPath = name, name; name == "unix://"+f.Endpoint.Address {
			rows[i].SocketPath = f.Endpoint.Address
		}
		if f.Info != nil {
			rows[i].greeting = newGreeting(*f.Info, f.Records)
		} else {
			c.Note("%s is listed unopened, since opening a port can reset a board; get_instance_info opens it", name)
		}
	}
	return rows
}

type instanceInfo struct {
	Endpoint string `json:"endpoint"`
	greeting
}

func (o *Ops) getInstanceInfo() *pipeline.Definition {
	return quickRead(o, pipeline.Op[instance.Target, instanceInfo]{
		Name:     "get_instance_info",
		Summary:  "Gives an instance's protocol version, permissions and writable records.",
		Keywords: "version rights read-only reachable alive ping connect",
		Example:  `[{"op":"get_instance_info"}]`,
	}, sendInfo, info)
}

func info(c *pipeline.Call, client aimx.Client, p instance.Target) (instanceInfo, error) {
	info, records, err := client.Info(c)
	return instanceInfo{cmp.Or(p.Endpoint, c.Endpoint(), client.Endpoint().String()), *newGreeting(info, records)}, err
}
