package source

import (
	"context"
	"encoding/json"
	"slices"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/sample"
)

// This file ties a history file to the instance that writes it, or lets it stand in for that instance.

// findRenamed learns the instance's keys, and under which other names those of the query are stored.
// If the instance is down, the records can still be read by their stored names.
func (h *HistoryFile) findRenamed(ctx context.Context, q sample.Query) error {
	if !h.names.isUp(ctx) {
		return ctx.Err()
	}
	if h.names.newest == nil {
		newest := map[string]aimx.Value{}
		for name := range h.newest {
			rows, err := h.newestRows(ctx, aimx.Query{Name: name, Limit: 1})
			if err != nil {
				return err
			}
			for _, row := range rows {
				newest[name] = row.Value
			}
		}
		h.names.newest = newest
	}
	wanted, _ := expand(q, h.names.keys) // A pattern may still match a stored name.
	h.names.findRenamed(ctx, wanted)
	return nil
}

// newestRows answers a small query for one name as the instance would.
func (h *HistoryFile) newestRows(ctx context.Context, q aimx.Query) (stored []aimx.HistoryRow, err error) {
	var account memory.Account
	defer account.ReleaseAll()
	rows, err := h.lastRows(ctx, q, &account)
	for _, row := range rows {
		stored = append(stored, aimx.HistoryRow{Name: q.Name, Value: aimx.Value{At: row.At, Data: row.Data}})
	}
	return stored, err
}

// IsInstanceUp reports whether the instance that writes the file answers. It waits for it only once.
func (h *HistoryFile) IsInstanceUp(ctx context.Context) bool { return h.names.isUp(ctx) }

// FitsInstance reports whether the file holds the history of one of the instance's records. A program
// may run several instances, so it is not enough that the socket's owner writes the file.
func (h *HistoryFile) FitsInstance(ctx context.Context) bool {
	isStored := func(key string) bool { return h.names.hasTap(key) && h.has(h.nameOf(key)) }
	if !h.names.isUp(ctx) {
		return false
	}
	if slices.ContainsFunc(h.names.keys, isStored) {
		return true
	}
	return h.findRenamed(ctx, sample.Query{Keys: h.names.keys}) == nil && slices.ContainsFunc(h.names.keys, isStored)
}

// Get implements [aimx.StandIn], with the last value that was stored.
func (h *HistoryFile) Get(ctx context.Context, key string) (json.RawMessage, error) {
	last, err := h.Last(ctx, sample.Query{Keys: []string{key}}, 1)
	if err != nil {
		return nil, err
	}
	if len(last) == 0 || last[0].Key != key {
		return nil, h.notStored(key)
	}
	return last[0].Data, nil
}

// Reply implements [aimx.StandIn]. The file knows no more of the records than their names.
func (h *HistoryFile) Reply(_ context.Context, method string) (json.RawMessage, error) {
	if method != "record.list" {
		return nil, fault.New(fault.CodeUnsupported, "a history file has only values, and no graph").WithHint("list_records shows what it has")
	}
	var rows []string
	for _, name := range h.storedNames() {
		rows = append(rows, bareListingRow(name))
	}
	return json.RawMessage(rawjson.List(rows)), nil
}

// IsBoard implements [aimx.StandIn]. No board has SQLite.
func (h *HistoryFile) IsBoard(context.Context) bool { return false }

func (h *HistoryFile) notStored(key string) error {
	err := fault.New(fault.CodeNotFound, "no record %.200q", key)
	err.Key = key
	err.Known = h.storedNames()
	return err
}
