package monitor

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"time"

	"github.com/gofrs/flock"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/health"
	"aimpipe/internal/jsonstate"
	"aimpipe/internal/notify"
)

// The state is saved after each message and each delivery, but with a pause between two saves. In
// quiet times it is saved now and then, since the counters or stamps in it show a restart of the instance.
const savePause, saveEvery = 100 * time.Millisecond, time.Minute

// state is the stored format.
type state struct {
	jsonstate.Header
	SavedAt time.Time `json:"saved_at"`
	// Running is false only in the state that a monitor saves as it ends.
	Running   bool                            `json:"running"`
	Ledger    ledger                          `json:"ledger,omitempty"`
	Instances map[string]json.RawMessage      `json:"instances"`
	Stamps    map[string]aimx.Stamps          `json:"stamps,omitempty"`
	OwnFaults map[string]health.TimelineEvent `json:"own_faults,omitempty"`
	Backlogs  map[string]notify.Backlog       `json:"backlogs,omitempty"`
}

// restore sets the monitor up from the earlier state, which may be empty.
func (m *Monitor) restore() error {
	for i, instance := range m.config.Instances {
		timeline := health.NewTimeline(instance.Name, m.lastRead.rules[i])
		if saved := m.earlier.Instances[labelOf(instance)]; saved != nil && timeline.Restore(saved) != nil {
			return m.store.Damaged()
		}
		instance.Stamps = m.earlier.Stamps[labelOf(instance)]
		m.members = append(m.members, &member{monitor: m, instance: instance, stamps: instance.Stamps, timeline: timeline, updatedAt: time.Now()})
	}
	for name, receiver := range m.config.Receivers {
		m.queues[name] = notify.NewQueue(receiver, m.earlier.Backlogs[name], m.config.Say, m.noteChange)
	}
	for name, backlog := range m.earlier.Backlogs {
		if m.queues[name] == nil && len(backlog.Waiting) > 0 {
			m.config.Say(fmt.Sprintf("%d notifications wait for the receiver %q, which this run does not have", len(backlog.Waiting), name))
		}
	}
	maps.Copy(m.ownFaults, m.earlier.OwnFaults)
	maps.Copy(m.ledger, m.earlier.Ledger)
	return nil
}

func (m *Monitor) keepSaving(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.changed:
		case <-time.After(saveEvery):
		}
		if err := m.save(true); err != nil {
			m.raise(stateNotSaved, health.Warning, err.Error())
		} else {
			m.resolve(stateNotSaved, "the state is saved again")
		}
		time.Sleep(savePause)
	}
}

// save keeps what the earlier state has of instances and receivers that this run lacks, as with --tag.
func (m *Monitor) save(isRunning bool) error {
	if m.store == nil {
		return nil
	}
	now := state{Header: m.store.Header(), SavedAt: time.Now(), Running: isRunning,
		Instances: map[string]json.RawMessage{}, Stamps: map[string]aimx.Stamps{}, Backlogs: map[string]notify.Backlog{}}
	maps.Copy(now.Instances, m.earlier.Instances)
	maps.Copy(now.Stamps, m.earlier.Stamps)
	maps.Copy(now.Backlogs, m.earlier.Backlogs)
	// The faults are taken before the backlogs. A fault that comes in between is then told twice after a kill, and never lost.
	for _, member := range m.members {
		member.locked(func() {
			now.Instances[labelOf(member.instance)] = member.timeline.Save()
			now.Stamps[labelOf(member.instance)] = member.stamps
		})
	}
	now.OwnFaults = m.openOwnFaults()
	m.mu.Lock()
	now.Ledger = maps.Clone(m.ledger)
	m.mu.Unlock()
	for name, queue := range m.queues {
		now.Backlogs[name] = queue.Backlog()
	}
	return m.store.Update(func(state) state { return now })
}

// store is the state file, which one monitor has to itself.
type store struct {
	jsonstate.File[state]
	owner *flock.Flock
}

func openStore(path string) (*store, state, error) {
	file := jsonstate.File[state]{Path: path, Command: "monitor", IfDeleted: "open faults are told again and unsent messages are lost"}
	s := &store{File: file, owner: flock.New(path + ".owner")}
	// This first read keeps a lock file from being made beside a file or a folder that is not ours.
	if _, err := s.Read(); err != nil {
		return nil, state{}, err
	}
	locked, err := s.owner.TryLock()
	if err != nil {
		return nil, state{}, s.CannotKeep(err)
	}
	if !locked {
		return nil, state{}, fault.New(fault.CodeConflict, "another monitor uses the state file %s", path).WithHint("stop it, or give --state another path")
	}
	// The state holds the plant's values. Saving keeps the mode that the file is made with here.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = file.Close() // It is empty.
	}
	stored, err := s.Read()
	if err != nil {
		s.close()
		return nil, state{}, err
	}
	return s, stored, nil
}

func (s *store) close() { _ = s.owner.Unlock() } // The end of the process would do it too.
