package aimx

import (
	"context"
	"encoding/json"

	"github.com/tidwall/gjson"
)

// Graph is how an instance's records feed each other. It is shared: callers must not change it.
type Graph struct {
	Nodes []Node
	Edges []Edge
	// Order has every key, inputs before what is derived from them.
	Order []string

	index   map[string]int
	readers map[string][]string
}

// Node is a record in the graph.
type Node struct {
	Key          string  `json:"key"`
	Origin       Variant `json:"origin"` // source, passive, transform, transform_join or link
	Buffer       string  `json:"buffer_type"`
	Capacity     *uint64 `json:"buffer_capacity"`
	Taps         int     `json:"tap_count"`
	OutboundLink bool    `json:"has_outbound_link"`
}

// Edge is a flow of values. A nil end is the world outside the database.
type Edge struct {
	From *string `json:"from"`
	To   *string `json:"to"`
	Type Variant `json:"edge_type"` // source, link, transform, transform_join, tap or link_out
}

// Variant is a Rust enum as JSON: a name, or an object whose one key is the name.
type Variant struct{ json.RawMessage }

// Kind returns the variant's name.
func (v Variant) Kind() string {
	value := gjson.ParseBytes(v.RawMessage)
	if value.IsObject() {
		for name := range value.Keys() {
			return name.Str
		}
	}
	return value.Str
}

// Field returns a member of the variant's data as text, such as a link's "protocol".
func (v Variant) Field(name string) string {
	return gjson.GetBytes(v.RawMessage, "*."+gjson.Escape(name)).String()
}

// Inputs returns the keys that the record is derived from.
func (n Node) Inputs() []string {
	var keys []string
	for _, path := range []string{"transform.input", "transform_join.inputs"} {
		for _, key := range gjson.GetBytes(n.Origin.RawMessage, path).Array() {
			keys = append(keys, key.Str)
		}
	}
	return keys
}

// Node finds a record by its key.
func (g *Graph) Node(key string) (Node, bool) {
	i, ok := g.index[key]
	if !ok {
		return Node{}, false
	}
	return g.Nodes[i], true
}

// Derived returns the keys of the records that are computed directly from key.
func (g *Graph) Derived(key string) []string { return g.readers[key] }

// Graph returns the dependency graph, which is asked for once on each connection.
func (c Client) Graph(ctx context.Context) (*Graph, error) {
	return read(ctx, c, func(s *session) (*Graph, error) {
		return s.graphs.within(ctx, s.fixed(), func() (*Graph, error) { return s.fetchGraph(ctx) })
	})
}

func (s *session) fetchGraph(ctx context.Context) (*Graph, error) {
	g := &Graph{index: map[string]int{}, readers: map[string][]string{}}
	parts := []struct {
		method string
		into   any
		*request
	}{{method: "graph.nodes", into: &g.Nodes}, {method: "graph.edges", into: &g.Edges}, {method: "graph.topo_order", into: &g.Order}}
	for i := range parts {
		parts[i].request = s.start(parts[i].method, nil)
	}
	for _, part := range parts {
		raw, err := part.wait(ctx)
		if refused(err, "not_found", "method_not_found") {
			return nil, errorf(Unsupported, "the instance does not serve %s", part.method).WithHint("it needs aimdb-core 1.0 or later")
		}
		if err != nil {
			return nil, err
		}
		if json.Unmarshal(raw, part.into) != nil {
			return nil, malformed(part.method)
		}
	}
	for i, n := range g.Nodes {
		g.index[n.Key] = i
		for _, input := range n.Inputs() {
			g.readers[input] = append(g.readers[input], n.Key)
		}
	}
	return g, nil
}
