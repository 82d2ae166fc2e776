//go:build unix

package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
)

// plant is an instance whose sources have all stopped, so that its counters stand still.
func plant() []sim.Record {
	celsius := func(n int, _ time.Time) json.RawMessage {
		return fmt.Appendf(nil, `{"n":%d,"celsius":%d.5}`, n, 20+n)
	}
	settings := []sim.Field{{Name: "level", Type: "String"}, {Name: "limit", Type: "u32"}, {Name: "on", Type: "bool"}}
	return []sim.Record{
		{Key: "app.settings", Type: "plant::Settings", Fields: settings, Writable: true, Initial: []byte(`{"level":"info","limit":100,"on":false}`)},
		{Key: "app.wide", Type: "plant::Wide", Fields: []sim.Field{{Name: "z", Type: "u64"}, {Name: "a", Type: "f64"}, {Name: "text", Type: "String"}, {Name: "parts", Type: "Vec<u8>"}},
			Initial: []byte(`{"z":18446744073709551615,"a":3.0,"text":"a\"b <é>&","parts":[3,4,5]}`)},
		{Key: "app.unset", Type: "u32", Writable: true},
		{Key: "tank.temp", Type: "plant::Temp", Fields: []sim.Field{{Name: "n", Type: "u64"}, {Name: "celsius", Type: "f64"}}, Persist: "tank.temp",
			Source: &sim.Source{Name: "probe", Period: time.Second, StopAfter: 5, Value: celsius}},
		{Key: "tank.copy", Type: "plant::Temp", Transform: &sim.Transform{Name: "copy", Inputs: []string{"tank.temp"}}},
		{Key: "work.jobs", Type: "plant::Job", Buffer: sim.Ring, Capacity: 4, Source: &sim.Source{Name: "jobs", Period: 10 * time.Millisecond, StopAfter: 50},
			Taps: []sim.Tap{{Name: "worker", Cost: 50 * time.Millisecond}}},
		{Key: "cmd.inbox", Type: "u32", Buffer: sim.Mailbox, Writable: true},
	}
}

// ticker is an instance that sends one value over and over, to a tap that cannot keep up.
// A reader loses nothing while it is held up for less than capacity times 10 ms.
func ticker(capacity int) []sim.Record {
	value := func(int, time.Time) json.RawMessage { return []byte(`{"level":7}`) }
	return []sim.Record{{Key: "tick", Type: "plant::Tick", Buffer: sim.Ring, Capacity: capacity, Source: &sim.Source{Name: "clock", Period: 10 * time.Millisecond, Value: value},
		Taps: []sim.Tap{{Name: "slow", Cost: 30 * time.Millisecond}}}}
}

// player runs the cases of one scenario, in a folder and on instances of their own.
type player struct {
	t        *testing.T
	program  string
	started  time.Time
	dir      string
	env      []string
	answers  map[string]string
	requests io.Writer
	replies  *bufio.Reader
	url      string
}

// inProcess stands for the path of a program that runs inside the test.
const inProcess = ""

func play(t *testing.T, program string, cases []releasedCase) []gjson.Result {
	dir, _ := filepath.EvalSymlinks(aimxtest.Dir(t))
	corpus, _ := filepath.Abs(corpusDir)
	p := &player{t: t, program: program, started: time.Now(), dir: dir, answers: map[string]string{}, env: append(os.Environ(), "PROGRAM="+program, "DIR="+dir, "CORPUS="+corpus)}
	p.env = append(p.env, "TCP="+aimxtest.Sim(t, sim.Config{Records: plant(), Endpoint: "tcp://127.0.0.1:0"}).Endpoint())
	p.shell("mkdir found roomy work")
	for socket, config := range map[string]sim.Config{
		"found/a.sock":    {Records: plant()},
		"found/b.sock":    {Records: plant(), Wire: "1.0"},
		"token.sock":      {Records: plant(), Wire: "1.0", Token: "s3cret"},
		"tick.sock":       {Records: ticker(8)},
		"roomy/tick.sock": {Records: ticker(1 << 16)},
	} {
		config.Endpoint, config.Uptime = "unix://"+filepath.Join(dir, socket), 30*time.Second
		aimxtest.Sim(t, config)
	}
	verbs := map[string]func(string) string{"serve": p.serve, "demo": p.demo, "listen": p.listen, "tool": p.tool, "rpc": p.rpc, "http": p.http, "sh": p.shell}
	var answers []gjson.Result
	for _, c := range cases {
		if verbs[c.verb] == nil || p.answers[c.name] != "" {
			t.Fatalf("%s has no verb, or its name is taken", c.name)
		}
		p.answers[c.name] = verbs[c.verb](p.fill(c.rest))
		picked := gjson.Get(p.answers[c.name], cmp.Or(c.pick, "@this")).Raw
		answers = append(answers, gjson.Parse(p.mask(cmp.Or(picked, "null"))))
	}
	return answers
}

var earlierAnswer = regexp.MustCompile(`<<([\w-]+) (.+?)>>`)

func (p *player) fill(text string) string {
	return earlierAnswer.ReplaceAllStringFunc(strings.ReplaceAll(text, "$DIR", p.dir), func(reference string) string {
		match := earlierAnswer.FindStringSubmatch(reference)
		return gjson.Get(p.answers[match[1]], match[2]).String()
	})
}

var (
	instant    = regexp.MustCompile(`\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)| \d\d:\d\d UTC)`)
	proposalID = regexp.MustCompile(`prop-\d{14}-\w{8}`)
)

// mask replaces what differs in each run. The times in stored files stay, since they are older than any that a case asks for.
func (p *player) mask(answer string) string {
	earliest := p.started.Add(-2 * time.Hour)
	answer = instant.ReplaceAllStringFunc(answer, func(text string) string {
		at, err := time.Parse(time.RFC3339, text)
		if err != nil {
			at, _ = time.Parse("2006-01-02 15:04 UTC", text) // It has matched the pattern.
		}
		if at.After(earliest) {
			return "$TIME"
		}
		return text
	})
	answer = proposalID.ReplaceAllLiteralString(answer, "$PROPOSAL")
	return string(pretty.Ugly([]byte(strings.ReplaceAll(answer, p.dir, "$DIR"))))
}

// asJSON returns JSON as it is, JSON Lines as a list, and any other text as a string.
func asJSON(text string) string {
	text = strings.TrimSuffix(text, "\n")
	for _, candidate := range []string{text, "[" + strings.ReplaceAll(text, "\n", ",") + "]"} {
		if text != "" && gjson.Valid(candidate) {
			return candidate
		}
	}
	return string(gjson.AppendJSONString(nil, text))
}

// script prepares a shell command, in which aimpipe searches only the scenario's folder.
func (p *player) script(text string) *exec.Cmd {
	c := exec.Command("sh", "-c", `aimpipe() { $EXEC "$PROGRAM" --discover-dir "$DIR/found" "$@"; }; `+text)
	c.Dir, c.Env = p.dir, p.env
	return c
}

func (p *player) shell(text string) string {
	got := finish(p.t, p.script(text), "")
	return fmt.Sprintf(`{"exit":%d,"stdout":%s}`, got.code, asJSON(got.stdout))
}

func (p *player) start(server *exec.Cmd) {
	if err := server.Start(); err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() {
		_ = server.Process.Signal(syscall.SIGTERM)
		_ = server.Wait()
	})
}

func (p *player) serve(command string) string {
	server := p.script("EXEC=exec; " + command)
	p.requests, _ = server.StdinPipe()
	replies, _ := server.StdoutPipe()
	p.replies = bufio.NewReader(replies)
	p.start(server)
	return p.initialize()
}

func (p *player) demo(string) string {
	if p.program != inProcess {
		return p.serve(`"$PROGRAM" --demo`)
	}
	p.requests, p.replies = serveDemo(p.t)
	return p.initialize()
}

func (p *player) initialize() string {
	return gjson.Get(p.rpc(`initialize {"protocolVersion":"2025-06-18","capabilities":{}}`), "{protocolVersion,capabilities,serverInfo.name}").Raw
}

func (p *player) listen(command string) string {
	server := p.script("EXEC=exec; " + command + " --http 127.0.0.1:0")
	log, _ := server.StderrPipe()
	p.start(server)
	line, _ := bufio.NewReader(log).ReadString('\n')
	p.url = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(line)
	return strconv.FormatBool(p.url != "")
}

func (p *player) rpc(text string) string {
	method, params := cutWord(text)
	fmt.Fprintf(p.requests, `{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`+"\n", method, cmp.Or(params, "{}"))
	line, err := p.replies.ReadString('\n')
	if err != nil {
		p.t.Fatalf("%s: %v", text, err)
	}
	return cmp.Or(gjson.Get(line, "result").Raw, gjson.Get(line, "{error}").Raw)
}

func (p *player) tool(text string) string {
	name, arguments := cutWord(text)
	result := gjson.Parse(p.rpc(fmt.Sprintf(`tools/call {"name":%q,"arguments":%s}`, name, cmp.Or(arguments, "{}"))))
	if !result.Get("content").Exists() {
		return result.Raw
	}
	answer := fmt.Sprintf(`{"isError":%t,"text":%s`, result.Get("isError").Bool(), asJSON(result.Get("content.0.text").Str))
	if meta := result.Get("_meta"); meta.Exists() {
		answer += `,"_meta":` + meta.Raw
	}
	return answer + "}"
}

// http takes METHOD PATH, then headers as a JSON object, then the body.
func (p *player) http(text string) string {
	method, text := cutWord(text)
	path, text := cutWord(text)
	headers := gjson.Get(text, "..0")
	request, err := http.NewRequest(method, p.url+path, strings.NewReader(strings.TrimPrefix(text, headers.Raw)))
	if err != nil {
		p.t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	for name, value := range headers.Map() {
		request.Header.Set(name, value.Str)
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		p.t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprintf(`{"status":%d,"session":%q,"body":%s}`, response.StatusCode, response.Header.Get("Mcp-Session-Id"), asJSON(string(body)))
}
