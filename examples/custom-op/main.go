// This program is aimpipe, with all its flags and commands, and two ops of its own.
package main

import (
	"encoding/json"
	"os"

	"aimpipe/aimx"
	"aimpipe/cmd/cli"
	"aimpipe/ops"
	"aimpipe/pipeline"
)

type params struct {
	RecordName string `json:"record_name" doc:"The record's key."`
	ops.Target
}

func size(c *pipeline.Call, db aimx.Client, p params) (int, error) {
	value, err := db.Get(c, p.RecordName, 0)
	return len(value), err
}

func halt(c *pipeline.Call, db aimx.Client, p params) (json.RawMessage, error) {
	return db.Set(c, p.RecordName, json.RawMessage(`{"n":0,"op":"halt"}`))
}

func addOps(catalog *ops.Catalog) {
	catalog.Add(pipeline.Define(pipeline.Op[params, int]{
		Name: "record_size", Summary: "Gives the size of a record's value as JSON, in bytes.", Run: ops.Reading(catalog, size),
	}), pipeline.Define(pipeline.Op[params, json.RawMessage]{
		Name: "halt", Summary: "Sends the command halt to a mailbox.", Effect: pipeline.Write, Run: ops.Writing(catalog, halt),
	}))
}

func main() { os.Exit(cli.Program{AddOps: addOps}.Run(os.Args[1:])) }
