package design

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"aimpipe/design/internal/breaks"
	"aimpipe/design/internal/gen"
)

// built is the wiring of one program, as a reader of its generated Rust finds it.
type built struct {
	keys     map[string]map[string]string // by live key, and then by the kind of break that must name a change
	settings map[string]string            // by the line's start
}

var (
	enumPattern    = regexp.MustCompile(`(?s)(?:#\[key_prefix = "([^"]*)"\]\s+)?#\[rustfmt::skip\]\s+pub enum (\w+) \{(.*?)\n\}`)
	variantPattern = regexp.MustCompile(`(?s)#\[key = "([^"]*)"\].*?\n    (\w+),`)
	keyPattern     = regexp.MustCompile(`\b\w+Key::\w+`)
	typePattern    = regexp.MustCompile(`\b\w+Value\b`)
	blockPattern   = regexp.MustCompile(`(?s)builder\.configure::<(\w+)>\(([^,]+), \|reg\| \{\n(.*?)\n    \}\);`)
	settingPattern = regexp.MustCompile(`(?m)^\s*(.*?)(setting\(".*?)(?:, &\[.*|, \d+\)\?;?)?$`)
)

// partOf says which part of a key's wiring a line starts, or "" if it goes on with the one before.
func partOf(line string) string {
	for part, starts := range map[string][]string{
		"variant": {"let on ="}, "buffer": {"reg.buffer"}, "feeder": {".source(", ".transform", ".reading(", ".feeding("},
		"reader": {".tap("}, "persist": {".persist("}, "link": {".link_"}, "codec": {".with_serializer", ".with_deserializer"},
	} {
		if slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(line, start) }) {
			return part
		}
	}
	return ""
}

// readGenerated knows the text of the generated crates, and nothing of package wiring.
func readGenerated(d *Design) map[string]built {
	texts := map[string]string{}
	for _, file := range must(gen.Project(d.plan, gen.Layout{})).Files {
		texts[file.Path] = file.Content
	}
	lives := map[string]string{}
	for _, enum := range enumPattern.FindAllStringSubmatch(texts[d.State.Project.Name+"-common/src/schema.rs"], -1) {
		for _, variant := range variantPattern.FindAllStringSubmatch(enum[3], -1) {
			lives[enum[2]+"::"+variant[2]] = enum[1] + variant[1]
		}
	}
	programs := map[string]built{}
	for name, text := range texts {
		if path.Base(name) != "lib.rs" || !gen.HasWiring(text) {
			continue
		}
		crate := path.Dir(path.Dir(name))
		b := built{map[string]map[string]string{}, map[string]string{"counters": fmt.Sprint(strings.Contains(texts[crate+"/Cargo.toml"], "observability"))}}
		text = keyPattern.ReplaceAllStringFunc(text, func(key string) string { return lives[key] })
		for _, block := range blockPattern.FindAllStringSubmatch(text, -1) {
			parts := map[string]string{"type": block[1], "writable": fmt.Sprint(strings.Contains(text, `allow_writes("`+block[2]+`")`))}
			part, body := "", strings.NewReplacer(".reading(", "\n.reading(", ".feeding(", "\n.feeding(", ";", "").Replace(block[3])
			for line := range strings.Lines(typePattern.ReplaceAllString(body, "T")) {
				line = strings.TrimSpace(line)
				if starts := partOf(line); starts != "" {
					part = starts
				}
				parts[part] += line + " "
			}
			b.keys[block[2]] = parts
		}
		for _, setting := range settingPattern.FindAllStringSubmatch(text, -1) {
			b.settings[setting[1]] = setting[2]
		}
		programs[crate] = b
	}
	return programs
}

// judge holds a proposal to the differences between two generated projects.
type judge struct {
	*Proposal
	crates []string       // the names of the program at hand
	seen   map[string]int // how often each sort of difference came up
	missed []string
}

func (j *judge) names(kind, name string) *breaks.Break {
	i := slices.IndexFunc(j.Breaks, func(b breaks.Break) bool {
		return b.Kind == kind && (name == "" || b.Name == name) && (b.Binary == "" || slices.Contains(j.crates, b.Binary) || kind == "function")
	})
	if i < 0 {
		return nil
	}
	return &j.Breaks[i]
}

// need wants one of the breaks, each given as kind and name.
func (j *judge) need(sort, subject string, anyOf ...string) {
	j.seen[sort]++
	for pair := range slices.Chunk(anyOf, 2) {
		if j.names(pair[0], pair[1]) != nil {
			return
		}
	}
	j.missed = append(j.missed, fmt.Sprintf("%s of %s in %v", sort, subject, j.crates))
}

func (j *judge) project(before, after map[string]built) {
	after = maps.Clone(after)
	for crate, old := range before {
		now := crate
		if moved := j.names("function", crate+"/src/tasks.rs"); moved != nil {
			now = strings.Split(moved.Message, `"`)[1]
		}
		j.crates = []string{crate, now}
		if j.names("binary", crate) != nil && strings.Contains(j.names("binary", crate).Message, "no longer a program") {
			j.program(old, built{})
			continue
		}
		j.program(old, after[now])
		delete(after, now)
	}
	for crate, now := range after {
		j.crates = []string{crate}
		j.program(built{}, now)
	}
}

func (j *judge) program(old, now built) {
	for setting, was := range old.settings {
		if is, kept := now.settings[setting]; kept && is != was && len(old.keys) > 0 {
			j.need("setting", setting, "binary", "")
		}
	}
	for key, is := range now.keys {
		added := slices.ContainsFunc(j.Adds, func(line string) bool { return strings.HasPrefix(line, key+":") || strings.HasPrefix(line, key+" in ") })
		if old.keys[key] == nil && !added {
			j.need("arrival", key, "live_key", key)
		} else if old.keys[key] == nil && is["writable"] == "true" {
			j.seen["addition"]++
		}
	}
	for key, was := range old.keys {
		is := now.keys[key]
		if is == nil {
			j.need("loss", key, "live_key", key)
			continue
		}
		for part, anyOf := range map[string][]string{
			"feeder": {"feeder", key}, "reader": {"reader", key}, "link": {"link", key}, "writable": {"writable", key},
			"type":    {"type", was["type"], "live_key", key},
			"variant": {"live_key", key, "feeder", key, "reader", key},
			"buffer":  {"buffer", strings.TrimSuffix(was["type"], "Value"), "live_key", key},
			"codec":   {"link", was["type"], "link", key, "live_key", key},
			"persist": {"binary", "", "buffer", strings.TrimSuffix(was["type"], "Value"), "live_key", key},
		} {
			words := func(text string) string { // taps and links run side by side, in no order
				if part == "reader" || part == "link" || part == "codec" {
					return strings.Join(slices.Sorted(strings.FieldsSeq(text)), " ")
				}
				return text
			}
			if words(was[part]) != words(is[part]) {
				j.need(part, key, anyOf...)
			}
		}
	}
}

// randomChange draws from few names, so that the changes meet what is there.
func randomChange(r *rand.Rand, s *State) string {
	one := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	var records, tasks, binaries []string
	for _, record := range s.Records {
		records = append(records, record.Name)
	}
	for _, task := range s.Tasks {
		tasks = append(tasks, task.Name)
	}
	for _, binary := range s.Binaries {
		binaries = append(binaries, binary.Name)
	}
	fresh := func() string { return fmt.Sprint(r.IntN(1000)) }
	draws := map[string]func() string{
		"RECORD": func() string { return one(append(records, "None")[:max(1, len(records))]...) },
		"TASK":   func() string { return one(append(tasks, "none")[:max(1, len(tasks))]...) },
		"BINARY": func() string { return one(append(binaries, "none")[:max(1, len(binaries))]...) },
		"PLACE":  func() string { return one("north", "south", "east") },
		"SOME":   func() string { return one("[]", "[]", "['north']", "['south','north']") },
		"SIDE":   func() string { return one("inputs", "outputs") },
		"WAY":    func() string { return one("inbound", "outbound") },
		"URL": func() string {
			return one("mqtt://a/{variant}", "mqtt://b/{variant}", "mqtt://a/+", "knx://1/0/7", "other://x")
		},
		"CODEC": func() string { return one("json", "postcard", "custom") },
		"FLAG":  func() string { return one("true", "false") },
		"NEW":   fresh,
	}
	change := one(
		`{'table':'records','set':{'name':'RNEW','buffer':'SingleLatest','key_prefix':'rNEW.','key_variants':['north','south']}}`,
		`{'table':'records','name':'RECORD','delete':true,'cascade':true}`,
		`{'table':'records','name':'RECORD','set':{'name':'RNEW'}}`,
		`{'table':'records','name':'RECORD','set':{'key_prefix':'rNEW.'}}`,
		`{'table':'records','name':'RECORD','append':{'key_variants':['PLACE']}}`,
		`{'table':'records','name':'RECORD','drop':{'key_variants':['PLACE']}}`,
		`{'table':'records','name':'RECORD','set':{'key_variants':['PLACE']}}`,
		`{'table':'records','name':'RECORD','set':{'buffer':'Mailbox'}}`,
		`{'table':'records','name':'RECORD','set':{'buffer':'SpmcRing','capacity':1NEW}}`,
		`{'table':'records','name':'RECORD','set':{'serialization':'CODEC'}}`,
		`{'table':'records.connectors','name':'RECORD','set':{'protocol':'mqtt','direction':'WAY','url':'URL'}}`,
		`{'table':'records.connectors','name':'RECORD','index':0,'set':{'direction':'WAY','url':'URL'}}`,
		`{'table':'records.connectors','name':'RECORD','index':0,'delete':true}`,
		`{'table':'tasks','set':{'name':'tNEW','SIDE':[{'record':'RECORD','variants':SOME}]}}`,
		`{'table':'tasks','set':{'name':'tNEW','inputs':[{'record':'RECORD'}],'outputs':[{'record':'RECORD'}]}}`,
		`{'table':'tasks','name':'TASK','delete':true,'cascade':true}`,
		`{'table':'tasks','name':'TASK','set':{'name':'tNEW'}}`,
		`{'table':'tasks','name':'TASK','set':{'SIDE':[{'record':'RECORD'},{'record':'RECORD'}]}}`,
		`{'table':'tasks.SIDE','name':'TASK','set':{'record':'RECORD','variants':SOME}}`,
		`{'table':'tasks.SIDE','name':'TASK','index':0,'set':{'variants':SOME}}`,
		`{'table':'tasks.SIDE','name':'TASK','index':0,'delete':true}`,
		`{'table':'binaries','set':{'name':'bNEW','tasks':['TASK']}}`,
		`{'table':'binaries','name':'BINARY','delete':true}`,
		`{'table':'binaries','name':'BINARY','set':{'name':'bNEW'}}`,
		`{'table':'binaries','name':'BINARY','append':{'tasks':['TASK']}}`,
		`{'table':'binaries','name':'BINARY','set':{'tasks':['TASK','TASK']}}`,
		`{'table':'binaries','name':'BINARY','set':{'persist_days':1NEW,'counters':FLAG}}`,
		`{'table':'binaries','name':'BINARY','set':{'external_connectors':[{'protocol':'mqtt','env_var':'VNEW','default':'hNEW'}]}}`,
	)
	return regexp.MustCompile(strings.Join(slices.Collect(maps.Keys(draws)), "|")).ReplaceAllStringFunc(change, func(word string) string { return draws[word]() })
}

func TestEveryRewiringIsInBreaks(t *testing.T) {
	t.Parallel()
	seen := map[string]int{}
	for seed := range uint64(10) {
		r, p := rand.New(rand.NewPCG(seed, 14)), greenhouse(t)
		if seed%2 == 1 {
			p.change(addAlert, `{'table':'binaries','set':{'name':'siren','tasks':['alert']}}`)
		}
		before := p.load()
		generated := readGenerated(before)
		for range 40 {
			texts := []string{randomChange(r, before.State), randomChange(r, before.State)}[:1+r.IntN(2)]
			proposal, err := p.propose(texts...)
			if err != nil || proposal.Blocked != "" {
				continue
			}
			// What a confirm would write, without its waits for the disk.
			p.put(StatePath, must(p.readProposal(proposal.ID)).Text)
			j := judge{Proposal: proposal, seen: seen}
			after := p.load()
			regenerated := readGenerated(after)
			j.project(generated, regenerated)
			if j.missed != nil {
				t.Fatalf("seed %d: %v changes the %v, and breaks has only %+v. The design was\n%s", seed, texts, j.missed, proposal.Breaks, before.Text)
			}
			before, generated = after, regenerated
		}
	}
	for _, sort := range strings.Fields("feeder reader link writable type buffer codec persist setting arrival addition loss") {
		if seen[sort] < 3 {
			t.Errorf("the changes are too tame: %s came up %d times", sort, seen[sort])
		}
	}
}
