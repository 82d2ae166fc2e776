package designops

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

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
			"Fields are inferred from a few values, and clients keep the rights that they have; tasks and outbound connectors are not imported.",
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
			lacking := current.Import(records).Keys
			readValues(c, client, byKind(records, lacking), valuesToImport, instance.RingWait)
			markHidden(c, client, slices.Concat(byKind(records, lacking)...))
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

// markHidden finds out which keys the instance does not let clients read. A program that is generated
// from the import must grant no more than the instance, so a right that cannot be confirmed is withheld.
func markHidden(c *pipeline.Call, client aimx.Client, keys []*design.ObservedKey) {
	traits, err := client.Traits(c)
	mayWaitForRing := err == nil && !traits.Board // on a board that would take one of the few reader slots
	unknown := make([]string, len(keys))
	sideBySide(keys, func(i int, k *design.ObservedKey) {
		if k.Value != nil {
			return
		}
		served, known := isServed(c, client, k, mayWaitForRing)
		if !known {
			served = k.Writable // an application does not make a key writable and then hide it
		}
		if !known && !served {
			unknown[i] = k.Key
		}
		k.Hidden = !served
	})
	unknown = slices.DeleteFunc(unknown, func(key string) bool { return key == "" })
	if len(unknown) > 0 {
		c.Note("%s are imported as hidden, since it cannot be told without harm whether the instance serves them: drop them from hidden if it does", fault.Join(unknown, 8))
	}
}

// isServed tries to read a key, if that leaves the application undisturbed. Only a refusal matters, and not the value.
func isServed(ctx context.Context, client aimx.Client, k *design.ObservedKey, mayWaitForRing bool) (served, known bool) {
	const refusalWait = 100 * time.Millisecond
	if k.Buffer != aimx.SingleLatest && (k.Buffer != aimx.Ring || !mayWaitForRing) {
		return false, false
	}
	_, err := client.Get(ctx, k.Key, refusalWait)
	served = err == nil || fault.Is(err, fault.CodeNoValue)
	return served, served || fault.Is(err, fault.CodeDenied)
}

// typedRecords lists the records that m selects. Only the full list has the Rust types, which name the design's records.
func typedRecords(c *pipeline.Call, client aimx.Client, m instance.Matching) ([]aimx.Record, error) {
	all, err := client.Records(c)
	if instance.IsListingTooLarge(c, err, "each key becomes a record named after it, since the Rust types could not be listed") {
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
