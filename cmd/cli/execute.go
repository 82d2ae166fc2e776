package cli

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"strings"

	"aimpipe/cmd/cli/internal/render"
	"aimpipe/ops"
	"aimpipe/pipeline"
)

// rowFormats are what --format takes where the output is a list's.
var rowFormats = []string{"json", "csv"}

// withCatalog runs do until it ends or a signal comes, and then releases the instances.
func (p process) withCatalog(s *settings, do func(context.Context, *ops.Catalog) int) int {
	if _, err := pictureType(s.output); err != nil {
		return p.refuse(s, err)
	}
	return p.endingOnSignal(s, func(ctx context.Context) int {
		catalog, err := p.openCatalog(s)
		if err != nil {
			return p.refuse(s, err)
		}
		defer catalog.Close()
		defer s.table.Close()
		return do(ctx, catalog)
	})
}

// execute runs a list, and shows the progress of its waits to a person who watches.
func (p process) execute(ctx context.Context, s *settings, catalog *ops.Catalog, request pipeline.Request) *pipeline.Report {
	progress := render.NewProgress(p.stderr)
	defer progress.Clear()
	request.DryRun, request.Rollback = s.dryRun, s.rollback
	request.Reason = s.reason
	if s.format == "csv" {
		request.Caller.TakeRow = s.table.Add
	}
	if s.format == "" && render.IsTerminal(p.stdout) && render.IsTerminal(p.stderr) {
		request.Caller.Progress = progress.Show
	}
	s.mayBeWriting.Store(s.AllowWrites)
	defer s.mayBeWriting.Store(false)
	return catalog.Execute(ctx, request)
}

// print shows the report of run or call, and returns the exit code.
func (p process) print(s *settings, report *pipeline.Report) int {
	var err error
	switch {
	case s.format == "csv":
		err = p.printCSV(&s.table, report)
	case s.format == "" && render.IsTerminal(p.stdout):
		_, err = io.WriteString(p.stdout, render.Report(report, render.Width(p.stdout), p.hasColour()))
	default:
		err = p.printJSON(report)
	}
	switch {
	case report.Refused:
		return exitInvalid
	case err != nil:
		return p.fail(exitFailed, fmt.Errorf("the answer could not be printed: %w", err))
	}
	if err := savePictures(s.output, report); err != nil {
		return p.fail(exitFailed, err)
	}
	if !report.OK() || report.Partial() {
		return exitFailed
	}
	return exitOK
}

func (p process) hasColour() bool {
	// Windows' older console would show the codes as text.
	return p.getenv("NO_COLOR") == "" && p.getenv("TERM") != "dumb" && runtime.GOOS != "windows"
}

// printJSON also says on stderr that a result is partial, since a script may read only its values.
func (p process) printJSON(report *pipeline.Report) error {
	err := p.printEscaped(render.JSON, report.WriteJSON)
	if err == nil {
		_, err = fmt.Fprintln(p.stdout)
	}
	for i, step := range report.Steps {
		if step.Partial && len(step.Notes) > 0 {
			fmt.Fprintf(p.stderr, "aimpipe: step %d is partial: %s\n", i+1, render.Text(strings.Join(step.Notes, "; ")))
		}
	}
	return err
}

// printCSV prints the last step's rows. The errors and notes, for which they have no place, go to stderr.
func (p process) printCSV(table *render.Table, report *pipeline.Report) error {
	fmt.Fprint(p.stderr, render.Remarks(report))
	if len(report.Steps) == 0 {
		return nil
	}
	return p.printEscaped(render.Lines, func(w io.Writer) error { return table.WriteCSV(w, report.Steps[len(report.Steps)-1]) })
}

// printEscaped sends what write makes straight to a pipe, and to a terminal through escape.
func (p process) printEscaped(escape func(string) string, write func(io.Writer) error) error {
	if !render.IsTerminal(p.stdout) {
		return write(p.stdout)
	}
	var text strings.Builder
	if err := write(&text); err != nil {
		return err
	}
	_, err := io.WriteString(p.stdout, escape(text.String()))
	return err
}
