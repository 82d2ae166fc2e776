package health

import (
	"fmt"

	"aimpipe/internal/fault"
)

// remark is a kind of finding that is no fault. All the records that it applies to share one message.
type remark struct {
	kind, format string
	// isSymptom is set if a fault upstream would explain it. It is then left out for the records that a fault affects.
	isSymptom bool
}

var (
	quietSource    = &remark{"quiet_source", "stopped, or started late: %s; a longer diagnose tells which", false}
	quietTransform = &remark{"quiet_transform", "gave nothing for new input, as a filter may: %s", true}
	skipping       = &remark{"skipping", "a consumer skips values, as single_latest allows: %s", false}
	remoteReader   = &remark{"remote_reader", "a backlog or drops that no stage accounts for, as a remote reader leaves: %s", false}
	oldDrops       = &remark{"old_drops", "dropped values earlier, and none now: %s", false}
	unreadMailbox  = &remark{"unread_mailbox", "a message waits, with no tap to take it: %s", false}
	neverWritten   = &remark{"never_written", "no value counted yet: %s", true}
	steadySignal   = &remark{"steady_signal", "a gauge that used to vary stands still, as a frozen sensor's does: %s", true}

	remarksInOrder = []*remark{quietSource, quietTransform, skipping, remoteReader, oldDrops, unreadMailbox, neverWritten, steadySignal}
)

// mention is a record as a message about several records names it.
type mention struct{ key, detail string }

func (m mention) String() string {
	if m.detail == "" {
		return m.key
	}
	return m.key + " (" + m.detail + ")"
}

func (a *assessment) addRemark(kind *remark, r *recordEvidence, detail string) {
	if r.isWanted {
		a.remarks[kind] = append(a.remarks[kind], mention{r.key, detail})
	}
}

func (a *assessment) remarkFindings() (findings []Finding) {
	for _, kind := range remarksInOrder {
		var keys, names []string
		for _, m := range a.remarks[kind] {
			if !kind.isSymptom || !a.explained[m.key] {
				keys = append(keys, m.key)
				names = append(names, m.String())
			}
		}
		if keys != nil {
			findings = append(findings, Finding{Info, kind.kind, keys[0], fmt.Sprintf(kind.format, fault.Join(names, keysShown))})
		}
	}
	return findings
}
