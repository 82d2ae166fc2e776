package aimx

import (
	"context"
	"encoding/json"

	"github.com/tidwall/gjson"

	"aimpipe/aimx/internal/wire"
)

// Graph is how an instance's records feed each other. It is shared: callers must not change it.
type Graph struct {
	Nodes []Node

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
	// Schema and OutboundLinks are passed on as AimX 4.0 gives them.
	Schema        json.RawMessage `json:"schema,omitempty"`
	OutboundLinks json.RawMessage `json:"outbound_links,omitempty"`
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

// Nodes returns the dependency graph, which is asked for once on each connection.
func (c Client) Nodes(ctx context.Context) (*Graph, error) {
	return readListings(ctx, c, (*listings).nodes)
}

// Edges returns the graph's flows of values.
func (c Client) Edges(ctx context.Context) ([]Edge, error) {
	return readListings(ctx, c, (*listings).edges)
}

// Order returns every key, inputs before what is derived from them. It is the shortest answer that has them all.
func (c Client) Order(ctx context.Context) ([]string, error) {
	return readListings(ctx, c, (*listings).keys)
}

func graphOf(nodes []Node) (*Graph, error) {
	g := &Graph{Nodes: nodes, index: make(map[string]int, len(nodes)), readers: map[string][]string{}}
	for i, n := range nodes {
		if n.Key == "" || n.Buffer == "" {
			return nil, wire.Malformed(string(wire.NodeList))
		}
		g.index[n.Key] = i
		for _, input := range n.Inputs() {
			g.readers[input] = append(g.readers[input], n.Key)
		}
	}
	return g, nil
}
