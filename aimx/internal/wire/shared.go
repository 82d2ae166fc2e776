package wire

import (
	"bytes"
	"encoding/json"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
)

// topicKey finds a shared subscription. A wildcard is only for the one listener that opened it,
// since a second would not get the current values.
type topicKey struct {
	name    string
	onlyFor *Subscription
}

// sharedSubscription is one subscription on the wire, with all its listeners. Its fields and methods
// are used only within Connection.update.
type sharedSubscription struct {
	session   *Session
	key       topicKey
	topic     Topic
	listeners map[*Subscription]struct{}
	// id is the subscription's id on the wire. It is empty while there is none.
	id string
	// opened is closed once the instance has taken or refused the subscription.
	opened chan struct{}
	// err is why it ended.
	err error
	// currentValues is set if it serves only [Session.CurrentValues].
	currentValues map[string]json.RawMessage
	// pollPause is the time between two polls, and zero unless the record is polled.
	pollPause time.Duration
	repeats   repeats

	// seq is the number of the last event, and lastHeard when that or the last poll's answer came.
	seq       uint64
	lastHeard time.Time
	// proven is set once a value has come. hasReader is set once a new one has come under the present
	// id, since AimX 4.0 sends the current value even if it has no reader slot for us.
	proven, hasReader bool
	// last is the last value delivered, and mayRepeat is set if the next event may be that one again.
	last      Update
	mayRepeat bool

	// delivered counts the values, lastDelivered is when the last came, and longestPause is the longest time between two.
	delivered     int
	lastDelivered time.Time
	longestPause  time.Duration
	// mark relates the ring's own count of values to seq. It is nil until the counters have been asked for.
	mark *countMark
	// misses is how often in a row the ring's count rose and no value came.
	misses int
}

// openShared subscribes on the wire. Unless the topic is polled, the caller has taken a slot for it.
func (s *Session) openShared(key topicKey, topic Topic, first *Subscription) {
	shared := &sharedSubscription{session: s, key: key, topic: topic, listeners: map[*Subscription]struct{}{},
		opened: make(chan struct{}), lastHeard: time.Now()}
	s.byTopic[key] = shared
	shared.add(first)
	switch {
	case topic.Polled:
		shared.startPolling()
		s.queueBarrier(shared.onOpened)
	case s.Tagged:
		s.queueReaderChange(shared.onOpened, shared.newSubFrame())
	default:
		// Later versions start with the current value. AimX 1.0 has to be asked for it, and asked
		// again for one that was written just before the subscription began.
		shared.askForCurrent(false)
		s.queue("record.subscribe", Params("name", topic.Name, ""), shared.onOpened)
		shared.askForCurrent(true)
	}
}

func (shared *sharedSubscription) add(sub *Subscription) {
	sub.shared = shared
	shared.listeners[sub] = struct{}{}
	if shared.topic.IsState && shared.last.Data != nil {
		sub.listener.OnUpdate(Update{Key: shared.topic.Name, Data: shared.last.Data, Stamp: shared.last.Stamp, FromBefore: true})
	}
}

func (shared *sharedSubscription) onOpened(r *request) {
	defer close(shared.opened)
	s := shared.session
	if r.err == nil && !s.Tagged {
		shared.id = gjson.GetBytes(r.result, "subscription_id").Str
		s.byID[shared.id] = shared
	}
	shared.endIfFailed(r.err)
	if len(shared.listeners) == 0 {
		shared.end(nil)
	}
}

func (shared *sharedSubscription) askForCurrent(subscribed bool) {
	if !shared.topic.IsSingleLatest {
		return
	}
	shared.session.queue("record.get", shared.session.getParams(shared.topic.Name), func(r *request) {
		if r.err == nil && shared.seq == 0 && !bytes.Equal(r.result, shared.last.Data) {
			shared.deliver(Update{Key: shared.topic.Name, Data: r.result, FromBefore: true})
			shared.mayRepeat = subscribed
		}
	})
}

// newSubFrame gives the subscription a new id, and returns the frame that opens it.
func (shared *sharedSubscription) newSubFrame() []byte {
	shared.id = strconv.FormatUint(shared.session.connection.newID(), 10)
	shared.seq, shared.hasReader = 0, false
	shared.lastHeard = time.Now()
	shared.session.byID[shared.id] = shared
	return subFrame(shared.id, shared.topic.Name)
}

// endIfFailed ends the subscription if opening or polling it has failed.
func (shared *sharedSubscription) endIfFailed(err error) {
	switch {
	case Refused(err, "internal", "internal_error"):
		shared.end(RemoteAccessOff(shared.topic.Name))
	case Refused(err, "denied") && shared.session.IsWebSocket:
		shared.end(TopicDenied(shared.topic.Name))
	case Refused(err, "denied", "too_many_subscriptions"):
		shared.end(fault.New(fault.CodeLimit, "the instance allows no more subscriptions").WithHint("watch fewer records at once"))
	case err != nil:
		shared.end(WordRefusal(err))
	}
}

// receiveRefusal takes an error reply under the subscription's id. AimX 3.0 sends one only to refuse
// a subscription. AimX 4.0 also sends "internal" when it ends one, or finds no reader slot for it.
func (shared *sharedSubscription) receiveRefusal(refused error) {
	s := shared.session
	mayBeAnEnd := s.announcesEnds && Refused(refused, "internal")
	mayLackASlot := mayBeAnEnd && s.FreeHeap() != Unbounded
	switch {
	case shared.currentValues != nil:
		shared.err = refused
	case mayBeAnEnd && shared.hasReader:
		shared.markMissed(droppedSubscription)
		shared.renew()
	case mayBeAnEnd && shared.topic.IsSingleLatest && shared.seq > 0:
		shared.startPolling() // The current value has shown that a get will find a value.
	case mayLackASlot && shared.proven:
		shared.markMissed("the board had no free reader slot for it") // The next check tries again.
	case mayLackASlot:
		shared.end(fault.New(fault.CodeLimit, "the board has no free reader slot for %q, or its remote access is off", shared.topic.Name).
			WithHint(moreSlots + ", and check that it has with_remote_access()"))
	default:
		shared.endIfFailed(refused)
	}
}

// receive takes an event, or a value that the subscription starts with.
func (shared *sharedSubscription) receive(m message) {
	if shared.currentValues != nil {
		shared.currentValues[m.topic] = m.data
		return
	}
	update := Update{Key: shared.topic.Name, Data: m.data, Stamp: m.stamp, Sent: m.sent, FromBefore: m.kind == snap}
	if m.seq > shared.seq {
		update.LostBefore = m.seq - shared.seq - 1
	} else {
		shared.markLossUnknown()
	}
	// On AimX 3.0 a state's current value comes as an ordinary first event.
	if shared.seq == 0 && shared.topic.IsState && shared.session.Tagged {
		update.FromBefore = true
	}
	shared.seq = m.seq
	shared.lastHeard = time.Now()
	shared.proven = true
	shared.hasReader = !update.FromBefore
	shared.misses = 0

	if shared.topic.IsWildcard {
		update.Key = m.topic
		if !shared.session.IsWebSocket {
			update = shared.repeats.filter(update)
		}
		shared.tell(update)
		return
	}
	if shared.session.IsBoard && shared.topic.IsSingleLatest {
		shared.session.MarkFilled(shared.topic.Name)
	}
	if shared.mayRepeat && shared.isLast(update) {
		shared.tell(Update{LostBefore: update.LostBefore})
	} else {
		shared.deliver(update)
	}
	shared.mayRepeat = false
}

// isLast reports whether an update is the value that was delivered last. Without stamps, an equal value counts as that.
func (shared *sharedSubscription) isLast(update Update) bool {
	return update.Stamp == shared.last.Stamp && bytes.Equal(update.Data, shared.last.Data)
}

// deliver passes on a value of the subscription's one record, and keeps track of its pace.
func (shared *sharedSubscription) deliver(update Update) {
	if shared.delivered > 0 {
		shared.longestPause = max(shared.longestPause, time.Since(shared.lastDelivered))
	}
	shared.last, shared.lastDelivered = update, time.Now()
	shared.delivered++
	shared.tell(update)
}

func (shared *sharedSubscription) tell(update Update) {
	for sub := range shared.listeners {
		sub.listener.OnUpdate(update)
	}
}

func (shared *sharedSubscription) markMissed(reason string) {
	for sub := range shared.listeners {
		sub.listener.OnMissed(reason)
	}
}

func (shared *sharedSubscription) markLossUnknown() {
	for sub := range shared.listeners {
		sub.listener.OnLossUnknown()
	}
}

func (shared *sharedSubscription) isLive() bool { return shared.session.byTopic[shared.key] == shared }

// end unsubscribes, frees the slot, and tells any listeners.
func (shared *sharedSubscription) end(cause error) {
	if !shared.isLive() {
		return
	}
	s := shared.session
	delete(s.byTopic, shared.key)
	shared.err = cause
	for sub := range shared.listeners {
		sub.listener.OnEnd()
	}
	shared.unsubscribe()
	if shared.isPolled() {
		s.polled--
	}
	if !shared.topic.Polled {
		s.slotsFreed.Add(1)
		<-s.slots
	}
}

func (shared *sharedSubscription) unsubscribe() {
	s, id := shared.session, shared.id
	delete(s.byID, id)
	shared.id = ""
	if id == "" || s.connection.closed {
		return
	}
	switch {
	case s.connection.session != s:
		// The serial session has failed, but the board may be alive and still sending.
		s.connection.unqueued = s.codec.Append(append(s.connection.unqueued, serialReset...), unsubFrame(id))
	case s.Tagged:
		s.queueBarrier(nil, unsubFrame(id))
	default:
		s.queue("record.unsubscribe", Params("subscription_id", id, ""), nil)
	}
}

func (s *Session) endSubscriptions(cause error) {
	for _, shared := range s.byTopic {
		shared.end(cause)
	}
}
