package instance

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/schema"
)

// Fleet is the instances that must exist.
type Fleet struct {
	Instances []Member `toml:"instances" doc:"Start each member with [[instances]]."`
	// File is where it was read from, for messages.
	File string
}

// Member is one instance of a [Fleet].
type Member struct {
	Name     string   `toml:"name" doc:"A name of letters, digits, spaces and ._- that works wherever an endpoint does."`
	Endpoint string   `toml:"endpoint" doc:"A socket's path, tcp://HOST:PORT, ws://HOST:PORT/ws or serial://DEVICE?baud=N&heap=10KiB."`
	Tags     []string `toml:"tags,omitempty" doc:"Words by which to pick some of the members."`
}

// everyMember is the tag that all members have.
const everyMember = "*"

// word is a name or a tag. It cannot be taken for a path, an endpoint or a reference.
var word = regexp.MustCompile(`^[\pL\d]([\pL\pM\d ._-]{0,98}[\pL\pM\d._-])?$`)

// ReadFleet reads and checks a fleet's file. It dials nothing.
func ReadFleet(path string) (Fleet, error) {
	fleet := Fleet{File: path}
	file, err := schema.ReadFile(path, &fleet)
	if err != nil {
		return Fleet{}, err
	}
	if len(fleet.Instances) == 0 {
		return Fleet{}, file.At(fault.Invalid("the fleet has no members").WithHint("start each with [[instances]]"), "instances")
	}
	names, places := map[string]int{}, map[aimx.Endpoint]int{}
	for i, m := range fleet.Instances {
		at := func(key string, err error) error { return file.At(err, "instances", i, key) }
		if err := checkWords(m.Name); err != nil {
			return Fleet{}, at("name", err)
		}
		if err := checkWords(m.Tags...); err != nil {
			return Fleet{}, at("tags", err)
		}
		endpoint, err := endpointFrom(filepath.Dir(path), m.Endpoint)
		if err != nil {
			return Fleet{}, at("endpoint", err)
		}
		if first, taken := names[m.Name]; taken {
			return Fleet{}, at("name", fault.Invalid("the name %q is on line %d too", m.Name, file.Line("instances", first, "name")).
				WithHint("give each member a name of its own"))
		}
		if first, taken := places[endpoint.Place()]; taken {
			return Fleet{}, at("endpoint", fault.Invalid("%s has the endpoint of %s", m.Name, fleet.Instances[first].Name).
				WithHint("one instance would be checked twice, and another not at all"))
		}
		names[m.Name], places[endpoint.Place()] = i, i
		fleet.Instances[i].Endpoint = endpoint.String()
	}
	return fleet, nil
}

func checkWords(words ...string) error {
	for _, text := range words {
		if !word.MatchString(text) {
			return fault.Invalid("%+.120q cannot be a name or a tag", text).WithHint("write up to 100 letters, digits, inner spaces and ._-")
		}
	}
	return nil
}

// endpointFrom finds a relative socket from dir, since cron starts elsewhere, and takes a board for a small one.
func endpointFrom(dir, text string) (aimx.Endpoint, error) {
	text = strings.TrimSpace(text)
	endpoint, err := aimx.ParseEndpoint(text)
	if err != nil || endpoint.Scheme != aimx.Unix && endpoint.Scheme != aimx.File {
		return WithHeap(endpoint), err
	}
	_, path, hasScheme := strings.Cut(text, "://")
	if !hasScheme {
		path = text
	}
	if !hasScheme && !filepath.IsAbs(path) && strings.Contains(path, ":") {
		return endpoint, fault.Invalid("the endpoint %s has no scheme", fault.Quote(text)).WithHint("write tcp://HOST:PORT, or unix://PATH")
	}
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		home, err := os.UserHomeDir()
		if err != nil {
			return endpoint, err
		}
		path = filepath.Join(home, rest)
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	return aimx.ParseEndpoint(endpoint.Scheme + "://" + path)
}

// WithHeap gives a serial endpoint that states no heap that of a small board, which a long reply would crash.
func WithHeap(endpoint aimx.Endpoint) aimx.Endpoint {
	const smallHeap = 10 << 10
	if endpoint.Scheme == aimx.Serial && endpoint.Heap == 0 {
		endpoint.Heap = smallHeap
	}
	return endpoint
}

// Known is an instance that the settings name: a member of the fleet, or the pinned one, which has no name.
type Known struct {
	Name     string
	Tags     []string
	Endpoint aimx.Endpoint
}

// know takes in the fleet and the pinned instance, which may be a member by its name or by its endpoint.
func (s *Set) know() error {
	for _, m := range s.config.Fleet.Instances {
		endpoint, err := aimx.ParseEndpoint(m.Endpoint)
		if err != nil {
			return translate(err)
		}
		s.known = append(s.known, Known{m.Name, m.Tags, endpoint})
	}
	if s.config.Pinned == "" {
		return nil
	}
	pinned, err := s.parse(s.config.Pinned)
	if err != nil {
		return err
	}
	if member, ok := s.knownAt(pinned); ok {
		pinned = member.Endpoint
	} else {
		s.known = slices.Insert(s.known, 0, Known{Endpoint: pinned})
	}
	s.pinned = &pinned
	return nil
}

// parse reads an endpoint, or a member's name. Beside a fleet, a word that is no file's name is taken for a misspelt member.
func (s *Set) parse(text string) (aimx.Endpoint, error) {
	if member, ok := s.named(text); ok {
		return member.Endpoint, nil
	}
	if s.HasFleet() && word.MatchString(text) {
		if _, err := os.Stat(text); err != nil {
			return aimx.Endpoint{}, fault.Invalid("%s has no member %s", s.fleetName(), fault.Quote(text)).WithHint("%s", fault.Suggest(text, s.memberNames(), "members"))
		}
	}
	endpoint, err := aimx.ParseEndpoint(text)
	return endpoint, translate(err)
}

// HasFleet reports whether there are members.
func (s *Set) HasFleet() bool { return len(s.config.Fleet.Instances) > 0 }

func (s *Set) memberNames() (names []string) {
	for _, m := range s.config.Fleet.Instances {
		names = append(names, m.Name)
	}
	return names
}

func (s *Set) fleetName() string {
	if s.config.Fleet.File == "" {
		return "the fleet"
	}
	return s.config.Fleet.File
}

func (s *Set) named(name string) (Known, bool) {
	return s.findKnown(func(k Known) bool { return k.Name == name && name != "" })
}

func (s *Set) knownAt(endpoint aimx.Endpoint) (Known, bool) {
	return s.findKnown(func(k Known) bool { return k.Endpoint.Place() == endpoint.Place() })
}

func (s *Set) findKnown(matches func(Known) bool) (Known, bool) {
	if i := slices.IndexFunc(s.known, matches); i >= 0 {
		return s.known[i], true
	}
	return Known{}, false
}

// Tagged returns the members that have a tag, or with none the pinned instance and every member.
func (s *Set) Tagged(tag string) ([]Known, error) {
	if tag == "" {
		return s.known, nil
	}
	if !s.HasFleet() {
		return nil, fault.Invalid("there is no fleet to pick members from").WithHint("start aimpipe with --fleet FILE")
	}
	var members []Known
	var tags []string
	for _, k := range s.known {
		tags = append(tags, k.Tags...)
		if k.Name != "" && (tag == everyMember || slices.Contains(k.Tags, tag)) {
			members = append(members, k)
		}
	}
	if members == nil {
		slices.Sort(tags)
		return nil, fault.Invalid("no member of %s has the tag %s", s.fleetName(), fault.Quote(tag)).
			WithHint("%s", fault.Suggest(tag, slices.Compact(tags), "tags"))
	}
	return members, nil
}
