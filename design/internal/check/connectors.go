package check

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"aimpipe/design/internal/model"
	"aimpipe/design/internal/wiring"
	"aimpipe/internal/fault"
)

func (p place) connectors(r model.Record) {
	seen := firsts{}
	for j, connector := range r.Connectors {
		at := fmt.Sprintf(".connectors[%d]", j)
		scheme, _, wellFormed := model.SplitAddress(connector.URL)
		switch {
		case connector.URL == "":
			p.report(Error, at+".url", "", "has a connector with an empty url")
		case !wellFormed:
			p.report(Error, at+".url", connector.URL, "has the url %s, and AimDB starts only with scheme://resource", fault.Quote(connector.URL))
		case scheme == "mqtts" || scheme == "wss":
			p.report(Warning, at+".url", scheme, "has a url with %s://, for which no connector is generated: a url names only a topic, so write %s://. "+
				"MQTT uses TLS if the broker's address starts with mqtts://, and a WebSocket needs a proxy for it", scheme, scheme[:len(scheme)-1])
		default:
			p.scheme(at+".url", scheme)
		}
		p.urlPlaceholders(at+".url", connector.URL)
		if connector.Protocol == "" {
			p.report(Error, at+".protocol", "", "has a connector with an empty protocol")
		}
		if _, twice := seen.taken(connector.Direction+" "+connector.Binary+" "+connector.URL, ""); twice {
			p.report(Warning, at, connector.URL, "has the %s connector %s twice, so each value passes twice", connector.Direction, fault.Quote(connector.URL))
		}
		p.linkOptions(at, r, connector, scheme)
		binaries := namesOf(p.checker.state.Binaries, func(b model.Binary) string { return b.Name })
		if connector.Binary != "" && !slices.Contains(binaries, connector.Binary) {
			p.report(Error, at+".binary", connector.Binary, "has a connector for %s, and there is no such binary%s",
				fault.Quote(connector.Binary), p.checker.hint(connector.Binary, func() []string { return binaries }, "binaries"))
		}
	}
}

// brokerInURL matches mqtt://host:1883/topic and mqtt://user:password@host/topic.
var brokerInURL = regexp.MustCompile(`^mqtt://([^/]*:[^/]*@|[^/:]+:\d{4,5}/)`)

// linkOptions reports the options of a connector that would do nothing, or not what is meant.
func (p place) linkOptions(at string, r model.Record, connector model.Connector, scheme string) {
	if _, query, has := strings.Cut(connector.URL, "?"); has {
		p.report(Warning, at+".url", connector.URL, "has %s in a url, which AimDB drops: give the connector the key retain or qos instead", fault.Quote("?"+query))
	}
	if brokerInURL.MatchString(connector.URL) {
		p.report(Warning, at+".url", connector.URL, "has a login or a port in a url, all of which is taken for the topic: the broker comes from MQTT_BROKER, and its login from MQTT_USERNAME and MQTT_PASSWORD")
	}
	switch {
	case scheme != wiring.MQTT && (connector.Retain || connector.QoS != nil):
		p.report(Warning, at, connector.URL, "gives retain or qos to %s, and only an mqtt:// link has them", fault.Quote(connector.URL))
	case connector.Retain && connector.Direction == model.Inbound:
		p.report(Warning, at+".retain", connector.URL, "has retain on an inbound connector, where it does nothing: the one that publishes decides")
	case connector.Retain && r.Buffer == model.Mailbox:
		p.report(Warning, at+".retain", connector.URL, "is a Mailbox with retain, so its last command is delivered again whenever a reader connects")
	}
}

// links finds the links that would run, and bring a key the wrong values or none.
func (c *checker) links(keys []*wiring.Key) {
	type topic struct {
		record  int
		address string
	}
	variantOn, reported := map[topic]string{}, map[string]bool{}
	publisherOn := map[string]*wiring.Key{}
	for _, k := range keys {
		for _, l := range k.Links {
			connector := k.Definition.Connectors[l.Connector]
			// One finding for each url of a record is enough, however many keys and binaries have it.
			report := func(format string, args ...any) {
				if id := fmt.Sprint(k.Record, " ", connector.URL); !reported[id] {
					reported[id] = true
					c.record(k.Record).report(Warning, fmt.Sprintf(".connectors[%d]", l.Connector), connector.URL, format, args...)
				}
			}
			if _, _, wellFormed := model.SplitAddress(l.Address); !wellFormed || placeholders.MatchString(l.Address) {
				continue // the url has a finding of its own
			}
			if l.Scheme == wiring.MQTT && l.Unserved != "" {
				report("has a link that is not generated, since %s", l.Unserved)
			}
			if l.Scheme == wiring.MQTT && !l.Inbound {
				rival := cmp.Or(publisherOn[l.Address], k)
				publisherOn[l.Address] = rival
				if !sameEncoding(rival, k) {
					report("publishes %s on %s, where the values of %s go too: give each a topic of its own", fault.Quote(k.Name), fault.Quote(l.Address), fault.Quote(rival.Name))
				}
				if rival.Key == k.Key && rival.Program != k.Program {
					report("has %s published on %s by both binary %s and %s, so their values are mixed: give each a variant of its own",
						fault.Quote(k.Name), fault.Quote(l.Address), fault.Quote(rival.Program.Binary.Name), fault.Quote(k.Program.Binary.Name))
				}
			}
			if l.Retain && k.Definition.Initial != nil && k.SetByClients() && k.Program.History() == nil {
				report("publishes the initial value of %s at each start%s, in place of the retained one that a client has set: give the binary persist_days",
					fault.Quote(k.Name), within(k.Program))
			}
			first, shared := variantOn[topic{k.Record, l.Address}]
			if !shared {
				variantOn[topic{k.Record, l.Address}] = k.Variant
			} else if first != k.Variant {
				report("has the one address %s for the variants %s and %s, so their values are mixed: put {variant} in the url",
					fault.Quote(l.Address), fault.Quote(first), fault.Quote(k.Variant))
			}
			if sender := strangeSender(k, l); sender != nil {
				report("gets the values of %s in its key %s, over %s: give each a topic of its own", fault.Quote(sender.Name), fault.Quote(k.Name), fault.Quote(l.Address))
			}
			isPublished := func(out model.Connector) bool { return out.Direction == model.Outbound && out.URL == connector.URL }
			if l.Inbound && l.From == nil && l.Scheme == wiring.MQTT && slices.ContainsFunc(k.Definition.Connectors, isPublished) {
				report("is linked out and in on %s, but no binary publishes %s, and its inbound link keeps clients from writing it: "+
					"give the outbound connector the binary whose clients set it, or have a task write it", fault.Quote(connector.URL), fault.Quote(k.Name))
			}
			if !l.Inbound && l.Scheme != wiring.WS && k.Program.Variants != nil && !k.PerDevice {
				report("has the key %s on every device of binary %s, and they all publish it on %s: give the record the devices' variants",
					fault.Quote(k.Name), fault.Quote(k.Program.Binary.Name), fault.Quote(l.Address))
			}
		}
	}
}

// strangeSender returns a key whose values reach k over an inbound link and cannot be meant for it:
// another variant of its record, or a key of a record that is encoded differently.
func strangeSender(k *wiring.Key, l wiring.Link) *wiring.Key {
	for _, from := range l.From {
		if from.Record == k.Record && from.Variant != k.Variant || !sameEncoding(from, k) {
			return from
		}
	}
	return nil
}

func sameEncoding(a, b *wiring.Key) bool {
	sameField := func(a, b model.Field) bool { return a.Name == b.Name && a.RustType() == b.RustType() }
	return a.Definition.Codec() == b.Definition.Codec() && slices.EqualFunc(a.Definition.Fields, b.Definition.Fields, sameField)
}
