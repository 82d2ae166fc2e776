package sim

import (
	"errors"
	"fmt"
	"strings"
)

type node struct {
	Capacity *int   `json:"buffer_capacity"`
	Buffer   Buffer `json:"buffer_type"`
	Outbound bool   `json:"has_outbound_link"`
	Key      string `json:"key"`
	Origin   any    `json:"origin"`
	// AimX 4.0 adds these two. Its release notes name them, and do not give their shapes.
	Links  []string `json:"outbound_links,omitzero"`
	Schema string   `json:"schema,omitempty"`
	Taps   int      `json:"tap_count"`
}

// edge has a nil end for the outside of the database.
type edge struct {
	Type any     `json:"edge_type"`
	From *string `json:"from"`
	To   *string `json:"to"`
}

// variant is a Rust enum variant with fields, as serde writes it.
type variant map[string]variantFields

type variantFields struct {
	Address  string   `json:"address,omitempty"`
	Index    *int     `json:"index,omitempty"`
	Input    string   `json:"input,omitempty"`
	Inputs   []string `json:"inputs,omitempty"`
	Protocol string   `json:"protocol,omitempty"`
}

func (r *runningRecord) inputs() []string {
	if r.Transform == nil {
		return nil
	}
	return r.Transform.Inputs
}

func (r *runningRecord) tapCount() int {
	if r.Persist != "" {
		return len(r.Taps) + 1
	}
	return len(r.Taps)
}

// origin returns what feeds the record, as a node shows it and as edges.
func (r *runningRecord) origin() (any, []edge) {
	switch inputs := r.inputs(); {
	case len(inputs) == 1:
		return variant{"transform": {Input: inputs[0]}}, []edge{{Type: "transform", From: &inputs[0], To: &r.Key}}
	case len(inputs) > 1:
		var edges []edge
		for _, input := range inputs {
			edges = append(edges, edge{Type: "transform_join", From: &input, To: &r.Key})
		}
		return variant{"transform_join": {Inputs: inputs}}, edges
	case r.Inbound != "":
		protocol, _, _ := strings.Cut(r.Inbound, "://")
		return variant{"link": {Protocol: protocol, Address: r.Inbound}},
			[]edge{{Type: variant{"link": {Protocol: protocol}}, To: &r.Key}}
	case r.Source != nil && !r.Source.Unlisted:
		return "source", []edge{{Type: "source", To: &r.Key}}
	}
	return "passive", nil
}

func (in *Instance) nodes() []node {
	nodes := make([]node, len(in.records))
	for i, r := range in.records {
		origin, _ := r.origin()
		nodes[i] = node{
			Key: r.Key, Origin: origin, Buffer: r.Buffer, Capacity: r.ringCapacity(),
			Taps: r.tapCount(), Outbound: len(r.Outbound) > 0,
		}
		if r.Raw {
			nodes[i].Buffer = "unknown"
		}
		if in.hasStamps() {
			nodes[i].Schema, nodes[i].Links = r.Type[strings.LastIndex(r.Type, ":")+1:], []string{}
			for _, link := range r.Outbound {
				nodes[i].Links = append(nodes[i].Links, link.URL)
			}
		}
	}
	return nodes
}

func (in *Instance) edges() []edge {
	edges := []edge{}
	for _, r := range in.records {
		_, incoming := r.origin()
		edges = append(edges, incoming...)
		if len(r.Outbound) > 0 {
			edges = append(edges, edge{Type: variant{"link_out": {Protocol: "unknown"}}, From: &r.Key})
		}
		for index := range r.tapCount() {
			edges = append(edges, edge{Type: variant{"tap": {Index: &index}}, From: &r.Key})
		}
	}
	return edges
}

// sortRecords lists every key after its inputs.
func (in *Instance) sortRecords() ([]string, error) {
	order := make([]string, 0, len(in.records))
	finished := make(map[*runningRecord]bool, len(in.records))
	var visit func(r *runningRecord) error
	visit = func(r *runningRecord) error {
		if done, seen := finished[r]; done {
			return nil
		} else if seen {
			return errors.New("the transforms form a cycle through " + r.Key)
		}
		finished[r] = false
		for _, key := range r.inputs() {
			if in.byKey[key] == nil {
				return fmt.Errorf("record %s: its input %s is not a record", r.Key, key)
			}
			if err := visit(in.byKey[key]); err != nil {
				return err
			}
		}
		finished[r] = true
		order = append(order, r.Key)
		return nil
	}
	for _, r := range in.records {
		if err := visit(r); err != nil {
			return nil, err
		}
	}
	return order, nil
}
