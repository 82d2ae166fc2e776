package designops

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"aimpipe/aimx"
	"aimpipe/design"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

// liveRecords lists the records that m selects, with their links if the instance shows its graph.
func liveRecords(c *pipeline.Call, client aimx.Client, m instance.Matching) ([]design.LiveRecord, error) {
	all, err := client.Records(c)
	if err != nil {
		return nil, err
	}
	records := m.Filter(all)
	if len(records) == 0 && m.RecordKey != "" {
		return nil, m.NoMatch(all)
	}
	graph, err := client.Graph(c)
	if err != nil {
		c.Note("the instance's graph could not be read: %v", err)
		graph = &aimx.Graph{}
	}
	live := make([]design.LiveRecord, len(records))
	for i, r := range records {
		live[i] = design.LiveRecord{Key: r.Key, Type: r.Type, Buffer: r.Buffer, Capacity: r.Capacity}
		if node, shown := graph.Node(r.Key); shown {
			live[i].Links = &design.LiveLinks{Inbound: node.Origin.Kind() == "link", Outbound: node.OutboundLink, Protocol: node.Origin.Field("protocol")}
		}
	}
	return live, nil
}

type validateParams struct {
	StateFile
	instance.Target
}

type validateResult struct {
	design.Comparison
	Workspace string `json:"workspace"`
}

func (o *Ops) compare(c *pipeline.Call, d *design.Design, target instance.Target) (design.Comparison, error) {
	return instance.Reading(o.Instances, func(c *pipeline.Call, client aimx.Client, _ instance.Target) (design.Comparison, error) {
		records, err := liveRecords(c, client, instance.Matching{})
		return d.Compare(records), err
	})(c, target)
}

func (o *Ops) validateAgainstInstance() *pipeline.Definition {
	return define(o, pipeline.Op[validateParams, validateResult]{
		Name:     "validate_against_instance",
		Summary:  "Compares the design with a running instance: its keys, buffers, capacities and links.",
		Keywords: "drift sync conflicts mismatch deployed check architecture",
		Example:  `[{"op":"validate_against_instance","where":"severity != 'info'"}]`,
		Rows:     "conflicts",
		Check:    instance.Check[validateParams](o.Instances),
	}, func(c *pipeline.Call, w workspace, p validateParams) (validateResult, error) {
		d, err := w.Load(c, p.StatePath)
		if err = cmp.Or(err, d.Require()); err != nil {
			return validateResult{}, err
		}
		comparison, err := o.compare(c, d, p.Target)
		return validateResult{comparison, w.dir}, err
	})
}

type importParams struct {
	instance.Matching
	StateFile
	instance.Target
}

type importResult struct {
	ProposalID string   `json:"proposal_id"`
	Message    string   `json:"message"`
	Keys       []string `json:"keys" doc:"The live keys that it declares."`
	Skipped    []string `json:"skipped" doc:"What it leaves out, and why."`
}

func (o *Ops) proposeImport() *pipeline.Definition {
	return define(o, pipeline.Op[importParams, importResult]{
		Name: "propose_import",
		Summary: "Proposes records for the live keys that the design lacks. " +
			"Fields are inferred from one value, as the widest type that fits; tasks and connectors are not imported.",
		Keywords: "design reverse engineer adopt existing running instance",
		Example:  `[{"op":"propose_import","params":{"record_key":"data.wide"}}]`,
		Effect:   pipeline.Edit,
		Part:     proposalPart,
		Check:    instance.Check[importParams](o.Instances),
	}, func(c *pipeline.Call, w workspace, p importParams) (importResult, error) {
		current, err := w.Load(c, p.StatePath)
		if err != nil {
			return importResult{}, err
		}
		records, err := instance.Reading(o.Instances, func(c *pipeline.Call, client aimx.Client, p importParams) ([]design.LiveRecord, error) {
			records, err := liveRecords(c, client, p.Matching)
			sample(c, client, records, current.Import(records).Keys)
			return records, err
		})(c, p)
		if err != nil {
			return importResult{}, err
		}
		imported := current.Import(records)
		if len(imported.Keys) == 0 {
			return importResult{}, pipeline.Errorf(pipeline.Conflict, "none of the %d live keys is left to import", len(records)).
				WithHint("%s", cmp.Or(pipeline.Join(imported.Skipped, 3), "validate_against_instance compares those that are declared"))
		}
		d, usual, err := o.join(c, p.StateFile)
		if err != nil {
			return importResult{}, err
		}
		d.imports = append(d.imports, records...)
		return importResult{usual.ProposalID, usual.Message, imported.Keys, imported.Skipped}, nil
	})
}

// sample gives the wanted records a value of their type, from the first of its keys that has one.
// A record that yields none is imported without fields, and reported so.
func sample(c *pipeline.Call, client aimx.Client, records []design.LiveRecord, wanted []string) {
	const together, triesPerType, patience = 16, 3, 15 * time.Second
	ctx, cancel := context.WithTimeout(c, patience)
	defer cancel()
	wanted = slices.Sorted(slices.Values(wanted))
	byType := map[string][]*design.LiveRecord{}
	for i, r := range records {
		if _, is := slices.BinarySearch(wanted, r.Key); is {
			byType[r.Type] = append(byType[r.Type], &records[i])
		}
	}
	var readers sync.WaitGroup
	turns := make(chan struct{}, together)
	for _, sameType := range byType {
		turns <- struct{}{}
		readers.Go(func() {
			defer func() { <-turns }()
			// Rings last, since they make us wait.
			slices.SortStableFunc(sameType, func(a, b *design.LiveRecord) int { return cmp.Compare(a.Capacity, b.Capacity) })
			for _, tried := range sameType[:min(len(sameType), triesPerType)] {
				if value, err := client.Get(ctx, tried.Key, instance.RingWait); err == nil {
					for _, r := range sameType {
						r.Sample = value
					}
					return
				}
			}
		})
	}
	readers.Wait()
}
