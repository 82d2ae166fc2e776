// Package fleet knows which instances there are and which may be reached: the pinned one, the members
// of the fleet's file, those that the allow list admits, and those that discovery finds.
//
// A [Fleet] lasts as long as the program. A [Scope] lasts for one call, and turns what the caller
// gave as an endpoint into an [Instance], which has the client and the sources of values.
package fleet

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/timespec"
)

// Config says which instances may be reached.
type Config struct {
	// Pinned is the default instance, as an endpoint or a member's name. Only it is sent Token, unless it is a member with its own. It may be empty.
	Pinned, Token string
	File          File
	// DiscoverDirs are searched for sockets.
	DiscoverDirs []string
	// Allow holds the patterns of the network and serial endpoints that a caller may name.
	Allow   []string
	Timeout time.Duration
	// Dial, if set, opens every connection in place of the operating system.
	Dial aimx.Dialer
	// SlowHistory goes on sending queries to an instance after one was slow enough to do harm.
	SlowHistory bool
	// Simulated are the instances of the demo, which no query can harm.
	Simulated []aimx.Endpoint
	// History is the SQLite file in which the pinned instance stores its history. It may be empty.
	History string
	// Recordings is the folder that the past is read from before an instance's persistence.
	Recordings string
	// Timezone is the IANA zone of a step that names none. If it is empty, that is the file's, or else the machine's.
	Timezone string
	// IgnoreEndpoints has the server choose the instance, whatever a caller names.
	IgnoreEndpoints bool
	// HideEndpoints keeps the endpoints out of every answer.
	HideEndpoints bool
}

// A Member is an instance that the settings name, or that discovery has found. Only those of the fleet's file have a Name.
type Member struct {
	Name     string
	Endpoint aimx.Endpoint
	Tags     []string
	// History is the SQLite file in which it stores its history, if the settings name that.
	History string
}

// Label is what a report calls the member: its name, or else its endpoint without the settings.
func (m Member) Label() string { return cmp.Or(m.Name, m.Endpoint.Place().String()) }

// everyMember is the tag that all members have.
const everyMember = "*"

// Fleet is the instances that can be reached, and the connections to them. It is safe for concurrent use.
type Fleet struct {
	config Config
	pool   *aimx.Pool
	pinned *aimx.Endpoint
	// members has the pinned instance first, unless it is one of the file's.
	members []Member
	allowed []allowed
}

// Calendar returns the calendar of one step, whose own zone may be empty.
func (f *Fleet) Calendar(zone string) (*timespec.Calendar, error) {
	return timespec.NewCalendar(zone, f.config.Timezone, f.config.File.Timezone)
}

// New checks the settings. It dials nothing. The caller must close the fleet.
func New(config Config) (*Fleet, error) {
	f := &Fleet{config: config, members: slices.Clone(config.File.Instances)}
	if _, err := f.Calendar(""); err != nil {
		return nil, err
	}
	tokens := map[aimx.Endpoint]string{}
	if config.Pinned != "" {
		if err := f.pin(config.Pinned); err != nil {
			return nil, err
		}
		tokens[f.pinned.Place()] = strings.TrimSpace(config.Token) // It may come from a file with Windows line ends.
	}
	maps.Copy(tokens, config.File.tokens)
	if config.History != "" {
		if err := f.setHistory(config.History); err != nil {
			return nil, err
		}
	}
	for _, text := range config.Allow {
		pattern, err := parseAllowed(text)
		if err != nil {
			return nil, err
		}
		f.allowed = append(f.allowed, pattern)
	}
	f.pool = aimx.NewPool(aimx.Options{Timeout: config.Timeout, Tokens: tokens, Dial: config.Dial, SlowHistory: config.SlowHistory, Simulated: config.Simulated})
	return f, nil
}

// pin sets the default instance, which may be a member by its name or by its endpoint.
func (f *Fleet) pin(text string) error {
	endpoint, err := f.parse(text)
	if err != nil {
		return err
	}
	if member, ok := f.memberAt(endpoint); ok {
		endpoint = member.Endpoint
	} else {
		f.members = slices.Insert(f.members, 0, Member{Endpoint: endpoint})
	}
	f.pinned = &endpoint
	return nil
}

// Close ends every connection and releases every serial port.
func (f *Fleet) Close() { f.pool.Close() }

// Pinned returns the default instance, if there is one.
func (f *Fleet) Pinned() (aimx.Endpoint, bool) {
	if f.pinned == nil {
		return aimx.Endpoint{}, false
	}
	return *f.pinned, true
}

// HasMembers reports whether there is a fleet's file.
func (f *Fleet) HasMembers() bool { return len(f.config.File.Instances) > 0 }

// Client returns the client of a running instance that the program itself has chosen, so no allow list applies.
func (f *Fleet) Client(endpoint aimx.Endpoint) aimx.Client { return f.pool.Client(endpoint) }

// Name returns an endpoint as a caller may see it.
func (f *Fleet) Name(endpoint aimx.Endpoint) string {
	if f.config.HideEndpoints {
		return "(private)"
	}
	return endpoint.String()
}

// Tagged returns the members that have a tag, or that name. With no tag it returns them all, and the pinned instance.
func (f *Fleet) Tagged(tag string) ([]Member, error) {
	if tag == "" {
		return slices.Clone(f.members), nil
	}
	if !f.HasMembers() {
		return nil, fault.Invalid("there is no fleet to pick members from").WithHint("start aimpipe with --fleet FILE")
	}
	var members []Member
	var tags []string
	for _, m := range f.config.File.Instances {
		tags = append(tags, m.Tags...)
		tags = append(tags, m.Name)
		if tag == everyMember || tag == m.Name || slices.Contains(m.Tags, tag) {
			members = append(members, m)
		}
	}
	if members == nil {
		slices.Sort(tags)
		return nil, fault.Invalid("no member of %s has the tag %s", f.fileName(), fault.Quote(tag)).
			WithHint("%s", fault.Suggest(tag, slices.Compact(tags), "tags and names"))
	}
	return members, nil
}

// Check refuses an endpoint that a caller may not name. It dials nothing.
func (f *Fleet) Check(text string) error {
	if text == "" || f.config.IgnoreEndpoints {
		return nil
	}
	_, err := f.admit(text)
	return err
}

// admit reads the endpoint that a caller has named. What lies beyond this machine's sockets and
// files is refused, unless the settings name it or the allow list matches it.
func (f *Fleet) admit(text string) (aimx.Endpoint, error) {
	endpoint, err := f.parse(text)
	if err != nil {
		return endpoint, err
	}
	// Calling a mailbox a ring would take its messages, and too high a heap would halt a board. So only
	// whoever starts the server may say what a buffer is, or that a board has more heap than the default.
	if member, ok := f.memberAt(endpoint); ok && (member.Endpoint.Heap > 0 || endpoint.Heap <= aimx.DefaultHeap) {
		endpoint.Heap = cmp.Or(member.Endpoint.Heap, endpoint.Heap)
		endpoint.RX = cmp.Or(member.Endpoint.RX, endpoint.RX)
		endpoint.Latest, endpoint.Rings = member.Endpoint.Latest, member.Endpoint.Rings
		return endpoint, nil
	}
	if endpoint.Latest != "" || endpoint.Rings != "" {
		return endpoint, fault.New(fault.CodeNotAllowed, "only the pinned endpoint and the fleet may name its buffers with latest and rings").
			WithHint("leave them out, or start aimpipe with --connect %s", strconv.Quote(endpoint.String()))
	}
	isLocal := endpoint.Scheme == aimx.Unix || endpoint.Scheme == aimx.File
	if isLocal || slices.ContainsFunc(f.allowed, func(pattern allowed) bool { return pattern.matches(endpoint) }) {
		return endpoint, nil
	}
	return endpoint, fault.New(fault.CodeNotAllowed, "the endpoint %s is not allowed", endpoint).
		WithHint("start aimpipe with --allow-endpoint %s, or pin it with --connect", strconv.Quote(endpoint.String()))
}

// parse reads an endpoint, or a member's name. Beside a fleet's file, a word that is neither a
// member's nor a file's name is taken for a misspelt member.
func (f *Fleet) parse(text string) (aimx.Endpoint, error) {
	names := f.memberNames()
	if i := slices.Index(names, text); i >= 0 {
		return f.config.File.Instances[i].Endpoint, nil
	}
	if f.HasMembers() && word.MatchString(text) {
		if _, err := os.Stat(text); err != nil {
			return aimx.Endpoint{}, fault.Invalid("%s has no member %s", f.fileName(), fault.Quote(text)).
				WithHint("%s", fault.Suggest(text, names, "members"))
		}
	}
	return aimx.ParseEndpoint(text)
}

func (f *Fleet) memberAt(endpoint aimx.Endpoint) (Member, bool) {
	for _, m := range f.members {
		if m.Endpoint.Place() == endpoint.Place() {
			return m, true
		}
	}
	return Member{Endpoint: endpoint}, false
}

func (f *Fleet) memberNames() (names []string) {
	for _, m := range f.config.File.Instances {
		names = append(names, m.Name)
	}
	return names
}

func (f *Fleet) fileName() string { return cmp.Or(f.config.File.Path, "the fleet") }
