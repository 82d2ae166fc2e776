package instance

import (
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"aimpipe/aimx"
	"aimpipe/pipeline"
)

// pattern is one --allow-endpoint. A * alone is any host, port or device; within a name it stays
// inside one label of a host or one segment of a path, so that a look-alike cannot match.
type pattern struct {
	scheme  string         // empty for any
	name    *regexp.Regexp // the host or the device
	number  *regexp.Regexp // the port or the baud rate
	numeric bool           // the host is written as an address, so a name must not match
}

func parsePattern(text string) (pattern, error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(text), "://")
	p := pattern{scheme: strings.ToLower(scheme)}
	var name, number string
	switch {
	case scheme == "*" && rest == "":
		return pattern{name: glob("*", ""), number: glob("*", "")}, nil
	case p.scheme == aimx.Unix || p.scheme == "uds" || strings.HasPrefix(scheme, "/"):
		return pattern{scheme: aimx.Unix}, nil // always allowed
	case p.scheme == aimx.TCP:
		var err error
		if name, number, err = net.SplitHostPort(strings.ToLower(rest)); err != nil && strings.HasSuffix(rest, "*") {
			name, number = strings.ToLower(rest), "*"
		}
		p.name, p.numeric = glob(name, "."), name != "*" && strings.Trim(name, "0123456789.*") == ""
	case p.scheme == aimx.Serial:
		var query string
		name, query, _ = strings.Cut(rest, "?")
		if number = strings.TrimPrefix(query, "baud="); query == "" {
			number = "*"
		}
		p.name = glob(name, `/\\`)
	}
	if name == "" || number == "" || strings.Trim(number, "0123456789*") != "" {
		return p, pipeline.Errorf(pipeline.Invalid, "%q is not a pattern of endpoints", text).
			WithHint("write tcp://HOST:PORT or serial://DEVICE, with * for what may vary")
	}
	p.number = glob(number, ".")
	return p, nil
}

func glob(text, separators string) *regexp.Regexp {
	if text == "*" {
		return regexp.MustCompile("")
	}
	return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(text, "?")), `\*`, "[^"+separators+"]*") + "$")
}

func (p pattern) matches(e aimx.Endpoint) bool {
	if p.scheme != "" && p.scheme != e.Scheme {
		return false
	}
	name, number := e.Address, strconv.Itoa(e.Baud)
	if e.Scheme == aimx.TCP {
		name, number, _ = net.SplitHostPort(e.Address) // it has parsed once
	}
	if _, err := netip.ParseAddr(name); p.numeric && err != nil {
		return false
	}
	return p.name.MatchString(name) && p.number.MatchString(number)
}
