package live

import (
	"aimpipe/aimx"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

func (o *Ops) graphNodes() *pipeline.Definition {
	return graphOp(o, "graph_nodes", "Lists the records of the dependency graph, each with its origin and its taps.",
		func(g *aimx.Graph) []aimx.Node { return g.Nodes })
}

func (o *Ops) graphEdges() *pipeline.Definition {
	return graphOp(o, "graph_edges", "Lists the flows between records. A null end is the world outside the database.",
		func(g *aimx.Graph) []aimx.Edge { return g.Edges })
}

func (o *Ops) graphTopoOrder() *pipeline.Definition {
	return graphOp(o, "graph_topo_order", "Lists the keys in topological order, inputs before what is derived from them.",
		func(g *aimx.Graph) []string { return g.Order })
}

func graphOp[T any](o *Ops, name, summary string, part func(*aimx.Graph) []T) *pipeline.Definition {
	return quickRead(o, pipeline.Op[instance.Target, []T]{
		Name:     name,
		Summary:  summary,
		Keywords: "topology structure wiring",
		Example:  `[{"op":"` + name + `","top":5}]`,
	}, sendInfo, func(c *pipeline.Call, client aimx.Client, _ instance.Target) ([]T, error) {
		// The graph is kept, so only asking shows that the instance is still there.
		if _, _, err := client.Info(c); err != nil {
			return nil, err
		}
		graph, err := client.Graph(c)
		if err != nil {
			return nil, err
		}
		return append([]T{}, part(graph)...), nil
	})
}
