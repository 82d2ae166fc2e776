package analysis

import (
	"fmt"
	"slices"

	"aimpipe/pipeline"
)

// No version of AimDB reports a connector's health, or even an outbound link's protocol. So a lost
// broker is told from a stopped publisher by what the other links do, and is one finding.

// adviseOnLinks joins the findings that a lost broker accounts for, and says where to look.
func (r *report) adviseOnLinks() {
	var unheard []*finding
	for _, silent := range r.groupByProtocol(r.silentLinks) {
		protocol := r.protocolOf(silent[0])
		switch {
		case r.stillReceives(silent):
			for _, f := range silent {
				f.Message += fmt.Sprintf(": other %s links receive, so check its publisher", protocol)
			}
		case r.stalledLinks != nil:
			unheard = append(unheard, silent...)
		default:
			r.adviseOnInbound(silent, protocol)
		}
	}
	if r.stalledLinks == nil {
		return
	}
	first, others := r.stalledLinks[0], r.stalledLinks[1:]
	first.Message = "outbound " + first.Message
	if len(others) > 0 {
		first.Message += "; also stalled are the links of " + r.absorb(first, others, func(f *finding) string { return f.RecordKey })
	}
	if unheard != nil {
		first.Message += "; nothing comes from " + r.absorb(first, unheard, r.linkName)
	}
	first.Message += ": check the broker, and the connection to it"
}

func (r *report) adviseOnInbound(silent []*finding, protocol string) {
	first, others := silent[0], silent[1:]
	advice := "its publisher and the broker"
	if len(others) > 0 {
		if !slices.ContainsFunc(silent, func(f *finding) bool { return !f.inferred }) {
			first.raise(critical) // several feeds do not go idle together
		}
		first.Message += "; nor does anything come from " + r.absorb(first, others, r.linkName)
		advice = "the broker"
	}
	first.Message += ": check " + advice
	if protocol == "mqtt" {
		first.Message += ", and if that has restarted, restart the application, which does not subscribe again"
	}
}

// absorb makes one finding stand for others, and returns their names.
func (r *report) absorb(into *finding, others []*finding, name func(*finding) string) string {
	names, absorbed := make([]string, len(others)), map[*finding]bool{}
	for i, f := range others {
		into.raise(f.Severity)
		into.shown = into.shown || f.shown
		names[i], absorbed[f] = name(f), true
	}
	r.faults = slices.DeleteFunc(r.faults, func(f *finding) bool { return absorbed[f] })
	return pipeline.Join(names, namesShown)
}

// stillReceives reports whether a link of the same protocol has had a value well after these fell silent.
func (r *report) stillReceives(silent []*finding) bool {
	protocol, shortest := r.protocolOf(silent[0]), r.byKey[silent[0].RecordKey].longestSilence()
	for _, f := range silent {
		shortest = min(shortest, r.byKey[f.RecordKey].longestSilence())
	}
	return slices.ContainsFunc(r.feeds, func(f *feed) bool {
		return f.origin() == "link" && f.node.Origin.Field("protocol") == protocol && f.fresh > 0 && f.longestSilence() <= shortest/2
	})
}

func (r *report) groupByProtocol(links []*finding) (groups [][]*finding) {
	for _, f := range links {
		i := slices.IndexFunc(groups, func(group []*finding) bool { return r.protocolOf(group[0]) == r.protocolOf(f) })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], f)
	}
	return groups
}

func (r *report) protocolOf(link *finding) string {
	return r.byKey[link.RecordKey].node.Origin.Field("protocol")
}

func (r *report) linkName(link *finding) string {
	return mention{link.RecordKey, r.byKey[link.RecordKey].address()}.String()
}
