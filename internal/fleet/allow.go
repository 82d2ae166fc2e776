package fleet

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
)

// allowed is the pattern of one --allow-endpoint. A * alone is any host, port or device; within a name it stays
// inside one label of a host or one segment of a path, so that a look-alike cannot match.
type allowed struct {
	scheme  string         // empty for any
	name    *regexp.Regexp // the host or the device
	number  *regexp.Regexp // the port or the baud rate
	path    *regexp.Regexp // of a WebSocket; nil for any
	numeric bool           // the host is written as an address, so a name must not match
	heap    int            // the most that a caller may say a board has free, if that is above the default
}

func parseAllowed(text string) (allowed, error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(text), "://")
	p := allowed{scheme: strings.ToLower(scheme)}
	var name, number string
	switch {
	case scheme == "*" && rest == "":
		return allowed{name: glob("*", ""), number: glob("*", "")}, nil
	case p.scheme == aimx.Unix || p.scheme == "uds" || strings.HasPrefix(scheme, "/"):
		return allowed{scheme: aimx.Unix}, nil // always allowed
	case p.scheme == aimx.TCP || p.scheme == aimx.WebSocket || p.scheme == aimx.SecureWebSocket:
		if host, path, ok := strings.Cut(rest, "/"); ok && p.scheme != aimx.TCP {
			rest, p.path = host, glob(cmp.Or(path, "ws"), "/")
		}
		name, number = splitHost(p.scheme, strings.ToLower(rest))
		p.name, p.numeric = glob(name, "."), name != "*" && strings.Trim(name, "0123456789.*") == ""
	case p.scheme == aimx.Serial:
		var query string
		name, query, _ = strings.Cut(rest, "?")
		p.name = glob(name, `/\\`)
		number, p.heap = serialSettings(query)
	}
	if name == "" || number == "" || strings.Trim(number, "0123456789*") != "" {
		return p, fault.Invalid("%q is not a pattern of endpoints", aimx.Redact(text)).
			WithHint("write tcp://HOST:PORT, ws://HOST:PORT or serial://DEVICE, with * for what may vary")
	}
	p.number = glob(number, ".")
	return p, nil
}

// splitHost takes an address apart. The port is empty if the address has none, and the scheme has no usual one.
func splitHost(scheme, address string) (host, port string) {
	host, port, err := net.SplitHostPort(address)
	switch {
	case err == nil:
		return host, port
	case strings.HasSuffix(address, "*"):
		return address, "*"
	}
	return strings.Trim(address, "[]"), map[string]string{aimx.WebSocket: "80", aimx.SecureWebSocket: "443"}[scheme]
}

// serialSettings reads those of a serial pattern. The baud rate is * if they give none. It passes over
// rx, which does not change what is reached, and the rate is empty if any other setting is unknown or wrong.
func serialSettings(query string) (baud string, heap int) {
	settings, err := url.ParseQuery(query)
	baud = cmp.Or(settings.Get("baud"), "*")
	settings.Del("baud") // It may have a *, which an endpoint cannot.
	stated, endpointErr := aimx.ParseEndpoint("serial://device?" + settings.Encode())
	settings.Del("heap")
	settings.Del("rx")
	if err != nil || endpointErr != nil || len(settings) > 0 {
		return "", 0
	}
	return baud, stated.Heap
}

// glob compiles a pattern in which * stands for any text without one of the separators.
func glob(text, separators string) *regexp.Regexp {
	if text == "*" {
		return regexp.MustCompile("")
	}
	return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(text, "?")), `\*`, "[^"+separators+"]*") + "$")
}

func (p allowed) matches(e aimx.Endpoint) bool {
	if p.scheme != "" && p.scheme != e.Scheme || e.Heap > max(p.heap, aimx.DefaultHeap) {
		return false
	}
	name, number := e.Address, strconv.Itoa(e.Baud)
	if p.path != nil && !p.path.MatchString(strings.TrimPrefix(e.Path, "/")) {
		return false
	}
	if e.Scheme != aimx.Serial {
		name, number, _ = net.SplitHostPort(e.Address) // it has parsed once
	}
	if _, err := netip.ParseAddr(name); p.numeric && err != nil {
		return false
	}
	return p.name.MatchString(name) && p.number.MatchString(number)
}
