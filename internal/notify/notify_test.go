package notify

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/health"
)

// inbox is a receiver that fails while it is told to.
type inbox struct {
	mu    sync.Mutex
	fail  func(message gjson.Result) error
	tries []time.Time
	got   []gjson.Result
}

func (i *inbox) String() string { return "the inbox" }

func (i *inbox) Send(_ context.Context, message []byte) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.tries = append(i.tries, time.Now())
	if i.fail != nil {
		if err := i.fail(gjson.ParseBytes(message)); err != nil {
			return err
		}
	}
	i.got = append(i.got, gjson.ParseBytes(message))
	return nil
}

func failUntil(end time.Time) func(gjson.Result) error {
	return func(gjson.Result) error {
		if time.Now().Before(end) {
			return errors.New("away")
		}
		return nil
	}
}

// numbers gives the messages as they came, with those of a summary in its place.
func (i *inbox) numbers() (numbers []string) {
	for _, m := range i.got {
		switch m.Get("kind").Str {
		case KindSummary:
			for inner := range m.Get("events").Values() {
				numbers = append(numbers, inner.Get("message").Str)
			}
		case KindDropped:
			numbers = append(numbers, "dropped:"+m.Get("count").Raw)
		default:
			numbers = append(numbers, m.Get("message").Str)
		}
	}
	return numbers
}

func numbered(n int) Message {
	return NewMessage(health.TimelineEvent{At: health.TimeOf(time.Now()), Kind: health.KindFault, Severity: health.Warning, Message: fmt.Sprint(n)})
}

func sequence(first, last int) (numbers []string) {
	for n := first; n <= last; n++ {
		numbers = append(numbers, fmt.Sprint(n))
	}
	return numbers
}

// deliver runs a queue while add does its work and for a further time, and returns what the queue said.
func deliver(t *testing.T, to *inbox, further time.Duration, add func(*Queue)) (q *Queue, said []string) {
	q = NewQueue(to, Backlog{}, func(message string) { said = append(said, message) }, func() {})
	closing, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { q.Run(t.Context(), closing) })
	add(q)
	time.Sleep(further)
	stop()
	running.Wait()
	return q, said
}

func TestMessagesOutlastAWeekOfFailuresInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const week = 7 * 24 * time.Hour
		to := &inbox{fail: failUntil(time.Now().Add(week))}
		_, said := deliver(t, to, week, func(q *Queue) {
			for n := range 5 {
				q.Add(numbered(n))
				time.Sleep(time.Hour)
			}
		})
		if got := fmt.Sprint(to.numbers()); got != "[0 1 2 3 4]" || len(to.got) != 5 || len(said) != 2 {
			t.Errorf("got %s in %d messages, and the queue said %q", got, len(to.got), said)
		}
		var pauses []time.Duration
		for i := 1; i <= 8; i++ {
			pauses = append(pauses, to.tries[i].Sub(to.tries[i-1]))
		}
		if got := fmt.Sprint(pauses); got != "[1s 2s 4s 8s 16s 32s 1m0s 1m0s]" {
			t.Errorf("the pauses are %s", got)
		}
	})
}

func TestAFullQueueSaysWhatItDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		to := &inbox{fail: failUntil(time.Now().Add(time.Hour))}
		q, _ := deliver(t, to, 2*time.Hour, func(q *Queue) {
			for n := range 1500 {
				q.Add(numbered(n))
				time.Sleep(time.Second)
			}
		})
		want := append([]string{"0", "dropped:500"}, sequence(501, 1499)...)
		if got := to.numbers(); fmt.Sprint(got) != fmt.Sprint(want) || q.Status().Dropped != 500 || len(to.got) > 10 {
			t.Errorf("got %.200v in %d messages, with %+v", fmt.Sprint(got), len(to.got), q.Status())
		}
	})
}

func TestAStormIsSummedUpAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		to := &inbox{}
		var calm time.Time
		deliver(t, to, time.Second, func(q *Queue) {
			for n := range 600 {
				message := numbered(n)
				if n == 590 {
					message = NewMessage(health.TimelineEvent{Kind: health.KindDown, Severity: health.Critical, Message: "590"})
				}
				q.Add(message)
				time.Sleep(100 * time.Millisecond)
			}
			time.Sleep(10 * time.Minute)
			calm = time.Now()
			q.Add(numbered(600))
		})
		if fmt.Sprint(to.numbers()) != fmt.Sprint(sequence(0, 600)) || len(to.got) > 15 || !to.tries[len(to.tries)-1].Equal(calm) {
			t.Errorf("got %d messages, the last at %s", len(to.got), to.tries[len(to.tries)-1])
		}
		if worst := to.got[len(to.got)-2]; worst.Get("severity").Str != "critical" || !strings.HasPrefix(strings.Split(worst.Get("text").Str, "\n")[1], "DOWN") {
			t.Errorf("the last summary is %s", worst.Get("text"))
		}
	})
}

func TestARejectedMessageDoesNotBlockTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		to := &inbox{fail: func(m gjson.Result) error {
			if m.Get("message").Str == "1" {
				return errorOfStatus(http.StatusBadRequest)
			}
			return nil
		}}
		deliver(t, to, time.Minute, func(q *Queue) {
			for n := range 3 {
				q.Add(numbered(n))
			}
		})
		if got := fmt.Sprint(to.numbers()); got != "[0 dropped:1 2]" {
			t.Errorf("got %s", got)
		}
	})
}

func TestARecordsTextIsNoMarkupInAChat(t *testing.T) {
	const text = "<!channel> <@U1> <http://a|b> @here [a](b) https://a.example/b WWW.a.example mailto:a\nx < 8, x<8, x<=8"
	message := NewMessage(health.TimelineEvent{Kind: health.KindChanged, Message: text})
	for _, markup := range []string{"<!", "<@", "<http", "@here", "@U1", "](", "://", "WWW.", "mailto:", "\n"} {
		if strings.Contains(message.Text, markup) {
			t.Errorf("%q is in %q", markup, message.Text)
		}
	}
	if message.Message != text || !strings.Contains(message.Text, "x < 8, x<8, x<=8") {
		t.Errorf("the message is %+v", message)
	}
}

func TestAWebhookFollowsNoRedirectAndKeepsItsSecret(t *testing.T) {
	var paths []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		paths = append(paths, r.Method+" "+r.URL.RequestURI()+" "+user+":"+password)
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	}))
	webhook, err := NewWebhook(strings.Replace(server.URL, "//", "//me:SECRET@", 1)+"/SECRET?key=SECRET", server.Client().Transport)
	if err != nil {
		t.Fatal(err)
	}
	redirected := webhook.Send(t.Context(), []byte("{}"))
	server.Close()
	refused := webhook.Fetch(t.Context())
	_, malformed := NewWebhook("https://a b/SECRET", nil)
	if got := fmt.Sprint(paths); got != "[POST /SECRET?key=SECRET me:SECRET]" || !strings.Contains(fmt.Sprint(redirected), "redirect is not followed") {
		t.Errorf("the server got %s, and the error is %v", got, redirected)
	}
	if all := fmt.Sprint(webhook, redirected, refused, malformed); refused == nil || malformed == nil || strings.Contains(all, "SECRET") {
		t.Errorf("a log would have %s", all)
	}
}

func TestASummaryThatIsTooLongIsSentInParts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		to := &inbox{fail: func(m gjson.Result) error {
			if len(m.Raw) > 4000 {
				return errorOfStatus(http.StatusRequestEntityTooLarge)
			}
			return nil
		}}
		deliver(t, to, time.Hour, func(q *Queue) {
			for n := range 300 {
				q.Add(numbered(n))
			}
		})
		if got := to.numbers(); fmt.Sprint(got) != fmt.Sprint(sequence(0, 299)) {
			t.Errorf("got %v", got)
		}
	})
}

func TestAMessageDoesNotCarryAHugeValue(t *testing.T) {
	change := health.TimelineEvent{Kind: health.KindChanged, Message: "table changed", From: []byte("1"), To: []byte(`"` + strings.Repeat("x", 1<<20) + `"`)}
	if message := NewMessage(change); message.To != nil || !strings.Contains(message.Text, "table changed") {
		t.Errorf("the message has a value of %d bytes, and the text %s", len(message.To), message.Text)
	}
}
