package cli

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"aimpipe/cmd/cli/internal/recorder"
	"aimpipe/cmd/cli/internal/render"
	"aimpipe/cmd/cli/internal/tail"
	"aimpipe/ops"
)

var tailCommand = command{
	name: "tail", arguments: "PATTERN...", summary: "print values as they come, until a signal",
	flags: []string{"where", "format", "seconds", "tag"}, formats: rowFormats, run: process.tail,
}

func (p process) tail(s *settings) int {
	if len(s.args) == 0 {
		return p.refuse(s, usageError("tail needs a record's key or a pattern").WithHint("write one such as sensor.temp, 'sensor.*', or '#' for all"))
	}
	if err := s.validateSeconds(); err != nil {
		return p.refuse(s, err)
	}
	return p.withCatalog(s, func(ctx context.Context, catalog *ops.Catalog) int {
		instances, err := s.followed(ctx, catalog)
		if err != nil {
			return p.fail(exitInvalid, err)
		}
		ctx, cancel := s.forSeconds(ctx)
		defer cancel()
		err = tail.Run(ctx, instances, tail.Options{Patterns: s.args, Where: s.where, Format: s.format, Out: p.stdout, Colour: p.hasColour(),
			Say: func(message string) { fmt.Fprintln(p.stderr, "aimpipe:", render.Text(message)) }})
		switch {
		case err == nil || errors.Is(err, syscall.EPIPE):
			return exitOK
		case errors.Is(err, recorder.ErrRefused):
			return p.fail(exitInvalid, err)
		}
		return p.fail(exitFailed, err)
	})
}
