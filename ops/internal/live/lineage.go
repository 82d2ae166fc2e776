package live

import (
	"fmt"
	"strings"

	"aimpipe/aimx"
	"aimpipe/internal/mermaid"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

type lineageParams struct {
	instance.Named
	Mermaid bool `json:"mermaid,omitempty" doc:"Also draw it."`
	instance.Target
}

type relative struct {
	Kind string `json:"kind" enum:"record,source,tap,link"`
	Name string `json:"name" doc:"A record's key, a stage's name or an inbound link's URL."`
	Via  string `json:"via" doc:"The record that it feeds (upstream) or reads (downstream)."`
}

type lineageResult struct {
	Upstream   []relative `json:"upstream" doc:"Nearest first."`
	Downstream []relative `json:"downstream" doc:"Nearest first."`
	Mermaid    string     `json:"mermaid,omitempty"`
}

const kindRecord = "record"

func (o *Ops) lineage() *pipeline.Definition {
	return define(o, pipeline.Op[lineageParams, lineageResult]{
		Name:     "lineage",
		Summary:  "Traces what feeds a record and what depends on it. It follows transforms to the end, and includes sources, taps and links.",
		Brief:    "lineage",
		Keywords: "upstream downstream where comes from origin depends affected impact consumers who reads uses trace",
		Example:  `[{"op":"lineage","params":{"record_name":"sensor.temp"}}]`,
		Run:      instance.Reading(o.instances, lineage),
	})
}

func lineage(c *pipeline.Call, client aimx.Client, p lineageParams) (result lineageResult, err error) {
	// The graph is kept, so only asking shows that the instance is still there.
	if err := client.Ping(c); err != nil {
		return result, err
	}
	graph, err := client.Nodes(c)
	if err != nil {
		return result, err
	}
	up, err := trace(c, client, graph, p.RecordName, feeders)
	if err != nil {
		return result, err
	}
	down, err := trace(c, client, graph, p.RecordName, readers)
	if err != nil {
		return result, err
	}
	result = lineageResult{Upstream: distinct(up), Downstream: distinct(down)}
	if p.Mermaid {
		result.Mermaid = draw(p.RecordName, up, down)
	}
	return result, nil
}

// trace returns every connection in one direction, nearest first.
func trace(c *pipeline.Call, client aimx.Client, graph *aimx.Graph, start string,
	next func(*aimx.Graph, aimx.Record) []relative) (found []relative, err error) {
	seen := map[string]bool{start: true}
	for queue := []string{start}; len(queue) > 0; queue = queue[1:] {
		record, err := client.Record(c, queue[0])
		if isPartialForLackOfRoom(c, err, "stages go by their place, not their name, and several outbound links show as one") {
			record, err = client.Lookup(c, queue[0])
		}
		if err != nil {
			return nil, err
		}
		for _, r := range next(graph, record) {
			found = append(found, r)
			if r.Kind == kindRecord && !seen[r.Name] {
				seen[r.Name] = true
				queue = append(queue, r.Name)
			}
		}
	}
	return found, nil
}

func feeders(graph *aimx.Graph, r aimx.Record) (found []relative) {
	node, _ := graph.Node(r.Key)
	switch node.Origin.Kind() {
	case "source":
		return []relative{{"source", stageName(r.Stages(), "source", 0), r.Key}}
	case "link":
		url := node.Origin.Field("address")
		if !strings.Contains(url, "://") {
			url = node.Origin.Field("protocol") + "://" + url
		}
		return []relative{{"link", url, r.Key}}
	}
	for _, input := range node.Inputs() {
		found = append(found, relative{kindRecord, input, r.Key})
	}
	return found
}

func readers(graph *aimx.Graph, r aimx.Record) (found []relative) {
	for _, key := range graph.Derived(r.Key) {
		found = append(found, relative{kindRecord, key, r.Key})
	}
	node, _ := graph.Node(r.Key)
	stages := r.Stages()
	for i := range node.Taps {
		found = append(found, relative{"tap", stageName(stages, "tap", i), r.Key})
	}
	links := r.OutboundLinks
	if node.OutboundLink {
		links = max(links, 1)
	}
	for i := range links {
		found = append(found, relative{"link", stageName(stages, "link", i), r.Key})
	}
	return found
}

// stageName falls back to the stage's place, since only an instance with timings tells names.
func stageName(stages []aimx.Stage, kind string, index int) string {
	for _, stage := range stages {
		if stage.Type == kind && stage.Index == index && stage.Name != "" {
			return stage.Name
		}
	}
	return fmt.Sprintf("%s[%d]", kind, index)
}

// distinct lists a record once, however many ways lead to it.
func distinct(all []relative) []relative {
	kept, seen := []relative{}, map[string]bool{}
	for _, r := range all {
		if r.Kind != kindRecord || !seen[r.Name] {
			kept = append(kept, r)
		}
		seen[r.Name] = seen[r.Name] || r.Kind == kindRecord
	}
	return kept
}

func draw(start string, up, down []relative) string {
	var out strings.Builder
	out.WriteString("flowchart LR\n")
	ids, count := map[string]string{}, 0
	node := func(kind, name string) string {
		if id, ok := ids[name]; ok && kind == kindRecord {
			return id
		}
		id := fmt.Sprintf("n%d", count)
		count++
		if kind == kindRecord {
			ids[name] = id
			fmt.Fprintf(&out, "%s[\"%s\"]\n", id, mermaid.Text(name))
		} else {
			fmt.Fprintf(&out, "%s([\"%s %s\"])\n", id, kind, mermaid.Text(name))
		}
		return id
	}
	node(kindRecord, start)
	for _, r := range up {
		fmt.Fprintf(&out, "%s --> %s\n", node(r.Kind, r.Name), ids[r.Via])
	}
	for _, r := range down {
		fmt.Fprintf(&out, "%s --> %s\n", ids[r.Via], node(r.Kind, r.Name))
	}
	return out.String()
}
