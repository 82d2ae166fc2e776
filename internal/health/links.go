package health

import (
	"fmt"
	"slices"

	"aimpipe/internal/fault"
)

// No version of AimDB reports a connector's health, or even an outbound link's protocol. So a lost
// broker is told from a stopped publisher by what the other links do, and is one finding.

// adviseOnLinks merges the findings that a lost broker explains, and says where to look.
func (a *assessment) adviseOnLinks() {
	var cutOff []*draftFinding
	for _, silent := range a.groupByProtocol(a.silentLinks) {
		protocol := a.protocolOf(silent[0])
		switch {
		case a.anotherLinkReceives(silent):
			for _, f := range silent {
				f.Message += fmt.Sprintf(": other %s links receive, so check its publisher", protocol)
			}
		case a.stalledLinks != nil:
			cutOff = append(cutOff, silent...)
		default:
			a.adviseOnInbound(silent, protocol)
		}
	}
	if a.stalledLinks == nil {
		return
	}
	first, others := a.stalledLinks[0], a.stalledLinks[1:]
	first.Message = "outbound " + first.Message
	if len(others) > 0 {
		first.Message += "; also stalled are the links of " + a.merge(first, others, func(f *draftFinding) string { return f.RecordKey })
	}
	if cutOff != nil {
		first.Message += "; nothing comes from " + a.merge(first, cutOff, a.linkName)
	}
	first.Message += ": check the broker, and the connection to it"
}

// adviseOnInbound makes one finding of the silent links of a protocol on which nothing is received.
func (a *assessment) adviseOnInbound(silent []*draftFinding, protocol string) {
	first, others := silent[0], silent[1:]
	suspect := "its publisher and the broker"
	if len(others) > 0 {
		hasExpectation := func(f *draftFinding) bool { return f.rule != nil }
		if !slices.ContainsFunc(silent, hasExpectation) {
			first.raise(Critical) // one link may be idle, but several do not go idle together
		}
		first.Message += "; nor does anything come from " + a.merge(first, others, a.linkName)
		suspect = "the broker"
	}
	first.Message += ": check " + suspect
	if protocol == "mqtt" {
		first.Message += ", and if that has restarted, restart the application, which does not subscribe again"
	}
}

// merge makes one finding stand for others, and returns their names.
func (a *assessment) merge(into *draftFinding, others []*draftFinding, name func(*draftFinding) string) string {
	names := make([]string, len(others))
	for i, f := range others {
		into.raise(f.Severity)
		into.isWanted = into.isWanted || f.isWanted
		into.merged = append(into.merged, f)
		f.isMerged = true
		names[i] = name(f)
	}
	return fault.Join(names, keysShown)
}

// anotherLinkReceives reports whether a link of the same protocol has had a value well after these fell silent.
func (a *assessment) anotherLinkReceives(silent []*draftFinding) bool {
	shortest := a.judge.byKey[silent[0].RecordKey].longestSilence(a.now)
	for _, f := range silent {
		shortest = min(shortest, a.judge.byKey[f.RecordKey].longestSilence(a.now))
	}
	protocol := a.protocolOf(silent[0])
	return slices.ContainsFunc(a.judge.records, func(r *recordEvidence) bool {
		return r.origin == "link" && r.protocol() == protocol && r.newValues > 0 && r.longestSilence(a.now) <= shortest/2
	})
}

func (a *assessment) groupByProtocol(links []*draftFinding) (groups [][]*draftFinding) {
	for _, f := range links {
		i := slices.IndexFunc(groups, func(group []*draftFinding) bool { return a.protocolOf(group[0]) == a.protocolOf(f) })
		if i < 0 {
			groups = append(groups, []*draftFinding{f})
		} else {
			groups[i] = append(groups[i], f)
		}
	}
	return groups
}

func (a *assessment) protocolOf(link *draftFinding) string {
	return a.judge.byKey[link.RecordKey].protocol()
}

func (a *assessment) linkName(link *draftFinding) string {
	return mention{link.RecordKey, a.judge.byKey[link.RecordKey].address()}.String()
}
