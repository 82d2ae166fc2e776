//go:build unix

package design

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"aimpipe/internal/fault"
)

func TestWhatWasShownIsApplied(t *testing.T) {
	p := greenhouse(t)
	before := p.get(StatePath)
	proposal := must(p.propose(`{'table':'records','name':'Moisture','set':{'capacity':256}}`))
	if !strings.Contains(proposal.Diff, "\n-capacity = 64 # a minute's worth\n+capacity = 256 # a minute's worth\n") || p.get(StatePath) != before {
		t.Fatal(proposal.Diff)
	}
	wantEqual(t, proposal.Files, `['.aimdb/state.toml','.aimdb/architecture.mermaid','src/generated_schema.rs']`)

	p.put(StatePath, before+"# later\n")
	_, err := p.confirm(proposal.ID)
	wantError(t, err, "conflict", "has changed")
	if p.get(StatePath) != before+"# later\n" || p.get("src/generated_schema.rs") != "" {
		t.Fatal("a conflict wrote something")
	}

	p.put(StatePath, before)
	done := must(p.reopen(Options{}).confirm(proposal.ID)) // it outlived the failure and the restart
	want := strings.NewReplacer("= 64", "= 256", `last_modified = "2026-03-01T08:00:00Z"`, `last_modified = "`+done.State.Meta.LastModified+`"`).Replace(before)
	if p.get(StatePath) != want || done.State.Meta.LastModified == done.State.Meta.CreatedAt || !strings.Contains(p.get(done.Rust.Path), "capacity: 256") {
		t.Error(p.get(StatePath))
	}
	_, err = p.confirm(proposal.ID)
	wantError(t, err, "not_found", "resolved already")
}

// The text is what the first release stored, and must stay readable.
func TestStoredProposals(t *testing.T) {
	p := newProject(t, "")
	first := fmt.Sprintf(`{"version":1,"id":"prop-1","change_type":"edit","created_at":"then","state_path":".aimdb/state.toml","changes":[],"base":"none","text":%q,"diff":""}`, meta+"# kept\n")
	p.put(".aimdb/local/prop-1.json", first)
	p.put(".aimdb/local/prop-2.json", `{"version":3,"text":{}}`)
	p.put(".aimdb/local/prop-3.json", first[:50])
	_, err := p.confirm("prop-2")
	wantError(t, err, "invalid", "newer release")
	_, err = p.confirm("prop-3")
	wantError(t, err, "invalid", "damaged")
	wantError(t, p.Discard(t.Context(), "../state"), "not_found", "prop-1, prop-2, prop-3")
	must(0, p.Discard(t.Context(), "prop-3"))
	if must(p.confirm("prop-1")); !strings.HasSuffix(p.get(StatePath), "# kept\n") {
		t.Error(p.get(StatePath))
	}
	for i := range maxPending {
		p.put(fmt.Sprintf(".aimdb/local/prop-0%03d.json", i), first)
	}
	id := must(p.propose(addPump)).ID
	if ids := must(p.PendingIDs()); len(ids) != maxPending || ids[0] != "prop-0002" || !slices.Contains(ids, id) {
		t.Errorf("the oldest should go: %v", ids)
	}
}

func TestModeAndSymlinkSurvive(t *testing.T) {
	p := newProject(t, "")
	p.put("shared/design.toml", meta)
	must(0, os.Chmod(p.path("shared/design.toml"), 0o660))
	must(0, os.Mkdir(p.path(".aimdb"), 0o755))
	must(0, os.Symlink(p.path("shared/design.toml"), p.path(StatePath)))
	p.change(addPump)
	if must(os.Lstat(p.path(StatePath))).Mode().IsRegular() || must(os.Stat(p.path(StatePath))).Mode() != 0o660 || !strings.Contains(p.get("shared/design.toml"), "Pump") {
		t.Error("the link or the mode is lost")
	}
	must(0, os.Chmod(p.path(StatePath), 0o444))
	_, err := p.confirm(must(p.propose(`{'table':'project','set':{'name':'x'}}`)).ID)
	if os.Geteuid() != 0 {
		wantError(t, err, "denied", "cannot write")
	} else if mode := must(os.Stat(p.path(StatePath))).Mode(); err != nil || mode != 0o444 {
		t.Errorf("root may write any file: %v, mode %v", err, mode)
	}
}

func TestNothingLeadsOutside(t *testing.T) {
	p, outside := greenhouse(t), newProject(t, meta)
	must(0, os.Symlink(outside.dir, p.path("link")))
	must(0, os.Symlink(outside.dir, p.path("src")))
	must(0, os.Symlink(outside.path("new.md"), p.path(MemoryPath)))
	must(0, syscall.Mkfifo(p.path("pipe.toml"), 0o600))
	id := must(p.propose(addPump)).ID
	for _, dir := range []string{"..", outside.dir, "link", "link/new", ".aimdb/../.."} {
		_, err := p.Load(t.Context(), dir+"/.aimdb/state.toml")
		wantError(t, err, "not_allowed", "outside the workspace")
		_, err = p.SaveMemory(t.Context(), dir+"/x.md", "text", false)
		wantError(t, err, "not_allowed")
		for _, paths := range []Paths{{State: dir + "/x.toml"}, {Mermaid: dir + "/x"}, {Rust: dir + "/x.rs"}} {
			_, err = p.Confirm(t.Context(), id, paths)
			wantError(t, err, "not_allowed")
		}
	}
	_, err := p.SaveMemory(t.Context(), "", "text", false)
	wantError(t, err, "invalid", "leads nowhere")
	_, err = p.Load(t.Context(), "pipe.toml")
	wantError(t, err, "invalid", "not a plain file")
	_, err = p.Confirm(t.Context(), id, Paths{Rust: StatePath})
	wantError(t, err, "invalid", "one file")
	_, err = p.Generate(t.Context(), Target{})
	wantError(t, err, "not_allowed")
	if done := must(p.confirm(id)); done.Rust.Path != "" || len(done.Notes) != 1 || len(must(os.ReadDir(outside.dir))) != 1 || outside.get(StatePath) != meta {
		t.Errorf("something was written outside: %+v", done)
	}
}

func TestNoChangeWithoutItsAuditLine(t *testing.T) {
	var heard []string
	full := errors.New("the disk is full")
	refusal := full
	p := greenhouse(t)
	before := p.get(StatePath)
	p = p.reopen(Options{Audit: func(paths []string, change string, write func() error) error {
		heard = append(heard, fmt.Sprint(paths, strings.Contains(change, `+name = "Pump"`), p.get(StatePath) == before))
		if refusal != nil {
			return refusal
		}
		return write()
	}})
	id := must(p.propose(addPump)).ID
	_, confirming := p.confirm(id)
	_, generating := p.Generate(t.Context(), Target{})
	_, saving := p.SaveMemory(t.Context(), "", "text", false)
	if !errors.Is(confirming, full) || !errors.Is(generating, full) || !errors.Is(saving, full) || p.get(StatePath) != before || len(must(os.ReadDir(p.path(".aimdb")))) != 2 {
		t.Fatal(confirming, generating, saving)
	}
	heard, refusal = nil, nil
	must(p.confirm(id))
	if want := "[[.aimdb/state.toml .aimdb/architecture.mermaid src/generated_schema.rs] true true]"; fmt.Sprint(heard) != want {
		t.Errorf("got %v", heard)
	}
}

// AimDB's tools empty the file first, and only then wait for the lock.
func TestBesideAWriterThatSavesInPlace(t *testing.T) {
	t.Parallel()
	p := greenhouse(t)
	before := p.get(StatePath)
	id := must(p.propose(addPump)).ID

	lock := flock.New(p.path(StatePath))
	must(0, lock.Lock())
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := p.Confirm(ctx, id, Paths{})
	wantError(t, err, "timeout", "holds the lock")

	p.put(StatePath, before[:strings.Index(before, "[[tasks]]")]) // cut short, and it parses
	time.AfterFunc(20*time.Millisecond, func() {
		p.put(StatePath, before)
		must(0, lock.Unlock())
	})
	if tasks := p.load().State.Tasks; len(tasks) != 2 {
		t.Errorf("read half a file: %v", tasks)
	}

	truncating := p.reopen(Options{Audit: func(_ []string, _ string, write func() error) error {
		must(0, os.Truncate(p.path(StatePath), 0))
		return write()
	}})
	_, err = truncating.confirm(id)
	wantError(t, err, "conflict", "just now")
	if p.get(StatePath) != "" || len(must(os.ReadDir(p.path(".aimdb")))) != 2 {
		t.Error("the other writer's file was replaced, or a temporary file is left")
	}
}

func TestAConfirmThatWasCutOffIsFinished(t *testing.T) {
	p := greenhouse(t)
	id := must(p.propose(addPump)).ID
	pending := p.get(storedPath(id))
	must(p.confirm(id))
	written := p.get(StatePath)
	p.put(storedPath(id), pending)
	must(0, os.Remove(p.path("src/generated_schema.rs")))
	if must(p.confirm(id)); p.get(StatePath) != written || !strings.Contains(p.get("src/generated_schema.rs"), "PumpValue") {
		t.Error("the second confirm should write only the rest")
	}
}

// TestMain lets the test binary be another process that adds records, and prints each that is confirmed.
func TestMain(m *testing.M) {
	dir, prefix := os.Getenv("DESIGN_TEST_DIR"), os.Getenv("DESIGN_TEST_PREFIX")
	if dir == "" {
		os.Exit(m.Run())
	}
	w, ctx := must(Open(dir, Options{})), context.Background()
	for i := 0; ; {
		name := fmt.Sprint(prefix, i)
		id := must(w.Propose(ctx, NewProposalID(), "", changes(`{'table':'records','set':{'name':'`+name+`','buffer':'Mailbox'}}`))).ID
		_, err := w.Confirm(ctx, id, Paths{})
		if failure, ok := errors.AsType[*fault.Error](err); ok && failure.Code == "conflict" {
			must(0, w.Discard(context.Background(), id))
			continue
		}
		must(0, err)
		must(w.SaveMemory(ctx, "", name+";", false))
		fmt.Println(name)
		i++
	}
}

// adder starts such a process. Its function kills it after that many confirms and a delay, and returns all that it confirmed.
func (p project) adder(prefix string) func(confirms int, delay time.Duration) []string {
	process := exec.CommandContext(p.t.Context(), os.Args[0])
	process.Env, process.Stderr = append(os.Environ(), "DESIGN_TEST_DIR="+p.dir, "DESIGN_TEST_PREFIX="+prefix), os.Stderr
	lines := bufio.NewScanner(must(process.StdoutPipe()))
	must(0, process.Start())
	return func(confirms int, delay time.Duration) (names []string) {
		for lines.Scan() {
			if names = append(names, lines.Text()); len(names) == confirms {
				time.Sleep(delay)
				must(0, process.Process.Kill())
			}
		}
		if err := process.Wait(); len(names) < confirms {
			p.t.Errorf("the process ended after %v: %v", names, err)
		}
		return names
	}
}

func (p project) wantAll(names []string) {
	p.t.Helper()
	d := p.load()
	for _, name := range names {
		if !strings.Contains(d.Text, `name = "`+name+`"`) || !strings.Contains(p.get(MemoryPath), name+";") {
			p.t.Errorf("%s was confirmed and is lost", name)
		}
	}
}

func TestTwoProcessesLoseNoConfirmedChange(t *testing.T) {
	t.Parallel()
	p := newProject(t, "") // so they race to create the file too
	done := make(chan []string)
	for _, prefix := range []string{"A", "B"} {
		finish := p.adder(prefix)
		go func() { done <- finish(25, 0) }()
	}
	p.wantAll(append(<-done, <-done...))
}

func TestAKillLeavesTheOldFileOrTheNew(t *testing.T) {
	t.Parallel()
	p, delays := greenhouse(t), rand.New(rand.NewPCG(3, 3))
	var confirmed []string
	for round := range 30 {
		before := len(p.load().State.Records)
		names := p.adder(fmt.Sprint("K", round, "n"))(1, time.Duration(delays.IntN(30_000))*time.Microsecond)
		confirmed = append(confirmed, names...)
		d := p.load()
		if added := len(d.State.Records) - before; added != len(names) && added != len(names)+1 || len(d.State.Decisions) != 1 || len(d.Errors()) > 0 {
			t.Fatalf("round %d confirmed %v and left\n%s", round, names, d.Text)
		}
		if !strings.HasSuffix(p.get("src/generated_schema.rs"), "}\n") {
			t.Fatalf("round %d cut the generated code short", round)
		}
	}
	p.wantAll(confirmed)
}
