package aimx

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"aimpipe/aimx/internal/wire"
	"aimpipe/internal/fault"
)

// The schemes of an [Endpoint].
const (
	Unix            = "unix"
	TCP             = "tcp"
	Serial          = "serial"
	WebSocket       = "ws"
	SecureWebSocket = "wss"
	// File is a recording: one MCAP file, or a folder of them.
	File = "file"
)

const (
	// DefaultHeap is the most that a board is taken to have free if no [Endpoint.Heap] is given.
	DefaultHeap = wire.DefaultHeap
	// UnlimitedHeap is that of an instance on a serial line that is no microcontroller.
	UnlimitedHeap = wire.Unbounded
)

const (
	defaultBaud = 115200
	// smallestRX holds the shortest request.
	smallestRX     = 64
	maxEndpointLen = 1024
	hasQuery       = "has a query, but a token goes in AIMDB_TOKEN"
	endpointForms  = "write unix://PATH (or just the path), tcp://HOST:PORT, ws://HOST:PORT/ws, serial://DEVICE?baud=N or file://PATH"
)

// Endpoint is where an instance listens, in a normal form that can be compared with ==.
type Endpoint struct {
	Scheme  string
	Address string // an absolute path, HOST:PORT, or a device
	Baud    int    // serial only
	Path    string // WebSocket only

	// The other fields state what the wire does not tell of the instance. [Endpoint.Place] leaves them out.

	// Heap is the bytes that a board has free for a reply, and RX the size of its receive buffer. A zero leaves
	// the default, or what another endpoint of the board has stated.
	Heap, RX int
	// Latest and Rings name the single_latest records and the rings of an instance that cannot list
	// its buffers: keys, with * for any text, joined by commas.
	Latest, Rings string
}

// ParseEndpoint reads unix://PATH, uds://PATH, a bare path, tcp://HOST:PORT, ws://HOST:PORT/PATH,
// wss://HOST:PORT/PATH, file://PATH or serial://DEVICE?baud=N&heap=SIZE&rx=BYTES. As in AimDB's own client, no
// address is percent-decoded.
func ParseEndpoint(text string) (Endpoint, error) {
	text = strings.TrimSpace(text)
	e, problem := parseEndpoint(text)
	// The normal form must read back as the same endpoint.
	if normal := e.String(); problem == "" && (len(normal) > maxEndpointLen || strings.TrimSpace(normal) != normal) {
		problem = "is too long or ends in a space"
	}
	if problem != "" {
		return Endpoint{}, fault.Invalid("endpoint %.100q %s", Redact(text), problem).WithHint(endpointForms)
	}
	return e, nil
}

// Redact returns the text of an endpoint without the parts of a URL that can hold a secret: the
// user and password, the query and the fragment. Show this wherever the text may not have parsed.
// An [Endpoint] itself never holds a secret.
func Redact(text string) string {
	if strings.HasPrefix(text, "/") && !setting.MatchString(text) {
		return text
	}
	var scheme string
	if end := strings.Index(text, "://"); end >= 0 && !strings.ContainsAny(text[:end], "?#@:") {
		scheme, text = text[:end+len("://")], text[end+len("://"):]
	}
	if query := strings.IndexAny(text, "?#"); query >= 0 {
		// A password may itself contain a question mark, and then nothing before the @ is safe to show.
		if strings.Contains(text[query:], "@") {
			return scheme + "…"
		}
		text = text[:query+1] + "…"
	}
	if user := strings.LastIndexByte(text, '@'); user >= 0 {
		text = "…" + text[user:]
	}
	return scheme + text
}

var (
	// looksLikeURL matches relative text that has a query, or begins with a user and a password.
	looksLikeURL = regexp.MustCompile(`^[^/].*\?.*=|^[^/]*:.*@`)
	// setting matches the start of a query. A path may hold a question mark, but hardly this.
	setting = regexp.MustCompile(`\?\w+=`)
)

func parseEndpoint(text string) (e Endpoint, problem string) {
	if len(text) > maxEndpointLen || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return e, "is too long or holds control characters"
	}
	scheme, rest, found := strings.Cut(text, "://")
	if !found && looksLikeURL.MatchString(text) {
		return e, "looks like a URL without its scheme" // as a path it would be shown whole, with any secret in it
	}
	if !found {
		scheme, rest = Unix, text
	}
	if rest == "" {
		return e, "has no address"
	}
	e.Scheme = strings.ToLower(scheme)
	address, query, _ := strings.Cut(rest, "?")
	switch e.Scheme {
	case Unix, "uds", File:
		if e.Scheme != File && setting.MatchString(rest) {
			return e, hasQuery
		}
		file, err := filepath.Abs(rest)
		if err != nil {
			return e, "is relative, and the working directory is gone"
		}
		if e.Scheme != File {
			e.Scheme = Unix
		}
		e.Address = file
	case TCP:
		problem = cmp.Or(e.readHost(strings.TrimSuffix(address, "/")), e.readSettings(query, "latest", "rings"))
	case WebSocket, SecureWebSocket:
		problem = cmp.Or(e.readURL(address), e.readSettings(query, "v"))
	case Serial:
		if address == "" {
			return e, "needs a device"
		}
		e.Address, e.Baud = filepath.Clean(address), defaultBaud
		problem = e.readSettings(query, "baud", "heap", "rx", "latest", "rings")
	default:
		problem = "has an unknown scheme"
	}
	return e, problem
}

func (e *Endpoint) readHost(address string) (problem string) {
	host, port, err := net.SplitHostPort(address)
	number, portErr := strconv.ParseUint(port, 10, 16)
	if err != nil || portErr != nil || number == 0 || host == "" || strings.ContainsAny(host, "/@?# \\") {
		return "needs a host and a port from 1 to 65535"
	}
	e.Address = net.JoinHostPort(strings.ToLower(host), strconv.Itoa(int(number)))
	return ""
}

func (e *Endpoint) readURL(address string) (problem string) {
	if strings.Contains(address, "@") {
		return "has a user or a password, but a token goes in AIMDB_TOKEN"
	}
	host, route, _ := strings.Cut(address, "/")
	if strings.ContainsAny(route, "# \\") {
		return "has a # or a space in its path"
	}
	if !strings.Contains(host[strings.LastIndexByte(host, ']')+1:], ":") {
		host += map[string]string{WebSocket: ":80", SecureWebSocket: ":443"}[e.Scheme]
	}
	e.Path = "/ws"
	if route != "" {
		e.Path = "/" + route
	}
	return e.readHost(host)
}

// readSettings reads the known keys of a query. AimDB's own client ignores all but baud on a serial line.
func (e *Endpoint) readSettings(query string, known ...string) (problem string) {
	settings, err := url.ParseQuery(query)
	if err != nil {
		return "has settings that cannot be read"
	}
	for name := range settings {
		if !slices.Contains(known, name) {
			if problem := unknownSetting(e.Scheme, name, known); problem != "" {
				return problem
			}
			delete(settings, name)
		}
	}
	if settings.Has("baud") {
		baud, err := strconv.ParseInt(settings.Get("baud"), 10, 32)
		if err != nil || baud <= 0 {
			return "needs a baud rate above 0"
		}
		e.Baud = int(baud)
	}
	e.Latest, e.Rings = settings.Get("latest"), settings.Get("rings")
	if strings.EqualFold(settings.Get("heap"), "unlimited") {
		e.Heap = UnlimitedHeap
		settings.Del("heap")
	}
	return cmp.Or(readSize(settings, "heap", 1, &e.Heap), readSize(settings, "rx", smallestRX, &e.RX))
}

func unknownSetting(scheme, name string, known []string) (problem string) {
	switch {
	case scheme == WebSocket || scheme == SecureWebSocket:
		return hasQuery
	case scheme != Serial:
		return "has a setting other than " + strings.Join(known, " and ")
	case len(name) > 2 && len(fault.Near(name, []string{"heap"})) > 0:
		return fmt.Sprintf("has the setting %.20q, which is not heap", name) // ignored, it would leave the board unguarded
	}
	return ""
}

func readSize(settings url.Values, name string, least uint64, into *int) (problem string) {
	if !settings.Has(name) {
		return ""
	}
	size, err := humanize.ParseBytes(settings.Get(name))
	if err != nil || size < least || size >= math.MaxInt32 {
		return fmt.Sprintf("needs %s as a size from %d bytes to 2 GiB, such as 512 or 10KiB", name, least)
	}
	*into = int(size)
	return ""
}

// Place returns the endpoint without what it says about the instance, so that two that reach the same one are equal.
func (e Endpoint) Place() Endpoint {
	return Endpoint{Scheme: e.Scheme, Address: e.Address, Baud: e.Baud, Path: e.Path}
}

func (e Endpoint) String() string {
	text, separator := e.Scheme+"://"+e.Address+e.Path, "?"
	add := func(name, value string) {
		if value != "" {
			text, separator = text+separator+name+"="+value, "&"
		}
	}
	if e.Scheme == Serial {
		add("baud", strconv.Itoa(e.Baud))
	}
	add("heap", sizeText(e.Heap))
	add("rx", sizeText(e.RX))
	add("latest", keysText(e.Latest))
	add("rings", keysText(e.Rings))
	return text
}

func sizeText(bytes int) string {
	switch {
	case bytes == 0:
		return ""
	case bytes == UnlimitedHeap:
		return "unlimited"
	case bytes%1024 == 0:
		return strconv.Itoa(bytes/1024) + "KiB"
	}
	return strconv.Itoa(bytes)
}

var keptInKeys = strings.NewReplacer("%2A", "*", "%2C", ",", "%2F", "/", "%3A", ":")

func keysText(keys string) string { return keptInKeys.Replace(url.QueryEscape(keys)) }

// onlyStars replaces every character but the star to which path.Match gives a meaning.
var onlyStars = strings.NewReplacer("/", "\x00", "?", "\x01", "[", "\x02", `\`, "\x03")

// statedBuffer returns the kind of buffer that the endpoint gives for a key.
func (e Endpoint) statedBuffer(key string) string {
	names := func(patterns string) bool {
		return slices.ContainsFunc(strings.Split(patterns, ","), func(pattern string) bool {
			matched, _ := path.Match(onlyStars.Replace(pattern), onlyStars.Replace(key))
			return matched
		})
	}
	switch {
	case names(e.Rings):
		return Ring
	case names(e.Latest):
		return SingleLatest
	}
	return UnknownBuffer
}
