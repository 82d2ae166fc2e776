package cli

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"time"

	"aimpipe/cmd/cli/internal/render"
	"aimpipe/internal/expr"
	"aimpipe/internal/fault"
	"aimpipe/internal/watch"
	"aimpipe/ops"
)

var tailCommand = command{
	name: "tail", arguments: "PATTERN...", summary: "print values as they come, until a signal",
	flags: []string{"where", "format", "seconds", "tag"}, formats: rowFormats, run: process.tail,
	gcPercent: 40,
}

// lastWrite is how long a command that has been told to end waits for a reader that has stopped reading.
const lastWrite = 3 * time.Second

func (p process) tail(s *settings) int {
	if len(s.args) == 0 {
		return p.refuse(s, usageError("tail needs a record's key or a pattern").WithHint("write one such as sensor.temp, 'sensor.*', or '#' for all"))
	}
	if err := s.validateSeconds(); err != nil {
		return p.refuse(s, err)
	}
	output := &tailOutput{filter: tailFilter{say: p.say}}
	if s.where != "" {
		var err error
		output.filter.where, err = expr.ParseCondition(s.where)
		if e, ok := errors.AsType[*fault.Error](err); ok {
			return p.refuse(s, fault.Within(e, "--where"))
		}
	}
	return p.withCatalog(s, func(ctx context.Context, catalog *ops.Catalog) int {
		instances, err := s.followed(ctx, catalog)
		if err != nil {
			return p.fail(exitInvalid, err)
		}
		var names []string
		for _, instance := range instances {
			names = append(names, instance.Name)
		}
		output.printer = render.NewEventPrinter(p.stdout, s.format, p.hasColour(), names)
		calendar, _ := catalog.Fleet().Calendar("") // Opening the catalogue has refused an unknown zone.
		output.printer.Zone = calendar.ResultZone()
		output.alone = len(instances) == 1
		service := watch.Service{Instances: instances, Patterns: s.args, Sinks: []func(watch.Instance) watch.Sink{output.sink}, Strict: output.alone, Say: p.say}

		ctx, cancel := s.forSeconds(ctx)
		defer cancel()
		err = p.whileRead(ctx, service)
		if errors.Is(err, syscall.EPIPE) {
			return exitOK
		}
		return p.exitOfWatch(err)
	})
}

// whileRead runs a service that prints, until ctx ends or nothing reads the output any more.
func (p process) whileRead(ctx context.Context, service watch.Service) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		if awaitClosedPipe(ctx, p.stdout) {
			stop()
		}
	}()
	ended := make(chan error, 1)
	go func() { ended <- service.Run(ctx) }()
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

// tailOutput is what the sinks of all instances print through.
type tailOutput struct {
	// alone is set if there is one instance, which must then be there at the start. A fleet's member is waited for.
	alone bool

	mu      sync.Mutex
	filter  tailFilter
	printer *render.EventPrinter
}

func (o *tailOutput) sink(instance watch.Instance) watch.Sink {
	return &tailSink{output: o, instance: instance}
}

type tailSink struct {
	output   *tailOutput
	instance watch.Instance
	// away is why the instance has not answered yet, and answered is set once it has.
	away     error
	answered bool
}

func (s *tailSink) Take(update watch.Update) error {
	o := s.output
	o.mu.Lock()
	defer o.mu.Unlock()
	if !s.answered {
		s.away = update.Coverage.Broken
		s.answered = s.away == nil
		o.printer.MakeRoomFor(update.Coverage.Keys)
	}
	if !s.answered && o.alone {
		return s.neverAnswered()
	}
	for _, e := range update.Events {
		if o.filter.passes(e) {
			o.printer.Print(e)
		}
	}
	return o.printer.Flush()
}

func (s *tailSink) Close() error {
	o := s.output
	o.mu.Lock()
	defer o.mu.Unlock()
	o.filter.warn()
	hasFailedAlready := o.alone && s.away != nil
	if s.answered || hasFailedAlready {
		return nil
	}
	return s.neverAnswered()
}

func (s *tailSink) neverAnswered() error {
	if s.away == nil {
		return fmt.Errorf("%s: it had not answered by the end", s.instance.Client.Endpoint())
	}
	return fmt.Errorf("%s: %w", s.instance.Client.Endpoint(), s.away)
}
