package live

import (
	"context"

	"aimpipe/aimx"
	"aimpipe/internal/fleet"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

func (o *Ops) graphNodes() *pipeline.Definition {
	return graphOp(o, "graph_nodes", "Lists the records of the dependency graph, each with its origin and its taps.",
		func(client aimx.Client, ctx context.Context) ([]aimx.Node, error) {
			graph, err := client.Nodes(ctx)
			if err != nil {
				return nil, err
			}
			return graph.Nodes, nil
		})
}

func (o *Ops) graphEdges() *pipeline.Definition {
	return graphOp(o, "graph_edges", "Lists the flows between records. A null end is the world outside the database.",
		aimx.Client.Edges)
}

func (o *Ops) graphTopoOrder() *pipeline.Definition {
	return graphOp(o, "graph_topo_order", "Lists the keys in topological order, inputs before what is derived from them.",
		aimx.Client.Order)
}

func graphOp[T any](o *Ops, name, summary string, part func(aimx.Client, context.Context) ([]T, error)) *pipeline.Definition {
	return defineRead(o, pipeline.Op[instance.Target, []T]{
		Name:     name,
		Summary:  summary,
		Keywords: "topology structure wiring",
		Example:  `[{"op":"` + name + `","top":5}]`,
	}, sendInfo, func(c *pipeline.Call, in *fleet.Instance, _ instance.Target) ([]T, error) {
		// The graph is kept, so only asking shows that the instance is still there.
		if err := in.Client.Ping(c); err != nil {
			return nil, err
		}
		list, err := part(in.Client, c)
		return append([]T{}, list...), err
	})
}
