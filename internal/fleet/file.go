package fleet

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/schema"
	"aimpipe/internal/timespec"
)

// File is what a fleet's file says: the instances that must exist.
type File struct {
	// Path is where it was read from, for messages.
	Path string
	// Timezone is the IANA zone of the plant's clocks. It may be empty.
	Timezone  string
	Instances []Member
}

// FileFormat is the layout of a fleet's file, from which its JSON Schema is made too.
type FileFormat struct {
	Timezone  string `toml:"timezone,omitempty" doc:"The IANA zone of local times and days, such as Europe/Berlin. It stands above the first member."`
	Instances []struct {
		Name     string   `toml:"name" doc:"A name of letters, digits, spaces and ._- that works wherever an endpoint does."`
		Endpoint string   `toml:"endpoint" doc:"A socket's path, tcp://HOST:PORT, ws://HOST:PORT/ws, serial://DEVICE?baud=N&heap=10KiB or file://RECORDING."`
		Tags     []string `toml:"tags,omitempty" doc:"Words by which to pick some of the members."`
	} `toml:"instances" doc:"Start each member with [[instances]]."`
}

// word matches a name or a tag. Neither can be taken for a path, an endpoint or a reference.
var word = regexp.MustCompile(`^[\pL\d]([\pL\pM\d ._-]{0,98}[\pL\pM\d._-])?$`)

// ReadFile reads and checks a fleet's file. Its errors give the line. It dials nothing.
func ReadFile(path string) (File, error) {
	var content FileFormat
	file, err := schema.ReadFile(path, &content)
	if err != nil {
		return File{}, err
	}
	if len(content.Instances) == 0 {
		return File{}, file.At(fault.Invalid("the fleet has no members").WithHint("start each with [[instances]]"), "instances")
	}
	if _, err := timespec.NewCalendar(content.Timezone); err != nil {
		return File{}, file.At(err, "timezone")
	}
	var members []Member
	names, places := map[string]int{}, map[aimx.Endpoint]int{}
	for i, entry := range content.Instances {
		refuse := func(key string, err error) (File, error) { return File{}, file.At(err, "instances", i, key) }
		if err := checkWords(entry.Name); err != nil {
			return refuse("name", err)
		}
		if err := checkWords(entry.Tags...); err != nil {
			return refuse("tags", err)
		}
		endpoint, err := endpointFrom(filepath.Dir(path), entry.Endpoint)
		if err != nil {
			return refuse("endpoint", err)
		}
		if first, taken := names[entry.Name]; taken {
			return refuse("name", fault.Invalid("the name %q is on line %d too", entry.Name, file.Line("instances", first, "name")).
				WithHint("give each member a name of its own"))
		}
		if first, taken := places[endpoint.Place()]; taken {
			return refuse("endpoint", fault.Invalid("%s has the endpoint of %s", entry.Name, members[first].Name).
				WithHint("one instance would be checked twice, and another not at all"))
		}
		names[entry.Name] = i
		places[endpoint.Place()] = i
		members = append(members, Member{Name: entry.Name, Endpoint: endpoint, Tags: entry.Tags})
	}
	return File{Path: path, Timezone: content.Timezone, Instances: members}, nil
}

func checkWords(words ...string) error {
	for _, text := range words {
		if !word.MatchString(text) {
			return fault.Invalid("%+.120q cannot be a name or a tag", text).WithHint("write up to 100 letters, digits, inner spaces and ._-")
		}
	}
	return nil
}

// endpointFrom reads a member's endpoint. A relative path counts from dir, the folder of the fleet's
// file, since cron and systemd start the program elsewhere.
func endpointFrom(dir, text string) (aimx.Endpoint, error) {
	text = strings.TrimSpace(text)
	endpoint, err := aimx.ParseEndpoint(text)
	if err != nil || endpoint.Scheme != aimx.Unix && endpoint.Scheme != aimx.File {
		return endpoint, err
	}
	_, path, hasScheme := strings.Cut(text, "://")
	if !hasScheme {
		path = text
	}
	if !hasScheme && !filepath.IsAbs(path) && strings.Contains(path, ":") {
		return endpoint, fault.Invalid("the endpoint %s has no scheme", fault.Quote(aimx.Redact(text))).WithHint("write tcp://HOST:PORT, or unix://PATH")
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
