package gen

import (
	"fmt"
	"slices"
	"strings"

	"aimpipe/design/internal/model"
)

// hub is what the project's crates need beyond the records.
type hub struct {
	Project, Edition string
	Stem             string // the project's name as it appears in crate identifiers
	MQTT, KNX, WS    bool
	Functions        []*function
	Writable         []*key
	Subscriptions    int
	MergesInputs     bool // some transform reads several keys
}

func newHub(s *model.State) *code {
	c := newCode(s, DefaultMajor)
	c.Hub = &hub{
		Project: s.Project.Name, Edition: edition(s.Project), Stem: strings.ReplaceAll(s.Project.Name, "-", "_"),
		// Room to drain and watch every key at once, on top of AimDB's default.
		Subscriptions: 32 + 2*len(c.keys),
	}
	c.wireTasks()
	c.wireLinks(c.Hub.connect)
	for _, r := range c.Records {
		for _, k := range r.Keys {
			k.Remote = true
			if k.Writer == nil && !slices.ContainsFunc(k.Links, func(l link) bool { return l.Inbound }) {
				c.Hub.Writable = append(c.Hub.Writable, k)
			}
		}
	}
	for i, binary := range s.Binaries {
		c.note(fmt.Sprintf("binaries[%d]", i), "binary %q gets no crate of its own and its external connectors are not read: the hub runs every task", binary.Name)
	}
	return c
}

// connect adds the connector that serves address, or says why none can.
// AimDB picks the connector by the URL's scheme, whatever the protocol is called.
func (h *hub) connect(connector model.Connector, address string) (obstacle string) {
	scheme, resource, _ := model.SplitAddress(address)
	switch scheme {
	case "mqtt":
		if !isMQTTTopic(resource, connector.Direction == model.Inbound) {
			return fmt.Sprintf("MQTT refuses the topic %q: + and # stand only for whole levels of an inbound topic, and # comes last", resource)
		}
		h.MQTT = true
	case "knx":
		h.KNX = true
	case "ws":
		h.WS = true
	default:
		return fmt.Sprintf("the hub has connectors for mqtt, knx and ws, not for %q", scheme)
	}
	return ""
}

func isMQTTTopic(topic string, wildcards bool) bool {
	levels := strings.Split(topic, "/")
	for i, level := range levels {
		wildcard := level == "+" || level == "#" && i == len(levels)-1
		if strings.ContainsAny(level, "+#") && (!wildcards || !wildcard) {
			return false
		}
	}
	return true
}
