package cli

import (
	"context"
	"io"
	"log/slog"
	"strings"
	"testing"
	"time"

	"aimpipe/aimx/aimxtest"
	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/pipeline"
)

// unreadPipe blocks every write until it is closed.
type unreadPipe chan struct{}

func (pipe unreadPipe) Write([]byte) (int, error) {
	<-pipe
	return 0, io.ErrClosedPipe
}

func TestEveryCommandEndsOnASignalThoughNobodyReadsItsOutput(t *testing.T) {
	for command, want := range map[string]int{
		"check": 3, "tail settings": exitFailed, "record --to DIR": exitFailed, "monitor": exitFailed, "call get_record settings": exitFailed,
		"call --allow-writes get_record settings": exitFailed,
	} {
		t.Run(command, func(t *testing.T) {
			defer slog.SetDefault(slog.Default())
			rig.InMemory(t, func(t *testing.T) {
				const signalAfter = 5 * time.Second
				output := make(unreadPipe)
				p := process{
					stdout:      output,
					stderr:      output,
					getenv:      func(string) string { return "" },
					untilSignal: func() (context.Context, context.CancelFunc) { return context.WithTimeout(t.Context(), signalAfter) },
					dial:        rig.Dialer(t),
				}
				args := strings.Fields(strings.Replace(command, "DIR", rig.Dir(t), 1))
				start := time.Now()
				code := p.main(append(args, "--connect", aimxtest.Steady(t, "info").Endpoint(), "--discover-dir", t.TempDir()))
				if took := time.Since(start); code != want || took > signalAfter+timeToEnd+time.Second {
					t.Errorf("it ended with %d after %s", code, took)
				}
				// What was left behind can now run to its end.
				close(output)
				time.Sleep(time.Minute)
			})
		})
	}
}

func TestASignalDoesNotCutASlowRollbackShort(t *testing.T) {
	const writes, eachTakes = 3, 25 * time.Second
	undo := func(*pipeline.Call) (any, bool) {
		time.Sleep(eachTakes)
		return "put back", true
	}
	addOps := func(catalog *ops.Catalog) {
		catalog.Add(pipeline.Define(pipeline.Op[struct{}, bool]{Name: "put", Summary: "Is slow to put back.", Effect: pipeline.Write, Undoable: true,
			Run: func(c *pipeline.Call, _ struct{}) (bool, error) { return true, c.OnRollback(0, undo) }}))
	}
	rig.InMemory(t, func(t *testing.T) {
		signal, stop := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, stop)
		list := `[` + strings.Repeat(`"put",`, writes) + `{"op":"wait","seconds":60}]`
		testProcess{stdin: list, signal: signal, addOps: addOps}.run(t, "run", "--allow-writes", "--rollback", "-").
			mustBe(t, exitFailed, `"rolled_back":\["put back","put back","put back"\]`)
	})
}
