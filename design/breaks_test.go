package design

import (
	"os"
	"strings"
	"testing"
)

func TestRenamingTheProjectNamesTheCodeLeftBehind(t *testing.T) {
	p := greenhouse(t)
	var names []string
	for _, b := range must(p.propose(`{'table':'project','set':{'name':'orchard'}}`)).Breaks {
		names = append(names, b.Name)
	}
	wantEqual(t, names, `['greenhouse-common','greenhouse-hub/src/tasks.rs','shed']`) // its socket moves
	wantEqual(t, must(p.propose(`{'table':'project','set':{'edition':'2021'}}`)).Breaks, `[]`)
}

func (p project) breaks(texts ...string) (named []string) {
	for _, b := range must(p.propose(texts...)).Breaks {
		named = append(named, strings.TrimSpace(b.Kind+" "+b.Name+" "+b.Binary))
	}
	return named
}

func TestBreaksCoverWhatNoBinaryHas(t *testing.T) {
	const (
		feed = `{'table':'tasks','set':{'name':'choose','outputs':[{'record':'Mode'}]}}`
		link = `{'table':'records.connectors','name':'Mode','set':{'protocol':'mqtt','direction':'outbound','url':'mqtt://mode'}}`
	)
	p := greenhouse(t)
	p.change(`{'table':'records','set':{'name':'Mode','buffer':'SingleLatest','key_variants':['mode']}}`)
	p.generate()
	p.splitOff("far")
	wantEqual(t, p.breaks(feed), `['feeder mode greenhouse-hub','writable mode greenhouse-hub']`)
	must(0, os.RemoveAll(p.path("greenhouse-hub")))
	wantEqual(t, p.breaks(feed), `null`)
	wantEqual(t, p.breaks(link), `['link mode']`) // in the flat file
	wantEqual(t, p.breaks(`{'table':'records','name':'Mode','delete':true}`), `['type ModeValue','live_key mode']`)
	wantEqual(t, p.breaks(`{'table':'records.fields','name':'Mode','set':{'name':'auto','type':'bool'}}`), `['type ModeValue._placeholder']`)
}

func TestTheOrderOfConnectorsGivesFirmwareItsTopics(t *testing.T) {
	connectors := func(topics ...string) string {
		for i, topic := range topics {
			topics[i] = `{'protocol':'mqtt','direction':'outbound','url':'mqtt://` + topic + `/{variant}'}`
		}
		return `{'table':'records','name':'Moisture','set':{'connectors':[` + strings.Join(topics, ",") + `]}}`
	}
	p := greenhouse(t)
	wantEqual(t, p.breaks(connectors("soil", "copy")), `['link soil.north','link soil.south']`)
	wantEqual(t, p.breaks(connectors("copy", "soil")), `['link MoistureKey::link_address','link soil.north','link soil.south']`)
	p.change(connectors("soil", "copy"))
	wantEqual(t, p.breaks(connectors("copy", "soil")), `['link MoistureKey::link_address','link moisture_mqtt_address']`)
}

func TestDeletingTheSignalFieldCascadesOnRequest(t *testing.T) {
	const remove = `{'table':'records.fields','name':'Moisture','item':'percent','delete':true`
	if must(greenhouse(t).propose(remove+`}`)).Blocked == "" {
		t.Error("without cascade the observable must block the proposal")
	}
	wantEqual(t, greenhouse(t).change(remove + `,'cascade':true}`).Records[0].Observable, `null`)
	for _, other := range []string{
		`{'table':'records.observable','name':'Moisture','set':{'signal_field':'timestamp'}}`,
		`{'table':'records.fields','name':'Moisture','set':{'name':'percent','type':'f64'}}`,
	} {
		if greenhouse(t).change(remove+`,'cascade':true}`, other).Records[0].Observable == nil {
			t.Errorf("the observable went in spite of %s", other)
		}
	}
}
