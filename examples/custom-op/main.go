// This program serves all of aimpipe's ops on stdio, and one of its own.
package main

import (
	"context"
	"log"
	"os"

	"aimpipe/aimx"
	"aimpipe/ops"
	"aimpipe/pipeline"
	"aimpipe/pipeline/mcpserve"
)

type params struct {
	RecordName string `json:"record_name" doc:"The record's key."`
	ops.Target
}

func main() {
	catalog, err := ops.Open(ops.Config{Connect: os.Getenv("AIMDB_CONNECT")})
	if err != nil {
		log.Fatal(err)
	}
	defer catalog.Close()
	catalog.Add(pipeline.Define(pipeline.Op[params, int]{
		Name:    "record_size",
		Summary: "Gives the size of a record's value as JSON, in bytes.",
		Run: ops.Reading(catalog, func(c *pipeline.Call, db aimx.Client, p params) (int, error) {
			value, err := db.Get(c, p.RecordName, 0)
			return len(value), err
		}),
	}))
	server := mcpserve.New(catalog.Registry, mcpserve.Options{Name: "custom-op", Version: "1"})
	if err := server.ServeStdio(context.Background(), os.Stdin, os.Stdout); err != nil {
		log.Print(err)
	}
}
