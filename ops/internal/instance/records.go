package instance

import (
	"context"
	"slices"
	"strings"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/pipeline"
)

// Filter returns the records that m selects, in their order.
func (m Matching) Filter(records []aimx.Record) []aimx.Record {
	if m.RecordKey == "" {
		return records
	}
	return slices.DeleteFunc(slices.Clone(records), func(r aimx.Record) bool {
		return !strings.Contains(r.Key, m.RecordKey) && !strings.Contains(r.Type, m.RecordKey) && !aimx.Matches(m.RecordKey, r.Key)
	})
}

// NoMatch is the error for when Filter has left none of the records.
func (m Matching) NoMatch(records []aimx.Record) *fault.Error {
	keys := make([]string, len(records))
	for i, r := range records {
		keys[i] = r.Key
	}
	return fault.New(fault.CodeNotFound, "no record's key or type contains %.200q", m.RecordKey).
		WithHint("%s", fault.Suggest(m.RecordKey, keys, "records"))
}

// IsListingTooLarge reports whether err says that a listing does not fit the instance's heap or its
// transport. If so, it notes what the op goes without.
func IsListingTooLarge(c *pipeline.Call, err error, missing string) bool {
	if !fault.Is(err, fault.CodeLimit) {
		return false
	}
	c.Note("%s: %s", missing, fault.Full(err))
	return true
}

// The build features of aimdb-core 1 that add the counters and the stage timings.
const (
	Counters = `"metrics"`
	Timings  = `"profiling"`
)

// BuildWith is [aimx.Traits.BuildWith] for the client's instance.
func BuildWith(ctx context.Context, client aimx.Client, featuresOfCore1 string) string {
	traits, _ := client.Traits(ctx) // If they cannot be had, the advice is for the newest version.
	return traits.BuildWith(featuresOfCore1)
}
