package designops

import (
	"cmp"
	"maps"
	"slices"

	"aimpipe/aimx"
	"aimpipe/design"
	"aimpipe/internal/fault"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

// valuesToImport is how many keys of one type are read. More than one can show an Option or an array.
const valuesToImport = 3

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
			"Fields are inferred from a few values, as the widest type that fits; tasks and outbound connectors are not imported.",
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
		records, err := instance.Reading(o.Instances, func(c *pipeline.Call, client aimx.Client, p importParams) ([]design.ObservedKey, error) {
			listed, err := typedRecords(c, client, p.Matching)
			if err != nil {
				return nil, err
			}
			records := observedKeys(c, client, listed)
			readValues(c, client, byKind(records, current.Import(records).Keys), valuesToImport, instance.RingWait)
			return records, nil
		})(c, p)
		if err != nil {
			return importResult{}, err
		}
		imported := current.Import(records)
		if len(imported.Keys) == 0 {
			return importResult{}, fault.New(fault.CodeConflict, "none of the %d live keys is left to import", len(records)).
				WithHint("%s", cmp.Or(fault.Join(imported.Skipped, 3), "validate_against_instance compares those that are declared"))
		}
		d, usual, err := o.join(c, p.StateFile)
		if err != nil {
			return importResult{}, err
		}
		d.imports = append(d.imports, records...)
		return importResult{usual.ProposalID, usual.Message, imported.Keys, imported.Skipped}, nil
	})
}

// typedRecords lists the records that m selects. Only the full list has the Rust types, which name the design's records.
func typedRecords(c *pipeline.Call, client aimx.Client, m instance.Matching) ([]aimx.Record, error) {
	all, err := client.Sparing().Records(c)
	if instance.NoRoom(c, err, "each key becomes a record named after it, since the Rust types could not be listed") {
		all, err = client.Index(c)
	}
	if err != nil {
		return nil, err
	}
	records := m.Filter(all)
	if len(records) == 0 && m.RecordKey != "" {
		return nil, m.NoMatch(all)
	}
	return records, nil
}

// byKind groups the wanted records by the type of their values.
func byKind(records []design.ObservedKey, wanted []string) [][]*design.ObservedKey {
	wanted = slices.Sorted(slices.Values(wanted))
	groups := map[string][]*design.ObservedKey{}
	for i, r := range records {
		if _, is := slices.BinarySearch(wanted, r.Key); is {
			groups[r.Kind()] = append(groups[r.Kind()], &records[i])
		}
	}
	return slices.Collect(maps.Values(groups))
}
