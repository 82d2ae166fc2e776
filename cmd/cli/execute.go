package cli

import (
	"fmt"
	"runtime"

	"aimpipe/cmd/cli/internal/terminal"
	"aimpipe/pipeline"
)

func (p process) execute(s *settings, request pipeline.Request) int {
	ctx, stop := untilSignal()
	defer stop()
	catalog, err := p.openCatalog(s)
	if err != nil {
		return p.fail(exitInvalid, err)
	}
	defer catalog.Close()
	progress := terminal.NewProgress(p.stderr)
	request.Whole, request.DryRun, request.Rollback = true, s.dryRun, s.rollback
	if !s.json && terminal.Is(p.stdout) && terminal.Is(p.stderr) {
		request.Caller.Progress = progress.Show
	}
	answer := catalog.Run(ctx, request)
	progress.Clear()
	return p.print(s, answer)
}

func (p process) print(s *settings, answer pipeline.Answer) int {
	text := answer.Text + "\n"
	switch {
	case !terminal.Is(p.stdout):
	case s.json:
		text = terminal.JSON(answer.Text) + "\n"
	default:
		// Windows' older console would show the codes as text.
		colour := p.getenv("NO_COLOR") == "" && p.getenv("TERM") != "dumb" && runtime.GOOS != "windows"
		text = terminal.Render(answer.Text, terminal.Width(p.stdout), colour)
	}
	_, err := fmt.Fprint(p.stdout, text)
	switch {
	case answer.Refused:
		return exitInvalid
	case err != nil:
		return p.fail(exitFailed, fmt.Errorf("the answer could not be printed: %w", err))
	case !answer.OK:
		return exitFailed
	}
	return exitOK
}
