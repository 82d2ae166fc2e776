package live

import (
	"path/filepath"
	"strings"

	"aimpipe/aimx"
	"aimpipe/internal/fleet"
	"aimpipe/internal/rawjson"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

const jsonMIME = "application/json"

type instancesResource struct {
	Instances []instanceRow `json:"instances"`
	Count     int           `json:"count"`
}

type instanceResource struct {
	SocketPath string `json:"socket_path"`
	instanceInfo
}

type recordsResource struct {
	SocketPath string       `json:"socket_path"`
	Records    metadataList `json:"records"`
	Count      int          `json:"count"`
}

// Resources returns the resources that show running instances.
func (o *Ops) Resources() []pipeline.Resource {
	return []pipeline.Resource{{
		URI: "aimdb://instances", Name: "Instances", Description: "The running instances.", MIME: jsonMIME,
		Read: func(c *pipeline.Call, _ string) ([]pipeline.Content, error) {
			rows, err := o.discover(c, discoverParams{})
			return asJSON(instancesResource{rows, len(rows)}, err)
		},
	}, {
		URI: "aimdb://instance/{+socket_path}", Name: "Instance", Description: "An instance's version and permissions.", MIME: jsonMIME,
		Read: func(c *pipeline.Call, path string) ([]pipeline.Content, error) {
			target := targetAt(path)
			result, err := instance.Opening(o.instances, info)(c, target)
			return asJSON(instanceResource{target.Endpoint, result}, err)
		},
	}, {
		URI: "aimdb://{+socket_path}/records", Name: "Records", Description: "An instance's records.", MIME: jsonMIME,
		List: o.socketPaths,
		Read: func(c *pipeline.Call, path string) ([]pipeline.Content, error) {
			target := targetAt(path)
			records, err := instance.Opening(o.instances, list)(c, listParams{Target: target})
			rows, _ := c.Rows(string(records))
			return asJSON(recordsResource{target.Endpoint, records, len(rows)}, err)
		},
	}}
}

// targetAt restores the slash that is easily dropped from aimdb://instance//tmp/aimdb.sock.
func targetAt(path string) instance.Target {
	if !strings.Contains(path, "://") && !filepath.IsAbs(path) {
		path = "/" + path
	}
	return instance.Target{Endpoint: path}
}

func (o *Ops) socketPaths(c *pipeline.Call) (paths []string) {
	probes, _ := o.instances.Scope(c).Discover(c, "") // only a tag can be wrong
	for _, f := range fleet.Answering(probes) {
		if f.Endpoint.Scheme == aimx.Unix {
			paths = append(paths, f.Endpoint.Address)
		} else {
			paths = append(paths, f.Endpoint.String())
		}
	}
	return paths
}

func asJSON(value any, err error) ([]pipeline.Content, error) {
	if err != nil {
		return nil, err
	}
	text, err := rawjson.Marshal(value)
	return []pipeline.Content{{MIME: jsonMIME, Text: text}}, err
}
