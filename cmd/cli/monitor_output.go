package cli

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"aimpipe/cmd/cli/internal/render"
	"aimpipe/internal/health"
	"aimpipe/internal/monitor"
	"aimpipe/internal/watch"
	"aimpipe/pipeline/mcpserve"
)

// monitorOutput prints events on a goroutine of its own, so that a reader who stops reading holds nothing up.
type monitorOutput struct {
	events  chan health.TimelineEvent
	skipped atomic.Int64
	done    chan struct{}
}

func (p process) newMonitorOutput(s *settings) *monitorOutput {
	const mostWaiting = 4096
	o := &monitorOutput{events: make(chan health.TimelineEvent, mostWaiting), done: make(chan struct{})}
	onTerminal, colour := render.IsTerminal(p.stdout), p.hasColour()
	go func() {
		defer close(o.done)
		for event := range o.events {
			// If nobody reads any more, there may still be someone to notify.
			_, _ = fmt.Fprintln(p.stdout, render.TimelineEvent(event, s.format, onTerminal, colour))
			if skipped := o.skipped.Swap(0); skipped > 0 {
				p.say(fmt.Sprintf("%d events were not printed, since the output was not read in time", skipped))
			}
		}
	}()
	return o
}

func (o *monitorOutput) print(event health.TimelineEvent) {
	select {
	case o.events <- event:
	default:
		o.skipped.Add(1)
	}
}

func (o *monitorOutput) close() {
	close(o.events)
	select {
	case <-o.done:
	case <-time.After(lastWrite):
	}
}

var (
	valueMetric    = render.Metric{Name: "aimdb_value", Help: "The latest number in a field that an expectation names; true is 1."}
	valueAgeMetric = render.Metric{Name: "aimdb_value_age_seconds", Help: "How long ago that value was received."}

	soundMetric    = render.Metric{Name: "aimpipe_monitor_sound", Help: "Whether the monitor judges, records and can notify."}
	ownFaultMetric = render.Metric{Name: "aimpipe_monitor_fault", Help: "Whether the monitor has this fault of its own."}

	waitingMetric  = render.Metric{Name: "aimpipe_notifications_waiting", Help: "Messages that the receiver has yet to take."}
	sentMetric     = render.Metric{Name: "aimpipe_notifications_sent_total", Help: "Deliveries that worked. A summary counts as one."}
	failuresMetric = render.Metric{Name: "aimpipe_notification_failures_total", Help: "Deliveries that failed."}
	droppedMetric  = render.Metric{Name: "aimpipe_notifications_dropped_total", Help: "Messages that were given up."}

	recordedMetric = render.Metric{Name: "aimpipe_recording_values_total", Help: "Values that were given to the recording."}
	lostMetric     = render.Metric{Name: "aimpipe_recording_lost_values_total", Help: "Values that are known to have been lost on their way to aimpipe."}
	gapsMetric     = render.Metric{Name: "aimpipe_recording_gaps_total", Help: "Outages and pauses of the recording."}
	pausedMetric   = render.Metric{Name: "aimpipe_recording_paused", Help: "Instances whose values cannot be written now."}
	bytesMetric    = render.Metric{Name: "aimpipe_recording_bytes", Help: "The size of the recorded files."}
)

// serveMonitorMetrics answers from what the monitor knows, until ctx ends. The recorder may be nil.
func (p process) serveMonitorMetrics(ctx context.Context, listener net.Listener, token string, m *monitor.Monitor, recorder *watch.Recorder) {
	err := mcpserve.ServeMetrics(ctx, listener, token, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		answerScrape(w, monitorMetrics(m, recorder).String())
	}))
	if err != nil {
		p.say("/metrics is no longer served: " + err.Error())
	}
}

func monitorMetrics(m *monitor.Monitor, recorder *watch.Recorder) *render.Metrics {
	oneIf := map[bool]int{true: 1}
	status := m.Status()
	metrics := render.MetricsOf(status.Verdict)
	for _, name := range slices.Sorted(maps.Keys(status.Readings)) {
		for _, reading := range status.Readings[name] {
			labels := render.Labels{"instance_name", name, "record_key", reading.RecordKey, "field", reading.Field}
			metrics.Set(valueMetric, labels, reading.Value)
			metrics.Set(valueAgeMetric, labels, time.Since(reading.At).Seconds())
		}
	}
	metrics.Set(soundMetric, nil, oneIf[m.IsSound()])
	for finding, isOpen := range status.OwnFaults {
		metrics.Set(ownFaultMetric, render.Labels{"kind", finding}, oneIf[isOpen])
	}
	for name, queue := range status.Queues {
		labels := render.Labels{"receiver", name}
		metrics.Set(waitingMetric, labels, queue.Waiting)
		metrics.Set(sentMetric, labels, queue.Sent)
		metrics.Set(failuresMetric, labels, queue.Failures)
		metrics.Set(droppedMetric, labels, queue.Dropped)
	}
	if recorder != nil {
		metrics.Set(recordedMetric, nil, recorder.Values.Load())
		metrics.Set(lostMetric, nil, recorder.Lost.Load())
		metrics.Set(gapsMetric, nil, recorder.Gaps.Load())
		metrics.Set(pausedMetric, nil, recorder.Paused.Load())
		metrics.Set(bytesMetric, nil, recorder.Folder.Size())
	}
	return metrics
}
