package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"

	"aimpipe/aimx"
	"aimpipe/cmd/cli/internal/render"
	"aimpipe/internal/fault"
	"aimpipe/internal/recording"
	"aimpipe/internal/watch"
	"aimpipe/ops"
)

var recordCommand = command{
	name: "record", arguments: "--to DIR [PATTERN...]", summary: "write values to MCAP files, until a signal",
	flags: []string{"to", "keep", "seconds", "tag"}, run: process.record,
	gcPercent: 40,
}

// readRecording checks the flags of record, and those by which the server records.
func (s *settings) readRecording() error {
	keep, err := humanize.ParseBytes(cmp.Or(s.keep, "0"))
	least := uint64(max(1<<20, recording.LeastKeep*len(s.Fleet.Instances)))
	switch {
	case err != nil || s.keep != "" && keep < least || keep > math.MaxInt64:
		return usageError("--keep cannot be %q", s.keep).WithHint("write a size of %s or more, such as 500MB", humanize.IBytes(least))
	case s.recorded != nil && s.Recordings == "":
		return usageError("--record needs a folder").WithHint("add --recordings DIR")
	}
	s.keepBytes = int64(keep)
	return nil
}

// forSeconds ends a context after --seconds, if that is given.
func (s *settings) forSeconds(ctx context.Context) (context.Context, context.CancelFunc) {
	if s.seconds == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, time.Duration(s.seconds*float64(time.Second)))
}

func (s *settings) validateSeconds() error {
	const century = 100 * 365 * 24 * 3600
	if s.flags.Changed("seconds") && !(s.seconds > 0 && s.seconds < century) {
		return usageError("--seconds cannot be %v", s.seconds).WithHint("write a number above 0, or leave it out to go on until a signal")
	}
	return nil
}

// followed returns the instances that the settings name, or else the only one that is discovered.
func (s *settings) followed(ctx context.Context, catalog *ops.Catalog) ([]watch.Instance, error) {
	members, err := s.members(ctx, catalog)
	if len(members) == 0 {
		return nil, err
	}
	var instances []watch.Instance
	var unnamed []string
	for _, m := range members {
		if m.Endpoint.Scheme == aimx.File {
			return nil, usageError("%s is a recording, which has no next values", m.Endpoint).WithHint("read it with aimpipe call history KEY since=10m")
		}
		if m.Name == "" {
			unnamed = append(unnamed, m.Label())
		}
		instances = append(instances, watch.Instance{Name: m.Name, Tags: m.Tags, Client: catalog.Fleet().Client(m.Endpoint)})
	}
	if len(unnamed) > 1 {
		return nil, usageError("there are several instances: %s", fault.Join(unnamed, 8)).WithHint("name one with --connect, or all in a --fleet file")
	}
	return instances, nil
}

func (p process) record(s *settings) int {
	if s.to == "" {
		return p.refuse(s, usageError("record needs a folder").WithHint("add --to DIR"))
	}
	if err := s.validateSeconds(); err != nil {
		return p.refuse(s, err)
	}
	return p.withCatalog(s, func(ctx context.Context, catalog *ops.Catalog) int {
		instances, err := s.followed(ctx, catalog)
		if err != nil {
			return p.fail(exitInvalid, err)
		}
		folder, err := recording.Lock(s.to, s.keepBytes)
		if err != nil {
			return p.fail(exitOfLock(err), err)
		}
		progress := render.NewProgress(p.stderr)
		r := &watch.Recorder{Folder: folder, Say: func(message string) { progress.Print("aimpipe: " + render.Text(message)) }}
		service := s.recordingService(r, instances, s.args)
		service.Strict = len(instances) == 1

		ctx, cancel := s.forSeconds(ctx)
		defer cancel()
		start, ended := time.Now(), make(chan error, 1)
		go func() { ended <- service.Run(ctx) }()
		err = p.showRecording(r, progress, ended)
		folder.Close()
		if !errors.Is(err, watch.ErrRefused) {
			p.say(fmt.Sprintf("recorded %s in %s", tally(r, start), s.to))
		}
		return p.exitOfWatch(err)
	})
}

// recordingService follows the records that match the patterns, or with no pattern all, for a recorder.
func (s *settings) recordingService(r *watch.Recorder, instances []watch.Instance, patterns []string) watch.Service {
	return watch.Service{Instances: instances, Patterns: orEveryRecord(patterns), Sinks: []func(watch.Instance) watch.Sink{r.Sink}, Describe: true, Say: r.Say, HangAfter: s.hangAfter()}
}

// hangAfter is how long an instance may not answer before it counts as down: 3 s, or longer for a user
// who has raised --timeout for a slow link. Waiting for the timeout itself would miss a short hang.
func (s *settings) hangAfter() time.Duration { return max(3*time.Second, s.Timeout*3/5) }

func orEveryRecord(patterns []string) []string {
	if len(patterns) == 0 {
		return []string{"#"}
	}
	return patterns
}

// exitOfLock tells a wrong --to from a failure that may pass, such as a folder that is busy or a disk
// that is full. A service manager may be set to give up on the first, and must restart after the second.
func exitOfLock(err error) int {
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) {
		return exitInvalid
	}
	return exitFailed
}

// exitOfWatch reports how a service has ended.
func (p process) exitOfWatch(err error) int {
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, watch.ErrRefused):
		return p.fail(exitInvalid, err)
	}
	return p.fail(exitFailed, err)
}

// say tells the user what the output has no place for.
func (p process) say(message string) { fmt.Fprintln(p.stderr, "aimpipe:", render.Text(message)) }

// showRecording keeps a line of progress on a terminal, until the recorder has ended.
func (p process) showRecording(r *watch.Recorder, progress *render.Progress, ended <-chan error) error {
	defer progress.Clear()
	var tick <-chan time.Time
	if render.IsTerminal(p.stderr) {
		tick = time.Tick(500 * time.Millisecond)
	}
	for start := time.Now(); ; {
		select {
		case err := <-ended:
			return err
		case <-tick:
			state := fmt.Sprintf("%d records", r.Records.Load())
			if r.Paused.Load() > 0 {
				state = "PAUSED"
			}
			progress.Draw(state + ": " + tally(r, start))
		}
	}
}

func tally(r *watch.Recorder, start time.Time) string {
	return fmt.Sprintf("%s values in %s (%d lost, %d gaps); %s", humanize.Comma(int64(r.Values.Load())), time.Since(start).Round(time.Second),
		r.Lost.Load(), r.Gaps.Load(), humanize.IBytes(uint64(r.Folder.Size())))
}

// recordBeside records for the server until ctx ends. It waits while another copy has the folder, or no instance is found.
func (s *settings) recordBeside(ctx context.Context, catalog *ops.Catalog) {
	const retry = 2 * time.Second
	for said := ""; ctx.Err() == nil; {
		err := s.recordIfFree(ctx, catalog)
		if err != nil && err.Error() != said {
			said = err.Error()
			if errors.Is(err, recording.ErrBusy) {
				slog.Info("another aimpipe records into --recordings; this one takes over when that ends")
			} else {
				slog.Warn("not recording", "cause", err)
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(retry):
		}
	}
}

func (s *settings) recordIfFree(ctx context.Context, catalog *ops.Catalog) error {
	folder, err := recording.Lock(s.Recordings, s.keepBytes)
	if err != nil {
		return err
	}
	defer folder.Close()
	instances, err := s.followed(ctx, catalog)
	if err != nil {
		return err
	}
	r := &watch.Recorder{Folder: folder, Say: func(message string) { slog.Warn("recorder: " + message) }}
	return s.recordingService(r, instances, s.recorded).Run(ctx)
}
