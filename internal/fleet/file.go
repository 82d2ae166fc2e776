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
	// tokens are the members' own, by their places. They are kept out of Member, which is passed around and shown.
	tokens map[aimx.Endpoint]string
}

// FileFormat is the layout of a fleet's file, from which its JSON Schema is made too.
type FileFormat struct {
	Timezone  string `toml:"timezone,omitempty" doc:"The IANA zone of local times and days, such as Europe/Berlin. It stands above the first member."`
	Instances []struct {
		Name     string   `toml:"name" doc:"A name of letters, digits, spaces and ._- that works wherever an endpoint does."`
		Endpoint string   `toml:"endpoint" doc:"A socket's path, tcp://HOST:PORT, ws://HOST:PORT/ws, serial://DEVICE?baud=N or file://RECORDING."`
		Tags     []string `toml:"tags,omitempty" doc:"Words by which to pick some of the members."`
		History  string   `toml:"history,omitempty" doc:"The SQLite file in which it stores its history, from which the past is then read."`
		TokenEnv string   `toml:"token_env,omitempty" doc:"The name of the environment variable that holds its token."`
	} `toml:"instances" doc:"Start each member with [[instances]]."`
}

// word matches a name or a tag. Neither can be taken for a path, an endpoint or a reference.
var word = regexp.MustCompile(`^[\pL\d]([\pL\pM\d ._-]{0,98}[\pL\pM\d._-])?$`)

// ReadFile reads and checks a fleet's file. Its errors give the line. It dials nothing.
// getenv gives the members' tokens.
func ReadFile(path string, getenv func(string) string) (File, error) {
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
	tokens := map[aimx.Endpoint]string{}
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
		history, err := historyFrom(filepath.Dir(path), entry.History, endpoint, members)
		if err != nil {
			return refuse("history", err)
		}
		if entry.TokenEnv != "" {
			tokens[endpoint.Place()], err = tokenFrom(entry.TokenEnv, getenv)
			if err != nil {
				return refuse("token_env", err)
			}
		}
		names[entry.Name] = i
		places[endpoint.Place()] = i
		members = append(members, Member{Name: entry.Name, Endpoint: endpoint, Tags: entry.Tags, History: history})
	}
	return File{Path: path, Timezone: content.Timezone, Instances: members, tokens: tokens}, nil
}

func checkWords(words ...string) error {
	for _, text := range words {
		if !word.MatchString(text) {
			return fault.Invalid("%+.120q cannot be a name or a tag", text).WithHint("write up to 100 letters, digits, inner spaces and ._-")
		}
	}
	return nil
}

// variableName matches what a shell can export. It is in capitals, so that few tokens could pass for one and be shown in an error.
var variableName = regexp.MustCompile(`^[A-Z_][A-Z\d_]*$`)

func tokenFrom(variable string, getenv func(string) string) (string, error) {
	if token := strings.TrimSpace(getenv(variable)); token != "" {
		return token, nil
	}
	if !variableName.MatchString(variable) {
		return "", fault.Invalid("token_env names no variable that is set").WithHint(`write the variable's name, such as "GW1_TOKEN", and not the token or a $`)
	}
	return "", fault.Invalid("the variable %s is not set", variable).WithHint("set it to the member's token, in the environment of aimpipe")
}

// historyFrom reads a member's history, which must be no earlier member's.
func historyFrom(dir, text string, endpoint aimx.Endpoint, earlier []Member) (string, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return "", nil
	}
	if endpoint.Scheme == aimx.File {
		return "", fault.Invalid("only a running instance has a history").WithHint("leave it out, or give file://%s as the endpoint", text)
	}
	path, err := pathFrom(dir, strings.TrimPrefix(text, "file://"))
	for _, other := range earlier {
		if err == nil && other.History != "" && isSameFile(other.History, path) {
			return "", fault.Invalid("%s is the history file of %s", path, other.Name).WithHint("give each member the file that it writes")
		}
	}
	return path, err
}

// endpointFrom reads a member's endpoint, whose path may be relative to dir.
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
	path, err = pathFrom(dir, path)
	if err != nil {
		return endpoint, err
	}
	return aimx.ParseEndpoint(endpoint.Scheme + "://" + path)
}

// pathFrom has a relative path count from dir, the folder of the fleet's file, since cron and systemd start the program elsewhere.
func pathFrom(dir, path string) (string, error) {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	}
	if filepath.IsAbs(path) {
		return path, nil
	}
	return filepath.Join(dir, path), nil
}
