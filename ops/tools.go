package ops

import (
	"slices"

	"aimpipe/pipeline"
)

// What a model reads of the tools is sent with every turn. A test holds it to 900 tokens.

var publicOps = []string{"discover_instances", "list_records", "get_record", "describe", "recall"}

const publicHint = "the server runs with --public; describe lists what it offers"

const inspectIntro = `Read live AimDB instances; do a whole job in one call. ` +
	`Params and exprs (if, where) may hold $prev (last result), $ID (of a step) or $item (under each), with a .path. ` +
	`where, sort (-a), top and select (a,b) act on rows. Results used later are hidden unless show. ` +
	`{each,steps:[…]} repeats steps.`

const inspectExample = "\nExample: " + `[{"op":"list_records","where":"writable && buffer_type == 'single_latest'"},` +
	`{"op":"get_record","each":"$prev","params":{"record_name":"$item.record_key"}}]` + "\n"

func tools(config Config) []pipeline.Tool {
	inspect := pipeline.Tool{
		Name:   "inspect",
		Intro:  inspectIntro + " Live ops take params.endpoint." + inspectExample,
		Fields: []string{"id", "each", "if", "steps", "where", "sort", "top", "select", "show", "continueOnError", "runbook"},
	}
	mutate := pipeline.Tool{
		Name: "mutate", Effect: pipeline.Write,
		Intro:  "Change a live instance: all of inspect, plus ",
		Outro:  ". merge:true keeps the other fields. dry_run only shows the changes; rollback undoes them if a step fails.",
		Fields: []string{"id", "each", "if", "steps", "where", "select", "dry_run", "rollback"},
	}
	design := pipeline.Tool{
		Name: "design", Effect: pipeline.Edit,
		Intro: "Edit the design in .aimdb/: all of inspect, plus (describe for params) ",
		Outro: ". One call's edits form one proposal: show the user its diff, then resolve it.",
	}
	if !config.AllowWrites {
		mutate.Off = "start aimpipe with --allow-writes"
	}
	if config.Public {
		inspect.Fields = slices.DeleteFunc(inspect.Fields, func(name string) bool { return name == "runbook" })
		inspect.Intro, mutate.Off, design.Off = inspectIntro+inspectExample, publicHint, publicHint
	}
	return []pipeline.Tool{inspect, mutate, design}
}
