package designops_test

import (
	"strings"
	"testing"
)

func TestWrongWiringIsAFinding(t *testing.T) {
	t.Parallel()
	p := designedColdChain(t)
	link := func(record, direction, rest string) string {
		return edit(`{"table":"records.connectors","name":"` + record + `","set":{"protocol":"mqtt","direction":"` + direction + `",` + rest + `}}`)
	}
	door := func(index, set string) string {
		return edit(`{"table":"records.connectors","name":"Door","index":` + index + `,"set":` + set + `}`)
	}
	initial := func(value string) string {
		return edit(`{"table":"records","name":"Limits","set":{"initial":` + value + `}}`)
	}
	const limitsURL = `"url":"mqtt://cc/{variant}/limits"`
	tapInCloud := edit(`{"table":"tasks.inputs","name":"audit","set":{"record":"Limits"}}`)
	const notCarried = `no link that carries "limits.fridge" from binary "cloud" to "gateway"`
	setInCloud := link("Limits", "outbound", limitsURL+`,"binary":"cloud","retain":true`)
	retainedSetting := []string{setInCloud, link("Limits", "inbound", limitsURL), initial(`{"max_c":8,"grace_s":30}`)}
	for _, test := range []struct {
		severity, says string
		steps          []string
	}{
		{"warning", "put {variant} in the url", []string{door("0", `{"url":"mqtt://cc/door"}`), door("1", `{"url":"mqtt://cc/door"}`)}},
		{"warning", `gets the values of "door.freezer" in its key "door.fridge"`, []string{link("Door", "inbound", `"url":"mqtt://cc/+/door"`)}},
		{"warning", `gets the values of "temp.fridge"`, []string{link("Door", "inbound", `"url":"mqtt://cc/{variant}/temp"`)}},
		{"warning", `does not read the key "temp.truck"`, []string{edit(`{"table":"records","name":"Temperature","append":{"key_variants":["truck"]}}`)}},
		{"warning", `no binary publishes "limits.fridge"`, []string{link("Limits", "outbound", limitsURL), link("Limits", "inbound", limitsURL), tapInCloud}},
		{"", "", []string{link("Limits", "outbound", limitsURL+`,"binary":"cloud"`), link("Limits", "inbound", limitsURL), tapInCloud}},
		{"warning", notCarried, []string{setInCloud}},
		{"warning", notCarried, []string{setInCloud, link("Limits", "inbound", `"url":"mqtt://cc/{variant}/limit"`)}},
		{"", "", []string{setInCloud, link("Limits", "inbound", `"url":"mqtt://erp/{variant}","binary":"cloud"`), link("Limits", "inbound", `"url":"mqtt://erp/{variant}","binary":"gateway"`)}},
		{"warning", `by both binary "node-fridge" and "node-freezer"`, []string{edit(`{"table":"tasks.outputs","name":"sense_freezer","item":"Temperature","remove":["variants"]}`)}},
		{"warning", "give the binary persist_days", retainedSetting},
		{"", "", append(retainedSetting, edit(`{"table":"binaries","name":"cloud","set":{"persist_days":1}}`))},
		{"error", `did you mean "cloud"`, []string{link("Limits", "outbound", limitsURL+`,"binary":"clod"`)}},
		{"error", "one writer", []string{link("Excursion", "inbound", `"url":"mqtt://x/{variant}","binary":"gateway"`)}},
		{"warning", `"?retain=true" in a url`, []string{door("0", `{"url":"mqtt://cc/{variant}/door?retain=true"}`)}},
		{"warning", "MQTT refuses the topic", []string{link("Smooth", "outbound", `"url":"mqtt://+/{variant}"`)}},
		{"warning", "MQTT refuses the topic", []string{link("Smooth", "outbound", `"url":"mqtt://a\tb/{variant}"`)}},
		{"warning", "taken for the topic", []string{link("Smooth", "outbound", `"url":"mqtt://broker:1883/{variant}"`)}},
		{"warning", "taken for the topic", []string{link("Smooth", "outbound", `"url":"mqtt://me:secret@broker/{variant}"`)}},
		{"warning", "go too", []string{link("Smooth", "outbound", `"url":"mqtt://x/{variant}"`), link("Door", "outbound", `"url":"mqtt://x/{variant}"`)}},
		{"warning", "retain on an inbound connector", []string{door("1", `{"retain":true}`)}},
		{"warning", "only an mqtt:// link has them", []string{link("Smooth", "outbound", `"url":"ws://{variant}","qos":2`)}},
		{"warning", "a url names only a topic", []string{link("Smooth", "outbound", `"url":"mqtts://smooth/{variant}"`)}},
		{"warning", "delivered again", []string{door("0", `{"retain":true}`), edit(`{"table":"records","name":"Door","set":{"buffer":"Mailbox"}}`)}},
		{"warning", `not for "http"`, []string{link("Smooth", "outbound", `"url":"http://smooth/{variant}"`)}},
		{"warning", "no binary only reads the record", []string{link("Smooth", "inbound", `"url":"mqtt://smooth/{variant}"`)}},
		{"warning", "no codec to link it with", []string{edit(`{"table":"records","name":"Door","set":{"serialization":"custom"}}`)}},
		{"warning", `the function name smooth_transform belongs to task "smooth"`, []string{edit(`{"table":"tasks","set":{"name":"smooth_transform","inputs":[{"record":"Smooth"}]}}`),
			edit(`{"table":"binaries","name":"gateway","append":{"tasks":["smooth_transform"]}}`)}},
		{"warning", "MQTT_PASSWORD", []string{edit(`{"table":"binaries.external_connectors","name":"cloud","index":0,"set":{"default":"a:b@host"}}`)}},
		{"error", `lists "frige" in read_only`, []string{edit(`{"table":"records","name":"Limits","append":{"read_only":["frige"]}}`)}},
		{"", "", []string{edit(`{"table":"binaries","name":"gateway","set":{"variant_env":"PLACE"}}`)}},
		{"error", "has only its own variant", []string{edit(`{"table":"binaries","name":"gateway","set":{"variant_env":"PLACE"}}`),
			edit(`{"table":"records","name":"Smooth","set":{"key_variants":["mean"]}}`)}},
		{"", "", []string{initial(`{"max_c":8,"grace_s":30}`)}},
		{"", "", []string{initial(`{"max_c":1e3,"grace_s":4294967295}`)}},
		{"error", `lacks the field "grace_s"`, []string{initial(`{"max_c":8,"grace_s":null}`)}},
		{"error", `no field "max"`, []string{initial(`{"max":8,"max_c":8,"grace_s":1}`)}},
		{"error", `the field "grace_s" the initial value -1`, []string{initial(`{"max_c":8,"grace_s":-1}`)}},
		{"error", `the field "grace_s" the initial value 1.5`, []string{initial(`{"max_c":8,"grace_s":1.5}`)}},
		{"error", `the field "max_c" the initial value "8"`, []string{initial(`{"max_c":"8","grace_s":1}`)}},
		{"error", `the field "max_c" the initial value 1e+39`, []string{initial(`{"max_c":1e39,"grace_s":1}`)}},
		{"error", `the field "max_c" an initial value`, []string{initial(`{"max_c":{"a":[null]},"grace_s":1}`)}},
	} {
		proposed := p.propose(test.steps...).OK()
		found := proposed.Get("proposal.findings").Array()
		if test.says == "" && len(found) == 0 {
			continue
		}
		if len(found) == 0 || found[0].Get("severity").Str != test.severity || !strings.Contains(found[0].Get("message").Str, test.says) {
			t.Errorf("%v: want the %s %q, got %s", test.steps, test.severity, test.says, found)
		}
	}
}

func TestReferencesToBinariesAndFieldsFollow(t *testing.T) {
	t.Parallel()
	p := designedColdChain(t)
	p.confirm(p.propose(edit(`{"table":"records","name":"Limits","set":{"initial":{"max_c":8.5,"grace_s":30}}}`),
		`{"op":"propose_add_connector","params":{"record_name":"Limits","description":"","protocol":"ws","direction":"outbound","url":"ws://{variant}","binary":"cloud"}}`).
		Has("proposal.diff", "+initial = { grace_s = 30, max_c = 8.5 }")).OK()
	p.propose(edit(`{"table":"records.fields","name":"Limits","item":"max_c","set":{"name":"most"}}`), edit(`{"table":"binaries","name":"cloud","set":{"name":"office"}}`)).
		Is("proposal.blocked", "").Has("proposal.diff", "most = 8.5", `+binary = "office"`)
	p.propose(edit(`{"table":"records.fields","name":"Limits","item":"grace_s","delete":true,"cascade":true}`)).Is("proposal.blocked", "").Has("proposal.diff", "+initial = { max_c = 8.5 }")
	p.propose(`{"op":"remove_binary","params":{"binary_name":"cloud"}}`).Has("proposal.blocked", "no such binary")
	p.propose(`{"op":"remove_binary","params":{"binary_name":"cloud","cascade":true}}`).Is("proposal.blocked", "").Has("proposal.breaks", "no longer listens")
}

func TestBreaksNameEncodingsWritersAndListeners(t *testing.T) {
	t.Parallel()
	p := designedColdChain(t)
	fields := func(list string) string {
		var items []string
		for _, field := range strings.Split(list, ", ") {
			name, kind, _ := strings.Cut(field, " ")
			items = append(items, `{"name":"`+name+`","type":"`+kind+`"}`)
		}
		return edit(`{"table":"records","name":"Excursion","set":{"serialization":"postcard","fields":[` + strings.Join(items, ",") + `]}}`)
	}
	p.confirm(p.propose(fields("a u8, b u8, c f32"))).OK()
	const encoding = `proposal.breaks.#(kind=="link").message`
	p.propose(fields("b u8, c f32")).Has(encoding, "b from 2 to 1, c from 3 to 2")
	p.propose(fields("b u8, a u8, c f32, d u8")).Has(encoding, "b from 2 to 1, a from 1 to 2")
	p.propose(fields("a u8, b u8")).Has(encoding, "encoded by position")
	p.propose(fields("a u8, b u16, c f32")).Has(encoding, "encoded by position")
	p.propose(fields("a u8, renamed u8, c f32")).Is(encoding, "")

	webSocket := func(record, direction string) string {
		return edit(`{"table":"records.connectors","name":"` + record + `","set":{"protocol":"ws","direction":"` + direction + `","url":"ws://{variant}"}}`)
	}
	p.propose(webSocket("Smooth", "outbound")).Is(`proposal.breaks.#(kind=="binary")#.name`, `["gateway"]`).Has("proposal.breaks", "now listens", "127.0.0.1:8080")
	p.propose(webSocket("Limits", "inbound")).Has(`proposal.breaks.#(kind=="writable")#.message`, "any client of the WebSocket")
	p.propose(edit(`{"table":"records","name":"Limits","set":{"read_only":["fridge"]}}`)).Is(`proposal.breaks.#(kind=="writable")#.name`, `["limits.fridge"]`)
	p.propose(edit(`{"table":"binaries","set":{"name":"panel"}}`),
		edit(`{"table":"records.connectors","name":"Door","set":{"protocol":"ws","direction":"outbound","url":"ws://{variant}","binary":"panel"}}`)).
		Is(`proposal.breaks.#(kind=="binary")#.name`, `["panel"]`)
}

func TestBreaksNameTheSettingsThatAreNotRestored(t *testing.T) {
	t.Parallel()
	p := designedColdChain(t)
	const limit = `proposal.breaks.#(name=="limits.fridge").message`
	p.propose(edit(`{"table":"records.fields","name":"Limits","item":"max_c","set":{"name":"most"}}`)).Has(limit, "a stored value that lacks most")
	p.propose(edit(`{"table":"records.fields","name":"Limits","item":"max_c","set":{"type":"i8"}}`)).Has(limit, "max_c, or has another type")
	p.propose(edit(`{"table":"records.fields","name":"Limits","item":"grace_s","delete":true}`)).Is(limit, "")
	p.propose(edit(`{"table":"records","name":"Limits","set":{"buffer":"SpmcRing","capacity":4}}`)).Has(limit, "no longer starts from its last stored value")
}

func TestAnAcceptedWarningIsNotRepeated(t *testing.T) {
	t.Parallel()
	p := designedColdChain(t) // whose limits have a settable field and no time
	grow := edit(`{"table":"records","name":"Temperature","set":{"capacity":128}}`)
	p.propose(grow).Is("proposal.findings", "[]").Is("proposal.accepted_warnings", "1")
	p.propose(grow, edit(`{"table":"records","name":"Door","set":{"capacity":1}}`)).Is("proposal.findings.#.location", `["records[1].capacity"]`)
	p.Call("get_architecture", `{}`).Is("findings.#", "1")
	p.put(statePath, p.get(statePath)+"# nobody has confirmed the file as it is now\n")
	p.propose(grow).Is("proposal.findings.#", "1").Is("proposal.accepted_warnings", "")
}
