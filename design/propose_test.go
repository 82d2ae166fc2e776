package design

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

const addPump = `{'table':'records','set':{'name':'Pump','buffer':'Mailbox','key_variants':['pump'],'fields':[{'name':'rpm','type':'u16'}]}}`

func TestTheOrderOfChangesDoesNotMatter(t *testing.T) {
	t.Parallel()
	texts := []string{
		`{'table':'records','name':'Moisture','set':{'name':'Soil'}}`,
		`{'table':'records','name':'Soil','set':{'capacity':128}}`,
		`{'table':'records','name':'Moisture','append':{'key_variants':['east']}}`,
		`{'table':'records.fields','name':'Soil','item':'percent','set':{'name':'share'}}`,
		`{'table':'records','name':'Valve','delete':true,'cascade':true}`,
		addPump,
		`{'table':'records.connectors','name':'Pump','set':{'protocol':'mqtt','direction':'outbound','url':'mqtt://pump'}}`,
		`{'table':'tasks.outputs','name':'decide','set':{'record':'Pump'}}`,
		`{'table':'tasks','set':{'name':'log','inputs':[{'record':'Moisture'},{'record':'Pump'}]}}`,
		`{'table':'tasks','name':'sample','set':{'name':'probe'}}`,
		`{'table':'binaries','name':'shed','append':{'tasks':['log']}}`,
	}
	shuffle, first := rand.New(rand.NewPCG(1, 1)), ""
	for range 25 {
		p := greenhouse(t)
		s := p.change(texts...)
		text := strings.Replace(p.get(StatePath), s.Meta.LastModified, "", 1)
		if first == "" {
			first = text
			soil, pump := s.Records[0], s.Records[1]
			wantEqual(t, []any{soil.Name, soil.Capacity, soil.KeyVariants, soil.Producers, soil.Consumers, soil.Observable.SignalField},
				`['Soil',128,['north','south','east'],['probe'],['decide','log'],'share']`)
			wantEqual(t, []any{pump.Producers, pump.Consumers, s.Tasks[1].Outputs, s.Tasks[2].Inputs[0].Record, s.Binaries[0].Tasks, s.Decisions[0].Record},
				`[['decide'],['log'],[{'record':'Pump','variants':[]}],'Soil',['probe','decide','log'],'Soil']`)
			wantEqual(t, len(p.load().Findings), "1") // the tap and the link both read the mailbox
		} else if text != first {
			t.Fatalf("%v gave\n%s\nand not\n%s", texts, text, first)
		}
		shuffle.Shuffle(len(texts), func(i, j int) { texts[i], texts[j] = texts[j], texts[i] })
	}
	for _, kept := range []string{"# The greenhouse", "# One probe", "128 # a minute's worth", `owner = "facilities"`, `"share" # by volume`} {
		if !strings.Contains(first, kept) {
			t.Errorf("%s is lost from\n%s", kept, first)
		}
	}
}

func TestChanges(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		changes []string
		look    func(*State) any
		want    string
	}{
		"setting fields keeps settable and descriptions": {
			[]string{`{'table':'records','name':'Moisture','set':{'fields':[{'name':'timestamp','type':'u64'},{'name':'percent','type':'f64'}]}}`},
			func(s *State) any { return s.Records[0].Fields[1] }, `{'name':'percent','type':'f64','description':'Water in the soil','settable':true}`},
		"unless told otherwise": {
			[]string{`{'table':'records','name':'Moisture','set':{'fields':[{'name':'percent','type':'f32','settable':false}]}}`},
			func(s *State) any { return s.Records[0].Fields[0].Settable }, `false`},
		"a replaced record keeps its place and its tasks": {
			[]string{`{'table':'records','replace':true,'set':{'name':'Moisture','buffer':'Mailbox','key_variants':['north','south']}}`},
			func(s *State) any {
				r := s.Records[0]
				return []any{r.Capacity, r.Observable, r.Producers, r.Connectors}
			}, `[null,null,['sample'],[]]`},
		"two records swap names": {
			[]string{`{'table':'records','name':'Moisture','set':{'name':'Valve'}}`, `{'table':'records','name':'Valve','set':{'name':'Moisture'}}`},
			func(s *State) any {
				return []string{s.Records[0].Name, s.Tasks[0].Outputs[0].Record, s.Tasks[1].Outputs[0].Record}
			}, `['Valve','Valve','Moisture']`},
		"a new record takes a name that was freed": {
			[]string{strings.Replace(addPump, "Pump", "Valve", 1), `{'table':'records','name':'Valve','set':{'name':'Tap'}}`},
			func(s *State) any {
				return []any{s.Tasks[1].Outputs[0].Record, s.Records[2].Name, s.Records[2].Producers}
			}, `['Tap','Valve',[]]`},
		"a new record is renamed": {
			[]string{`{'table':'records','name':'Pump','set':{'name':'Motor'}}`, addPump},
			func(s *State) any { return s.Records[2].Name }, `'Motor'`},
		"a removed task leaves every list": {
			[]string{`{'table':'tasks','name':'decide','delete':true,'cascade':true}`},
			func(s *State) any { return []any{s.Records[0].Consumers, s.Records[1].Producers, s.Binaries[0].Tasks} }, `[[],[],['sample']]`},
		"a task that stops reading leaves the consumers": {
			[]string{`{'table':'tasks.inputs','name':'decide','item':'Moisture','delete':true}`},
			func(s *State) any { return s.Records[0].Consumers }, `[]`},
		"single tables come and go": {
			[]string{`{'table':'project','delete':true}`, `{'table':'records.observable','name':'Moisture','delete':true}`,
				`{'table':'records.observable','name':'Valve','set':{'signal_field':'open','icon':'','unit':''}}`, `{'table':'meta','set':{'aimdb_version':'2.0'}}`},
			func(s *State) any {
				return []any{s.Project, s.Records[0].Observable, s.Records[1].Observable.SignalField, s.Meta.AimdbVersion}
			}, `[null,null,'open','2.0']`},
		"keys are removed": {
			[]string{`{'table':'tasks','name':'sample','remove':['task_type']}`, `{'table':'records','name':'Valve','set':{'key_prefix':null},'drop':{'key_variants':['south']}}`},
			func(s *State) any { return []any{s.Tasks[0].TaskType, s.Records[1].Keys()} }, `['transform',['north']]`},
		"a decision is picked by index": {
			[]string{`{'table':'decisions','index':0,'set':{'reason':'Trend.'},'description':'not logged'}`},
			func(s *State) any { return []any{len(s.Decisions), s.Decisions[0].Reason} }, `[1,'Trend.']`},
		"a reason is logged": {
			[]string{`{'table':'records','name':'Moisture','set':{'buffer':'SingleLatest'},'remove':['capacity'],'description':'Only the last counts'}`},
			func(s *State) any {
				d := s.Decisions[1]
				return []any{d.Record, d.Field, d.Chosen, d.Alternative, d.Reason, len(d.Timestamp)}
			}, `['Moisture','buffer, capacity','SingleLatest','SpmcRing, 64','Only the last counts',25]`},
	} {
		t.Run(name, func(t *testing.T) { wantEqual(t, test.look(greenhouse(t).change(test.changes...)), test.want) })
	}
}

func TestNoFalseSuccess(t *testing.T) {
	t.Parallel()
	p := greenhouse(t)
	for _, test := range []struct {
		code, text string
		changes    []string
	}{
		{"not_found", `no record "Valv" | did you mean "Valve"`, []string{`{'table':'records','name':'Valv','delete':true}`}},
		{"not_found", `no task "smple"`, []string{`{'table':'tasks','name':'smple','set':{'name':'x'}}`}},
		{"not_found", `has no field "pct" | the fields are percent`, []string{`{'table':'records.fields','name':'Moisture','item':'pct','delete':true}`}},
		{"not_found", `key_variants has no "east"`, []string{`{'table':'records','name':'Valve','drop':{'key_variants':['east']}}`}},
		{"not_found", "nothing at index 1", []string{`{'table':'decisions','index':1,'delete':true}`}},
		{"not_found", "nothing at index -1", []string{`{'table':'records.fields','name':'Valve','index':-1,'delete':true}`}},
		{"not_found", "none to delete", []string{`{'table':'records.observable','name':'Valve','delete':true}`}},
		{"conflict", "replace:true", []string{strings.Replace(addPump, "Pump", "Valve", 1)}},
		{"conflict", "two steps add", []string{addPump, addPump}},
		{"conflict", `record "Valve" is already there`, []string{`{'table':'records','name':'Moisture','set':{'name':'Valve'}}`}},
		{"conflict", "already there", []string{`{'table':'records.fields','name':'Valve','set':{'name':'open','type':'u8'}}`}},
		{"conflict", "already there", []string{`{'table':'records.connectors','name':'Moisture','set':{'protocol':'mqtt','direction':'outbound','url':'mqtt://soil/{variant}'}}`}},
		{"conflict", "different values", []string{`{'table':'records','name':'Moisture','set':{'capacity':1}}`, `{'table':'records','name':'Moisture','set':{'capacity':2}}`}},
		{"conflict", "different values", []string{`{'table':'tasks','name':'sample','set':{'name':'a'}}`, `{'table':'tasks','name':'sample','set':{'name':'b'}}`}},
		{"invalid", "another step removes it", []string{`{'table':'records','name':'Valve','set':{'capacity':1}}`, `{'table':'records','name':'Valve','delete':true}`}},
		{"invalid", "change nothing", []string{`{'table':'records','name':'Moisture','set':{'capacity':64},'description':'same'}`}},
		{"invalid", `no table "record"`, []string{`{'table':'record','name':'Valve','delete':true}`}},
		{"invalid", `has no key "size"`, []string{`{'table':'records','name':'Valve','set':{'size':1}}`}},
		{"invalid", `fields[0] has no key "typ"`, []string{`{'table':'records','name':'Valve','set':{'fields':[{'name':'a','typ':'u8'}]}}`}},
		{"invalid", "capacity must be a whole number, not 1.5", []string{`{'table':'records','name':'Valve','set':{'capacity':1.5}}`}},
		{"invalid", "lacks the key buffer", []string{`{'table':'records','name':'Valve','remove':['buffer']}`}},
		{"invalid", "lacks the key signal_field", []string{`{'table':'records.observable','name':'Valve','set':{'unit':'m'}}`}},
		{"invalid", "pick it with name", []string{`{'table':'records','set':{'capacity':1}}`}},
		{"invalid", "name is missing", []string{`{'table':'records.fields','item':'open','delete':true}`}},
		{"invalid", "delete takes one table", []string{`{'table':'records.fields','name':'Valve','delete':true}`}},
		{"invalid", "cannot be deleted", []string{`{'table':'meta','delete':true}`}},
		{"invalid", "lists of text", []string{`{'table':'records','name':'Valve','append':{'fields':['a']}}`}},
	} {
		_, err := p.propose(test.changes...)
		wantError(t, err, test.code, test.text)
	}
	wantEqual(t, must(p.PendingIDs()), "[]")
}

func TestARemovalListsWhatBreaks(t *testing.T) {
	p := greenhouse(t)
	before := p.get(StatePath)
	proposal := must(p.propose(`{'table':'records','name':'Valve','delete':true}`,
		`{'table':'records','name':'Moisture','set':{'buffer':'Mailbox','key_variants':['north'],'connectors':[]}}`,
		`{'table':'records.fields','name':'Moisture','item':'timestamp','set':{'type':'i64'}}`))
	var got []string
	for _, b := range proposal.Breaks {
		got = append(got, b.Kind+" "+b.Name)
	}
	wantEqual(t, got, `['type MoistureValue.timestamp','type MoistureKey::South','buffer Moisture','link mqtt://soil/{variant}','type ValveValue',`+
		`'function decide','reader soil.north','link soil.north','live_key soil.south','live_key valve.north','live_key valve.south','dependant decide']`)
	_, err := p.confirm(proposal.ID)
	wantError(t, err, "invalid", "tasks[1].outputs[0].record")
	if proposal.Blocked == "" || p.get(StatePath) != before || !slices.Contains(must(p.PendingIDs()), proposal.ID) {
		t.Error("a blocked proposal must say so, write nothing and stay")
	}
}

func TestABrokenFileIsRepairedStepByStep(t *testing.T) {
	p := newProject(t, meta+strings.Repeat("[[records]]\nname = 'Twin'\nbuffer = 'SpmcRing'\n", 2)+"[[records]]\nname = 'Ring'\nbuffer = 'SpmcRing'\n")
	_, err := p.propose(`{'table':'records','name':'Twin','delete':true}`)
	wantError(t, err, "invalid", "more than one", "0 or 1")
	for i, step := range []string{
		`{'table':'records','index':0,'delete':true}`, // moves the other errors
		`{'table':'records','name':'Ring','set':{'name':'Loop'}}`,
		`{'table':'records','name':'Loop','set':{'capacity':4}}`,
	} {
		if p.change(step); p.get("src/generated_schema.rs") != "" {
			t.Fatalf("step %d generated code from a design with errors", i)
		}
	}
	if must(p.propose(`{'table':'records','name':'Twin','set':{'capacity':1}}`, `{'table':'records','name':'Loop','remove':['capacity']}`)).Blocked == "" {
		t.Error("mending one error must not excuse another")
	}
	_, err = p.Generate(t.Context(), Target{})
	wantError(t, err, "invalid", "records[0].capacity")
	if p.change(`{'table':'records','name':'Twin','set':{'capacity':4}}`); !strings.Contains(p.get("src/generated_schema.rs"), "TwinValue") {
		t.Error("a design that is valid again generates code")
	}
}

func TestHostileTextIsRefusedByNameOrStaysText(t *testing.T) {
	t.Parallel()
	for _, text := range []string{`a"b`, "a\nb\r\n[[records]]", "*/ evil /*", "# x", "{} {0}", "fn", `\`, "'''", "\x1b[2J\u202e\x00", "../../x"} {
		p, quoted := greenhouse(t), string(must(json.Marshal(text)))
		propose := func(table string, name *string, set string) *Proposal {
			return must(p.Propose(t.Context(), NewProposalID(), "", []Change{{Table: table, Name: name, Reason: text, Set: json.RawMessage(strings.ReplaceAll(set, "TEXT", quoted))}}))
		}
		for _, proposal := range []*Proposal{
			propose("records.fields", new("Valve"), `{"name":TEXT,"type":"u8"}`),
			propose("records.fields", new("Valve"), `{"name":"a","type":TEXT}`),
			propose("tasks", nil, `{"name":TEXT}`),
		} {
			if proposal.Blocked == "" || !strings.Contains(fmt.Sprint(proposal.Findings), fmt.Sprintf("%q", text)) {
				t.Errorf("%q should be refused by name: %+v", text, proposal.Findings)
			}
		}
		proposal := propose("records", new("Valve"), `{"key_prefix":TEXT,"consumers":[TEXT],"fields":[{"name":"a","type":"u8","description":TEXT}]}`)
		must(p.confirm(proposal.ID))
		s := p.load().State
		if r := s.Records[1]; len(s.Records) != 2 || r.KeyPrefix != text || r.Fields[0].Description != text || s.Decisions[1].Reason != text {
			t.Errorf("%q came back as %+v", text, r)
		}
		for _, out := range []string{proposal.Diff, p.get("src/generated_schema.rs"), p.get(".aimdb/architecture.mermaid")} {
			if strings.ContainsAny(out, "\x1b\u202e\x00\r") || strings.Contains(out, "a\nb") || strings.Contains(out, `a"b`) {
				t.Errorf("%q is not escaped in\n%s", text, out)
			}
		}
	}
}

// BenchmarkProposeAndConfirm adds a record to designs of two sizes, and adds that many to an empty one, also in a binary for every ten.
func BenchmarkProposeAndConfirm(b *testing.B) {
	for _, size := range []int{150, 1500} {
		var texts []string
		for i := range size {
			texts = append(texts, fmt.Sprintf(`{'table':'records','set':{'name':'R%d','buffer':'SpmcRing','capacity':8,'key_prefix':'r%[1]d.','key_variants':['a','b'],`+
				`'fields':[{'name':'x','type':'f64'},{'name':'y','type':'u8'}],'connectors':[{'protocol':'mqtt','direction':'outbound','url':'mqtt://r%[1]d/{variant}'}]}}`, i),
				fmt.Sprintf(`{'table':'tasks','set':{'name':'t%d','inputs':[{'record':'R%d'}],'outputs':[{'record':'R%[1]d'}]}}`, i, i-1))
		}
		texts = slices.Delete(texts, 1, 2) // the first record has none before it
		full := newProject(b, meta)
		full.change(texts...)
		run := func(state string, list []Change) func(*testing.B) {
			return func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					b.StopTimer()
					p := newProject(b, state)
					b.StartTimer()
					must(p.confirm(must(p.Propose(b.Context(), NewProposalID(), "", list)).ID))
				}
			}
		}
		b.Run(fmt.Sprint("edit/", size), run(full.get(StatePath), changes(addPump)))
		b.Run(fmt.Sprint("build/", size), run(meta, changes(texts...)))
		for first := 0; first < size; first += 10 {
			var tasks []string
			for i := max(first, 1); i < first+10; i++ {
				tasks = append(tasks, fmt.Sprintf("'t%d'", i))
			}
			texts = append(texts, fmt.Sprintf(`{'table':'binaries','set':{'name':'b%d','tasks':[%s]}}`, first, strings.Join(tasks, ",")),
				fmt.Sprintf(`{'table':'records.connectors','name':'R%d','set':{'protocol':'mqtt','direction':'inbound','url':'mqtt://r%[1]d/+'}}`, first+9))
		}
		b.Run(fmt.Sprint("mesh/", size), run(meta, changes(texts...)))
	}
}
