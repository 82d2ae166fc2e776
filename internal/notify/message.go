// Package notify tells people of events, through a webhook or a program. Each receiver has a [Queue],
// which delivers in order, retries, and sums up a storm, so that whoever adds to it never waits.
package notify

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/health"
)

// The kinds of the messages that a queue makes itself.
const (
	// KindSummary stands for several messages, which it has in Events.
	KindSummary = "summary"
	// KindDropped says how many messages were never delivered.
	KindDropped = "dropped"
)

// Message is an event as a receiver gets it. It is also a stored format.
type Message struct {
	health.TimelineEvent
	// Reminder is set if the event has been told before, and is still not over.
	Reminder bool `json:"reminder,omitempty"`
	// Text is one line for people, which is what Slack and Mattermost show.
	Text   string    `json:"text"`
	Events []Message `json:"events,omitempty"`
}

// longestValue bounds the from and the to of a message, and with that the memory of a full queue and the size of the state file.
const longestValue = 4 << 10

// NewMessage returns the message that tells of an event. It leaves out a from and a to that are very
// long. The event's own message has their beginnings.
func NewMessage(event health.TimelineEvent) Message {
	if max(len(event.From), len(event.To)) > longestValue {
		event.From, event.To = nil, nil
	}
	return Message{TimelineEvent: event, Text: chatText(Headline(event) + " (" + event.At.String() + ")")}
}

// NewReminder returns the message that tells of an event again.
func NewReminder(event health.TimelineEvent) Message {
	return Message{TimelineEvent: event, Reminder: true, Text: chatText("still open: " + Headline(event) + " (since " + event.At.String() + ")")}
}

// Headline words an event in one line, such as "CRITICAL gw1 boiler.temp: celsius is 120".
func Headline(event health.TimelineEvent) string {
	label := event.Kind
	if event.Kind == health.KindFault {
		label = event.Severity.String()
	}
	if event.Kind == health.KindResolved && event.Reason != "" {
		label = "closed" // nothing has shown that the fault is over
	}
	subject := slices.DeleteFunc([]string{strings.ToUpper(label), event.Instance, event.RecordKey}, func(word string) bool { return word == "" })
	return strings.Join(subject, " ") + ": " + event.Message
}

// chatMarkup finds what a chat would turn into a link or a call for everyone's attention: Slack's
// <!channel> and <URL|words>, and Mattermost's @channel and [words](URL).
var chatMarkup = regexp.MustCompile(`<[^\s\d=<@-]|<@|@\w|\]\(`)

// bareLink finds the start of what a chat makes a link without any markup: the :// of a URL, a scheme
// that needs none, and www. A name such as example.com cannot be told from a record's key, and is left alone.
var bareLink = regexp.MustCompile(`(?i):/|\b(mailto|tel):|\bwww\d{0,3}\.`)

// chatText keeps a record's text from acting as markup, by putting a space of no width into it.
func chatText(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	text = bareLink.ReplaceAllStringFunc(text, func(start string) string {
		last := len(start) - 1
		return start[:last] + "\u200b" + start[last:]
	})
	return chatMarkup.ReplaceAllStringFunc(text, func(markup string) string {
		if rest, ok := strings.CutPrefix(markup, "<"); ok {
			return "&lt;" + strings.Replace(rest, "@", "@\u200b", 1)
		}
		return markup[:1] + "\u200b" + markup[1:]
	})
}

// summaryOf returns one message for several. Its text shows the worst of them.
func summaryOf(messages []Message) Message {
	const mostLines = 10
	counts := map[string]int{}
	for _, m := range messages {
		counts[m.Kind]++
	}
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[kind], " ", kind))
	}
	// A resolved event has the severity of the fault that it ends, but is good news.
	urgency := func(m Message) health.Severity {
		if m.Kind == health.KindResolved {
			return health.OK
		}
		return m.Severity
	}
	worstFirst := slices.Clone(messages)
	slices.SortStableFunc(worstFirst, func(a, b Message) int { return cmp.Compare(urgency(b), urgency(a)) })

	event := health.TimelineEvent{At: messages[0].At, Kind: KindSummary, Severity: urgency(worstFirst[0]), Count: len(messages)}
	event.Message = fmt.Sprintf("%d events in a short time: %s", len(messages), strings.Join(parts, ", "))
	summary := NewMessage(event)
	summary.Events = messages
	for _, m := range worstFirst[:min(len(messages), mostLines)] {
		const longestLine = 300
		summary.Text += "\n" + fault.Clip(m.Text, longestLine)
	}
	if len(messages) > mostLines {
		summary.Text += fmt.Sprintf("\nand %d more", len(messages)-mostLines)
	}
	return summary
}

// Dropped is the messages that a queue has given up, and not yet told of.
type Dropped struct {
	Count int       `json:"count"`
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}

func (d *Dropped) add(m Message) {
	if d.Count == 0 {
		d.First = m.At.Time
	}
	d.Count++
	d.Last = m.At.Time
}

func (d Dropped) message() Message {
	event := health.TimelineEvent{At: health.Time{Time: d.First}, End: health.Time{Time: d.Last}, Kind: KindDropped, Severity: health.Warning, Count: d.Count}
	event.Message = fmt.Sprintf("%d messages could not be delivered, of events up to %s; the monitor's output has them", d.Count, event.End)
	return NewMessage(event)
}
