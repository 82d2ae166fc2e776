package aimx

import (
	"net"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The schemes of an [Endpoint].
const (
	Unix   = "unix"
	TCP    = "tcp"
	Serial = "serial"
)

const (
	defaultBaud    = 115200
	maxEndpointLen = 1024
	endpointForms  = "write unix://PATH (or just the path), tcp://HOST:PORT or serial://DEVICE?baud=N"
)

// Endpoint is where an instance listens, in a normal form that can be compared with ==.
type Endpoint struct {
	Scheme  string
	Address string // an absolute socket path, HOST:PORT, or a device
	Baud    int    // serial only
}

// ParseEndpoint reads unix://PATH, uds://PATH, a bare path, tcp://HOST:PORT or
// serial://DEVICE?baud=N. As in AimDB's own client, nothing is percent-decoded.
func ParseEndpoint(text string) (Endpoint, error) {
	text = strings.TrimSpace(text)
	bad := func(why string) error {
		return errorf(Invalid, "endpoint %.100q %s", text, why).hint(endpointForms)
	}
	if len(text) > maxEndpointLen || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return Endpoint{}, bad("is too long or holds control characters")
	}
	scheme, rest, found := strings.Cut(text, "://")
	if !found {
		scheme, rest = Unix, text
	}
	if rest == "" {
		return Endpoint{}, bad("has no address")
	}
	good := func(e Endpoint) (Endpoint, error) {
		// The normal form must read back as the same endpoint.
		if normal := e.String(); len(normal) > maxEndpointLen || strings.TrimSpace(normal) != normal {
			return Endpoint{}, bad("is too long or ends in a space")
		}
		return e, nil
	}
	switch strings.ToLower(scheme) {
	case Unix, "uds":
		path, err := filepath.Abs(rest)
		if err != nil {
			return Endpoint{}, bad("is relative, and the working directory is gone")
		}
		return good(Endpoint{Scheme: Unix, Address: path})
	case TCP:
		host, port, err := net.SplitHostPort(strings.TrimSuffix(rest, "/"))
		number, portErr := strconv.ParseUint(port, 10, 16)
		if err != nil || portErr != nil || number == 0 || host == "" || strings.ContainsAny(host, "/@?# \\") {
			return Endpoint{}, bad("needs a host and a port from 1 to 65535")
		}
		return good(Endpoint{Scheme: TCP, Address: net.JoinHostPort(strings.ToLower(host), strconv.Itoa(int(number)))})
	case Serial:
		device, rawQuery, _ := strings.Cut(rest, "?")
		query, err := url.ParseQuery(rawQuery)
		baud := int64(defaultBaud)
		if err == nil && query.Has("baud") {
			baud, err = strconv.ParseInt(query.Get("baud"), 10, 32)
		}
		if err != nil || baud <= 0 || device == "" {
			return Endpoint{}, bad("needs a device and a baud rate above 0")
		}
		return good(Endpoint{Scheme: Serial, Address: filepath.Clean(device), Baud: int(baud)})
	}
	return Endpoint{}, bad("has an unknown scheme")
}

func (e Endpoint) String() string {
	if e.Scheme == Serial {
		return "serial://" + e.Address + "?baud=" + strconv.Itoa(e.Baud)
	}
	return e.Scheme + "://" + e.Address
}
