package design

import (
	"context"
	"testing"
	"time"
)

func TestAProposalIsNotDiscardedWhileItIsWritten(t *testing.T) {
	p := greenhouse(t)
	id := must(p.propose(addPump)).ID
	confirming := p.reopen(Options{Audit: func(_ []string, _ string, write func() error) error {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		wantError(t, p.Discard(ctx, id), "timeout", "lock")
		return write()
	}})
	must(confirming.confirm(id))
	wantError(t, p.Discard(t.Context(), id), "not_found")
}
