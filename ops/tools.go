package ops

import (
	"slices"

	"aimpipe/pipeline"
)

// What a model reads of the tools is sent with every turn. A test holds it to 950 tokens.

var publicOps = []string{"discover_instances", "list_records", "get_record", "describe", "recall"}

const publicHint = "the server runs with --public; describe lists what it offers"

const inspectIntro = `Read AimDB, a whole job in one call. ` +
	`Params and exprs (if, where) take $prev, $ID (a step's) or $item (under each), with .path. ` +
	`where, sort (-a), top and select (a,b) act on rows. Used results are hidden unless show. ` +
	`{each,steps:[…]} repeats steps.`

const inspectExample = "\nExample: " + `[{"op":"list_records","where":"dropped_count>0"},` +
	`{"op":"get_record","each":"$prev","params":{"record_name":"$item.record_key"}}]` + "\n"

func tools(config Config) []pipeline.Tool {
	inspect := pipeline.Tool{
		Name:   "inspect",
		Intro:  inspectIntro + " Ops take params.endpoint." + inspectExample,
		Fields: []string{"id", "each", "if", "steps", "where", "sort", "top", "select", "show", "continueOnError", "runbook"},
	}
	mutate := pipeline.Tool{
		Name: "mutate", Effect: pipeline.Write,
		Intro:  "Change AimDB: as inspect, plus ",
		Outro:  ". merge keeps other fields; dry_run previews; rollback undoes all on failure.",
		Fields: []string{"id", "each", "if", "steps", "where", "select", "dry_run", "rollback", "reason"},
	}
	design := pipeline.Tool{
		Name: "design", Effect: pipeline.Edit,
		Intro: "Edit the design: as inspect, plus (see describe) ",
		Off:   config.NoEdits,
		Outro: ". A call makes one proposal: show its diff; resolve it in a later call.",
	}
	if !config.AllowWrites {
		mutate.Off = "start aimpipe with --allow-writes"
	}
	if config.Public {
		inspect.Fields = slices.DeleteFunc(inspect.Fields, func(name string) bool { return name == "runbook" })
		inspect.Intro = inspectIntro + inspectExample
		mutate.Off = publicHint
		design.Off = publicHint
	}
	return []pipeline.Tool{inspect, mutate, design}
}
