package design

import "testing"

func TestRenamingTheProjectNamesTheCodeLeftBehind(t *testing.T) {
	p := greenhouse(t)
	var names []string
	for _, b := range must(p.propose(`{'table':'project','set':{'name':'orchard'}}`)).Breaks {
		names = append(names, b.Name)
	}
	wantEqual(t, names, `['greenhouse-common','greenhouse-hub/src/tasks.rs','shed']`) // its socket moves
	wantEqual(t, must(p.propose(`{'table':'project','set':{'edition':'2021'}}`)).Breaks, `[]`)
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
