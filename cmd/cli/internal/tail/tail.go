// Package tail prints the values of records as they come.
package tail

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"aimpipe/aimx"
	"aimpipe/cmd/cli/internal/recorder"
	"aimpipe/internal/fault"
	"aimpipe/pipeline"
)

// lastLook bounds what is asked of the instance at the end, and lastWrite the wait for a reader that has stopped reading.
const lastLook, lastWrite = time.Second, 3 * time.Second

// Options say what to print, and how.
type Options struct {
	Patterns []string
	// Where is an expression, and Format json or csv. Both may be empty.
	Where, Format string
	Out           io.Writer
	Colour        bool
	// Say tells the user what the output has no place for.
	Say func(message string)
}

type params struct {
	Where pipeline.Predicate `json:"where,omitzero"`
}

// Run prints until ctx ends, or nothing reads the output any more.
func Run(ctx context.Context, instances []recorder.Instance, options Options) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		if awaitClosedPipe(ctx, options.Out) {
			stop()
		}
	}()
	ended := make(chan error, 1)
	go func() { ended <- asStep(ctx, instances, options) }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-ended:
		return err
	case <-time.After(lastWrite):
		return errors.New("the last values were not printed, since nothing reads the output")
	}
}

// asStep runs as an op of its own, since that is what an expression is evaluated in.
func asStep(ctx context.Context, instances []recorder.Instance, options Options) (failure error) {
	registry := pipeline.NewRegistry(pipeline.Options{Tools: []pipeline.Tool{{Name: "shell"}}})
	registry.Add(pipeline.Define(pipeline.Op[params, bool]{Name: "tail", Summary: "Prints values.",
		Run: func(c *pipeline.Call, p params) (bool, error) {
			t := &tail{Options: options, filter: newFilter(c, p.Where, options.Say), printer: newPrinter(options, instances)}
			failure = t.run(ctx, instances)
			return true, nil
		}}))
	type step struct {
		Op     string            `json:"op"`
		Params map[string]string `json:"params"`
	}
	only := step{"tail", map[string]string{}}
	if options.Where != "" {
		only.Params["where"] = options.Where
	}
	list, _ := json.Marshal([]step{only}) // plain data
	if report := registry.Execute(context.WithoutCancel(ctx), pipeline.Request{Arguments: list}); report.Err != nil {
		return recorder.Refusal(fault.Within(report.Err, "--where"))
	}
	return failure
}

type tail struct {
	Options
	mu      sync.Mutex // guards the two below
	filter  *filter
	printer *printer
}

func (t *tail) run(ctx context.Context, instances []recorder.Instance) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	failures := make([]error, len(instances))
	var all sync.WaitGroup
	for i, instance := range instances {
		all.Go(func() {
			failures[i] = t.follow(ctx, instance, len(instances) == 1)
			if failures[i] != nil {
				stop()
			}
		})
	}
	all.Wait()
	t.filter.warn()
	for _, err := range failures {
		if err != nil {
			return err
		}
	}
	return t.printer.flush()
}

// follow gives up on an instance that is alone and not there. A fleet's member is waited for.
func (t *tail) follow(ctx context.Context, instance recorder.Instance, alone bool) error {
	waiting, giveUp := context.WithCancel(ctx)
	defer giveUp()
	var away error
	follower, unmatched, err := instance.Follow(waiting, t.Patterns, alone, func(cause error) {
		switch {
		case alone:
			giveUp()
		case away == nil:
			_ = t.print(instance, aimx.Event{Kind: aimx.Broken, Value: aimx.Value{At: time.Now()}, Cause: cause}) // the next print fails too
		}
		away = cause
	})
	switch {
	case errors.Is(err, recorder.ErrRefused):
		return err
	case err != nil && away != nil:
		return fmt.Errorf("%s: %w", instance.Client.Endpoint(), away)
	case err != nil:
		return fmt.Errorf("%s: it had not answered by the end", instance.Client.Endpoint())
	}
	defer follower.Close()
	coverage := follower.Coverage()
	for _, line := range recorder.Shortfalls(coverage, unmatched) {
		t.Say(instance.Prefix() + line)
	}
	t.mu.Lock()
	t.printer.widen(coverage.Keys)
	t.mu.Unlock()
	if away != nil {
		err = t.print(instance, aimx.Event{Kind: aimx.Resumed, Value: aimx.Value{At: time.Now()}})
	}
	for ended := false; err == nil && !ended; {
		select {
		case <-follower.Ready():
		case <-ctx.Done():
			last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastLook)
			follower.Check(last)
			cancel()
			ended = true
		}
		events, _ := follower.Take(0)
		err = t.print(instance, events...)
	}
	return err
}

func (t *tail) print(instance recorder.Instance, events ...aimx.Event) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range events {
		if e.Kind != aimx.Arrived || t.filter.passes(instance.Name, e) {
			t.printer.print(instance.Name, e)
		}
	}
	return t.printer.flush()
}
