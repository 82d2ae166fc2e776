package check

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/fleet"
	"aimpipe/internal/health"
	"aimpipe/internal/health/expect"
)

// Learn observes instances side by side, and drafts an expect.toml that they all pass. tag is what
// they were chosen by, if they are a part of the fleet.
func (c *Checker) Learn(ctx context.Context, members []fleet.Member, tag string, length time.Duration) (string, error) {
	runs, failures := make([]expect.Run, len(members)), make([]error, len(members))
	var all sync.WaitGroup
	for i, member := range members {
		all.Go(func() { runs[i], failures[i] = c.learnFrom(ctx, member, length) })
	}
	all.Wait()
	if ctx.Err() != nil {
		return "", fault.New(fault.CodeCancelled, "the run was stopped before its end, so nothing was drafted")
	}
	if err := cmp.Or(failures...); err != nil {
		return "", err
	}
	return expect.Draft(runs, tag, length)
}

func (c *Checker) learnFrom(ctx context.Context, member fleet.Member, length time.Duration) (expect.Run, error) {
	notes := new(fault.NoteList)
	in := c.Fleet.Open(member.Endpoint, notes)
	defer in.Close()
	request, options := Request{Length: length}, health.Options{IsOneLook: true, LearnFor: length}
	if in.IsRecording() {
		backtest, end, err := replay(ctx, in, request, options, 0, notes)
		if err != nil {
			return expect.Run{}, in.Explain(err)
		}
		return backtest.Judge().Learnt(member.Label(), end), nil
	}
	o, err := c.observe(ctx, in.Client, request, options, notes)
	if errors.Is(err, health.ErrInterrupted) {
		return expect.Run{}, fault.New(fault.CodeConflict, "%s: %v", member.Label(), err).WithHint("learn from an undisturbed run")
	}
	if err != nil {
		return expect.Run{}, in.Explain(err)
	}
	return o.judge.Learnt(member.Label(), o.latest.Asked), nil
}
