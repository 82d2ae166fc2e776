package cli

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"aimpipe/ops"
	"aimpipe/pipeline"
)

// startHTTP serves on a free port until the test ends, and returns the URL.
func startHTTP(t *testing.T, token string, args ...string) string {
	logger := slog.Default()
	stderr, stderrWriter := io.Pipe()
	p := process{
		stderr:      stderrWriter,
		getenv:      func(name string) string { return map[string]string{"AIMPIPE_HTTP_TOKEN": token}[name] },
		untilSignal: func() (context.Context, context.CancelFunc) { return context.WithCancel(t.Context()) },
	}
	var running sync.WaitGroup
	running.Go(func() {
		defer stderrWriter.Close()
		p.main(append(args, "--http", "127.0.0.1:0", "--discover-dir", t.TempDir()))
	})
	t.Cleanup(func() {
		running.Wait()
		slog.SetDefault(logger)
	})
	line, _ := bufio.NewReader(stderr).ReadString('\n')
	running.Go(func() { _, _ = io.Copy(io.Discard, stderr) })
	_, url, _ := strings.Cut(strings.TrimSpace(line), " at ")
	return url
}

func TestOverHTTPEveryChangeNeedsAToken(t *testing.T) {
	got := runProgram(t, "", "--demo", "--http", "127.0.0.1:0", "--allow-writes")
	if got.code != exitInvalid || !strings.Contains(got.stderr, "AIMPIPE_HTTP_TOKEN") {
		t.Errorf("--allow-writes without a token gave %+v", got)
	}
	const saveMemory = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"save_memory","arguments":{"entry":"a note"}}}`
	for token, want := range map[string]string{"": "a change needs a token", "secret": "written", "from-windows\r": "written"} {
		t.Run("token="+token, func(t *testing.T) {
			workspace := t.TempDir()
			request, err := http.NewRequest(http.MethodPost, startHTTP(t, token, "--workspace", workspace), strings.NewReader(saveMemory))
			if err != nil {
				t.Fatal(err)
			}
			request.Header.Set("Content-Type", "application/json")
			request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(token))
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			files, _ := os.ReadDir(workspace)
			if !strings.Contains(string(body), want) || (len(files) > 0) != (token != "") {
				t.Errorf("the workspace has %d files after %s", len(files), body)
			}
		})
	}
}

func TestTheProgramEndsWhateverAnOpDoes(t *testing.T) {
	const callHang = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"hang"}}` + "\n"
	for name, c := range map[string]struct {
		args         []string
		signal, took time.Duration
	}{
		"call, on a signal":             {[]string{"call", "hang"}, time.Second, 4 * time.Second},
		"the server, on a signal":       {nil, time.Second, 4 * time.Second},
		"the server, on a closed stdin": {nil, time.Hour, 11 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				hang := pipeline.Define(pipeline.Op[struct{}, bool]{Name: "hang", Summary: "Ignores its context.",
					Run: func(*pipeline.Call, struct{}) (bool, error) {
						<-t.Context().Done()
						return true, nil
					}})
				signal, send := context.WithCancel(t.Context())
				time.AfterFunc(c.signal, send)
				start := time.Now()
				got := testProcess{stdin: callHang, signal: signal, addOps: func(catalog *ops.Catalog) { catalog.Add(hang) }}.run(t, c.args...)
				if took := time.Since(start); took != c.took || !strings.Contains(got.stdout, "did not stop") {
					t.Errorf("it ended after %s with %+v", took, got)
				}
			})
		})
	}
}
