// This program uses each Go name that the docs of a release show. It stands for the programs that
// users have written, so it must go on compiling and working without an edit.
package main

import (
	"encoding/json"
	"os"

	"aimpipe/aimx"
	"aimpipe/cmd/cli"
	"aimpipe/ops"
	"aimpipe/pipeline"
)

type sizeParams struct {
	RecordName string `json:"record_name" alias:"key" doc:"The record's key."`
	Times      int    `json:"times,omitempty" default:"1" min:"1" max:"9" doc:"What to multiply the size by."`
	Unit       string `json:"unit,omitempty" enum:"bytes,octets" doc:"The unit."`
	ops.Target
}

func size(c *pipeline.Call, db aimx.Client, p sizeParams) (int, error) {
	value, err := db.Get(c, p.RecordName, 0)
	return len(value) * p.Times, err
}

type putParams struct {
	RecordName string          `json:"record_name" doc:"The record's key."`
	Value      json.RawMessage `json:"value" doc:"The new value."`
	ops.Target
}

func put(c *pipeline.Call, db aimx.Client, p putParams) (json.RawMessage, error) {
	undo := func(*pipeline.Call) (any, bool) { return map[string]string{"outcome": "forgotten"}, true }
	if err := c.OnRollback(0, undo); err != nil {
		return nil, err
	}
	return db.Set(c, p.RecordName, p.Value)
}

func addOps(catalog *ops.Catalog) {
	catalog.Add(pipeline.Define(pipeline.Op[sizeParams, int]{
		Name:    "record_size",
		Summary: "Gives the size of a record's value.",
		Run:     ops.Reading(catalog, size),
	}), pipeline.Define(pipeline.Op[putParams, json.RawMessage]{
		Name:     "put",
		Summary:  "Sets a record.",
		Effect:   pipeline.Write,
		Undoable: true,
		Verify:   func(*pipeline.Call, putParams) error { return nil },
		Preview:  func(_ *pipeline.Call, p putParams) (json.RawMessage, error) { return p.Value, nil },
		Run:      ops.Writing(catalog, put),
	}))
}

func main() { os.Exit(cli.Program{AddOps: addOps}.Run(os.Args[1:])) }
