package notify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"aimpipe/internal/rawjson"
)

const (
	// mostWaiting is how many messages a queue holds before it drops the oldest.
	mostWaiting = 1000
	// A receiver gets up to burst messages at once, and then one in every stormPause, which stands for all
	// that have come meanwhile. More than burst that wait together are summed up at once.
	burst         = 10
	stormPause    = 30 * time.Second
	mostInSummary = 200
	// The pause after a failure doubles from firstRetry.
	firstRetry, slowestRetry = time.Second, time.Minute
	// mostRejections is how often a message is offered to a receiver that rejects it. It would otherwise block all later ones.
	mostRejections = 3
)

// Backlog is what a queue has not delivered. It is a stored format.
type Backlog struct {
	Waiting []Message `json:"waiting,omitempty"`
	Dropped Dropped   `json:"dropped,omitzero"`
}

// Status is how a queue is doing.
type Status struct {
	Waiting                 int
	Sent, Failures, Dropped uint64
	// FailingSince is zero if the last try worked.
	FailingSince time.Time
}

// Queue delivers messages to one receiver, in order. It is safe for concurrent use.
type Queue struct {
	receiver Receiver
	// say tells the user when delivery fails and when it works again. changed is called when the backlog has shrunk.
	say     func(message string)
	changed func()
	added   chan struct{}
	limiter *rate.Limiter

	mu      sync.Mutex
	backlog Backlog
	// sending is how many of the oldest waiting messages are being delivered, and so are not dropped.
	sending int
	status  Status
}

// NewQueue returns a queue that starts with what an earlier run has left.
func NewQueue(receiver Receiver, left Backlog, say func(message string), changed func()) *Queue {
	return &Queue{receiver: receiver, backlog: left, say: say, changed: changed,
		added: make(chan struct{}, 1), limiter: rate.NewLimiter(rate.Every(stormPause), burst)}
}

// Add never waits.
func (q *Queue) Add(message Message) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.backlog.Waiting = append(q.backlog.Waiting, message)
	if len(q.backlog.Waiting) > mostWaiting {
		q.drop(q.sending, q.sending+1)
	}
	select {
	case q.added <- struct{}{}:
	default:
	}
}

// drop gives up some of the waiting messages. It needs q.mu.
func (q *Queue) drop(from, to int) {
	for _, message := range q.backlog.Waiting[from:to] {
		q.backlog.Dropped.add(message)
		q.status.Dropped++
	}
	q.backlog.Waiting = slices.Delete(q.backlog.Waiting, from, to)
}

// Backlog returns a copy of what has not been delivered.
func (q *Queue) Backlog() Backlog {
	q.mu.Lock()
	defer q.mu.Unlock()
	return Backlog{slices.Clone(q.backlog.Waiting), q.backlog.Dropped}
}

// Status returns the counts since the start.
func (q *Queue) Status() Status {
	q.mu.Lock()
	defer q.mu.Unlock()
	status := q.status
	status.Waiting = len(q.backlog.Waiting)
	return status
}

// Run delivers until closing ends. It then sends what is left without any pause, and returns when all
// is delivered, a try fails, or ctx ends.
func (q *Queue) Run(ctx, closing context.Context) {
	for {
		if q.isEmpty() {
			if closing.Err() != nil {
				return
			}
			select {
			case <-q.added:
			case <-closing.Done():
			}
			continue
		}
		isStorm := !q.limiter.Allow()
		if isStorm {
			_ = q.limiter.Wait(closing) // At the end there is no time for a pause.
		}
		if !q.deliverNext(ctx, closing, isStorm) {
			return
		}
		q.changed()
	}
}

func (q *Queue) isEmpty() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.backlog.Waiting) == 0 && q.backlog.Dropped.Count == 0
}

// deliverNext tries until the receiver has taken or rejected the next message. It reports false if the run ended first.
func (q *Queue) deliverNext(ctx, closing context.Context, isStorm bool) bool {
	message, dropped := q.next(isStorm, mostInSummary)
	rejections := 0
	for pause := firstRetry; ; pause = min(2*pause, slowestRetry) {
		wasClosing := closing.Err() != nil
		text, _ := rawjson.Marshal(message) // Its raw parts came as JSON.
		err := q.receiver.Send(ctx, []byte(text+"\n"))
		q.noteOutcome(err)
		if errors.Is(err, errRejected) && message.Kind == KindSummary {
			// It may be too long, or one of its events may be the cause. That must not cost all the others.
			message, dropped = q.next(true, len(message.Events)/2)
		} else if errors.Is(err, errRejected) {
			rejections++
		}
		if err == nil || rejections == mostRejections {
			q.finish(dropped, err == nil)
			return true
		}
		if wasClosing {
			return false
		}
		select {
		case <-time.After(pause):
		case <-closing.Done():
		}
	}
}

// next returns the message to send, which stands for no more than most. If it tells of dropped messages, it also returns how many.
func (q *Queue) next(isStorm bool, most int) (message Message, dropped int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	waiting := q.backlog.Waiting
	if q.backlog.Dropped.Count > 0 {
		q.sending = 0
		return q.backlog.Dropped.message(), q.backlog.Dropped.Count
	}
	q.sending = min(len(waiting), most)
	if q.sending > burst || isStorm && q.sending > 1 {
		return summaryOf(slices.Clone(waiting[:q.sending])), 0
	}
	q.sending = 1
	return waiting[0], 0
}

// finish takes what was being sent out of the backlog.
func (q *Queue) finish(toldDropped int, isDelivered bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.backlog.Dropped.Count -= toldDropped
	if q.backlog.Dropped.Count == 0 {
		q.backlog.Dropped = Dropped{}
	}
	if isDelivered {
		q.backlog.Waiting = slices.Delete(q.backlog.Waiting, 0, q.sending)
	} else {
		q.drop(0, q.sending)
	}
	q.sending = 0
}

func (q *Queue) noteOutcome(err error) {
	q.mu.Lock()
	wasFailing := !q.status.FailingSince.IsZero()
	if err == nil {
		q.status.Sent++
		q.status.FailingSince = time.Time{}
	} else {
		q.status.Failures++
		if !wasFailing {
			q.status.FailingSince = time.Now()
		}
	}
	q.mu.Unlock()

	if err != nil && !wasFailing {
		q.say(fmt.Sprintf("a notification to %s failed, and is tried again: %v", q.receiver, err))
	}
	if err == nil && wasFailing {
		q.say(fmt.Sprintf("notifications to %s work again", q.receiver))
	}
}
