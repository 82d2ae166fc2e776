package design

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
)

func (p project) proposeUndo() (*Proposal, error) {
	return p.ProposeUndo(p.t.Context(), NewProposalID(), "")
}

// undo restarts between its two calls.
func (p project) undo() *Proposal {
	proposal := must(p.reopen(Options{}).proposeUndo())
	must(p.reopen(Options{}).confirm(proposal.ID))
	return proposal
}

func setCapacity(n int) string {
	return fmt.Sprintf(`{'table':'records','name':'Moisture','set':{'capacity':%d}}`, n)
}

func TestUndoGoesBackStepByStep(t *testing.T) {
	t.Parallel()
	p := greenhouse(t)
	var texts []string
	for i := range maxUndo + 2 {
		texts = append(texts, p.get(StatePath))
		p.change(setCapacity(100 + i))
	}
	for i := len(texts) - 1; i >= 2; i-- {
		p.undo()
		if p.get(StatePath) != texts[i] || !strings.Contains(p.get("src/generated_schema.rs"), fmt.Sprint("capacity: ", 99+i)) {
			t.Fatalf("step %d left\n%s", i, p.get(StatePath))
		}
	}
	_, err := p.proposeUndo()
	wantError(t, err, "not_found", "no confirm")
}

func TestUndoShowsWhatItBreaks(t *testing.T) {
	p := greenhouse(t)
	p.change(`{'table':'records','name':'Moisture','delete':true,'cascade':true}`, addPump)
	var got []string
	for _, b := range p.undo().Breaks {
		got = append(got, b.Kind+" "+b.Name)
	}
	// Pump has the place in the file that Valve gets, and is not taken for it.
	wantEqual(t, got, `['type PumpValue','function sample','function decide','feeder valve.north','feeder valve.south','live_key pump','live_key soil.north','live_key soil.south']`)
}

func TestUndoLosesNoEdit(t *testing.T) {
	p := greenhouse(t)
	p.change(setCapacity(1))
	waiting := must(p.proposeUndo())
	confirmed := p.get(StatePath)
	for _, edited := range []string{confirmed + "# by hand\n", confirmed + "[", strings.ReplaceAll(confirmed, "\n", "\r\n")} {
		p.put(StatePath, edited)
		_, err := p.proposeUndo()
		wantError(t, err, "conflict", "was edited")
		_, err = p.confirm(waiting.ID)
		wantError(t, err, "conflict", "has changed")
	}
	byHand := p.get(StatePath)
	p.change(setCapacity(2))
	p.undo()
	_, err := p.proposeUndo()
	wantError(t, err, "conflict")
	if p.get(StatePath) != byHand {
		t.Error(p.get(StatePath))
	}
}

func TestTwoUndosOfOneConfirmGoOneStepBack(t *testing.T) {
	p := greenhouse(t)
	p.change(setCapacity(1))
	want := p.get(StatePath)
	p.change(setCapacity(2))
	twin := must(p.proposeUndo())
	p.undo()
	if notes := fmt.Sprint(must(p.confirm(twin.ID)).Notes); !strings.Contains(notes, "as proposed already") || p.get(StatePath) != want {
		t.Error(notes, p.get(StatePath))
	}
	p.undo()
	wantEqual(t, p.load().State.Records[0].Capacity, `64`)
}

func TestUndoingTheFirstConfirmRemovesTheFile(t *testing.T) {
	p := newProject(t, "")
	p.change(addPump)
	if diff := p.undo().Diff; !strings.Contains(diff, "+++ /dev/null") || p.load().Exists || strings.Contains(p.get("src/generated_schema.rs"), "Pump") {
		t.Error(diff)
	}
}

func TestConfirmsThatFailAreNotUndone(t *testing.T) {
	t.Parallel()
	p := greenhouse(t)
	first := p.get(StatePath)
	p.change(setCapacity(1))
	refusing := p.reopen(Options{Audit: func([]string, string, func() error) error { return errors.New("no audit") }})
	id := must(p.propose(setCapacity(2))).ID
	for range maxUndo + 1 {
		if _, err := refusing.confirm(id); err == nil {
			t.Fatal("the confirm should fail")
		}
	}
	p.undo()
	if p.get(StatePath) != first {
		t.Error(p.get(StatePath))
	}
}

// The files in testdata/undo are of the first version of each format, and must stay readable.
func TestStoredUndo(t *testing.T) {
	const waiting = "prop-20260401080000-000undo1"
	for _, resolve := range []func(project){
		func(p project) { p.undo() },
		func(p project) {
			shown, outdated, err := p.Show(t.Context(), waiting)
			if err != nil || outdated || len(shown.Breaks) == 0 {
				t.Errorf("%+v, %t, %v", shown, outdated, err)
			}
			must(p.confirm(waiting))
		},
	} {
		p := newProject(t, "")
		must(0, os.CopyFS(p.path(".aimdb"), os.DirFS("testdata/undo")))
		resolve(p)
		if p.get(StatePath) != meta+"# before\n" {
			t.Error(p.get(StatePath))
		}
	}
}

func TestADamagedUndoIsRefused(t *testing.T) {
	for text, says := range map[string]string{`{"version":2}`: "newer release", `{"version":1,`: "damaged"} {
		p := greenhouse(t)
		p.put(undoPath(p.load().source, 1), text)
		_, err := p.proposeUndo()
		wantError(t, err, "invalid", says)
		p.change(addPump)
		p.undo()
	}
}
