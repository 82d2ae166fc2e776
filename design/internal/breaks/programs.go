package breaks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"aimpipe/design/internal/model"
	"aimpipe/design/internal/wiring"
	"aimpipe/internal/fault"
)

// pair is a program before and after. Either may be nil.
type pair struct{ old, now *wiring.Program }

// pairs matches the programs by their binaries, and else by their crates.
func (d *differ) pairs() []pair {
	if !d.before.HasSeveralBinaries() && !d.after.HasSeveralBinaries() {
		return []pair{{d.before.Programs[0], d.after.Programs[0]}}
	}
	identify := func(p *wiring.Program) (string, model.Origin) { return cmp.Or(p.Binary.Name, p.Crate), p.Binary.Origin }
	successor := successors(d.before.Programs, d.after.Programs, identify)
	var pairs []pair
	taken := map[*wiring.Program]bool{}
	for _, old := range d.before.Programs {
		both := pair{old: old}
		if now := successor(old); now != nil && !taken[*now] {
			both.now, taken[*now] = *now, true
		}
		pairs = append(pairs, both)
	}
	for _, now := range d.after.Programs {
		if !taken[now] {
			pairs = append(pairs, pair{now: now})
		}
	}
	return pairs
}

func (d *differ) programs(keepsHub bool) {
	keys, homes := newKeyDiffer(d), d.homes(d.after.Programs)
	for _, both := range d.pairs() {
		old, now := cmp.Or(both.old, &wiring.Program{}), cmp.Or(both.now, &wiring.Program{})
		d.binary = cmp.Or(now.Label(), old.Label())
		if both.now == nil && len(old.Keys) > 0 {
			d.add("binary", nameOf(old), "is no longer a program of the design")
		} else if both.now != nil && both.old != nil {
			d.settings(old, now)
		}
		d.listeners(old, now)
		d.functions(old, now, homes)
		keys.program(old, now)
	}
	if d.before.HasSeveralBinaries() || d.after.HasSeveralBinaries() {
		d.asOneProgram(keys, keepsHub)
	}
	d.binary = ""
}

// asOneProgram adds what no binary shows of the design as one program: all of it for a hub that is kept,
// and else the keys that are in no binary and their links, which the flat file has.
func (d *differ) asOneProgram(keys *keyDiffer, keepsHub bool) {
	shown := d.found
	named, held := map[[2]string]bool{}, map[string]bool{}
	for _, b := range shown.Breaks {
		named[[2]string{b.Kind, b.Name}] = true
	}
	for _, p := range slices.Concat(d.before.Programs, d.after.Programs) {
		for _, k := range p.Keys {
			held[k.Name] = true
		}
	}
	old, now := d.before.Hub(), d.after.Hub()
	d.found, d.binary = Difference{}, ""
	if keepsHub {
		d.binary = now.Crate
		d.settings(old, now)
		d.listeners(old, now)
		d.functions(old, now, d.homes([]*wiring.Program{now}))
	}
	keys.program(old, now)
	for _, b := range d.found.Breaks {
		inFlatFile := !held[b.Name] && (b.Kind == "link" || b.Kind == "live_key")
		if !named[[2]string{b.Kind, b.Name}] && (keepsHub || inFlatFile) {
			shown.Breaks = append(shown.Breaks, b)
		}
	}
	d.found = shown
}

// homes lists the programs that will run each task.
func (d *differ) homes(programs []*wiring.Program) map[string][]string {
	homes := map[string][]string{}
	for _, p := range programs {
		for _, task := range p.Tasks {
			name := d.after.State.Tasks[task].Name
			homes[name] = append(homes[name], cmp.Or(p.Crate, nameOf(p)))
		}
	}
	return homes
}

func nameOf(p *wiring.Program) string { return cmp.Or(p.Binary.Name, p.Crate, "the hub") }

// settings compares how a program is built and started.
func (d *differ) settings(old, now *wiring.Program) {
	if old.Crate != now.Crate && old.Crate != "" && now.Crate != "" {
		d.add("function", old.Crate+"/src/tasks.rs", "must be moved to %s, which otherwise starts with empty tasks", fault.Quote(now.Crate))
	}
	if len(old.Keys) == 0 {
		return
	}
	name := cmp.Or(now.Binary.Name, nameOf(old))
	compare := func(what string, was, is *wiring.Setting) {
		if was != nil && is != nil && *was != *is {
			d.add("binary", name, "takes its %s from %s, instead of %s", what, wordSetting(is), wordSetting(was))
		}
	}
	if old.Crate != "" && now.Crate != "" {
		compare("socket", old.Socket(), now.Socket())
		compare("history file", old.History(), now.History())
	}
	for _, scheme := range wiring.Schemes {
		compare(scheme+" address", old.Connector(scheme), now.Connector(scheme))
	}
	if was, is := wordDevices(old), wordDevices(now); was != is {
		d.add("binary", name, "runs its tasks for %s, instead of %s", is, was)
	}
	if was, is := wordHistory(old), wordHistory(now); was != is {
		d.add("binary", name, "stores %s, instead of %s", is, was)
	}
	d.toggle("binary", name, old.HasCounters(), now.HasCounters(), "gains counters", "loses the counters that diagnose reads")
}

// listeners reports the ports that a program opens or closes. Unlike a setting, that matters in a new program too.
func (d *differ) listeners(old, now *wiring.Program) {
	name := cmp.Or(now.Binary.Name, old.Binary.Name, now.Crate, nameOf(old))
	report := func(scheme, opens, closes string) {
		was, is := old.Connector(scheme), now.Connector(scheme)
		d.toggle("binary", name, was != nil, is != nil, fmt.Sprintf(opens, wordSetting(cmp.Or(is, &wiring.Setting{}))), closes)
	}
	report(wiring.WS, "now listens for WebSocket clients on %s; any address but loopback needs $WS_TOKEN", "no longer listens for WebSocket clients")
	report(wiring.KNX, "now listens on a UDP port of every interface, for the KNX gateway at %s", "no longer listens for a KNX gateway")
}

func wordDevices(p *wiring.Program) string {
	if p.Variants == nil {
		return "every variant"
	}
	return "the variant in $" + p.Binary.VariantEnv
}

func wordSetting(s *wiring.Setting) string {
	return "$" + s.Variable + " or else " + fault.Quote(s.Default)
}

func wordHistory(p *wiring.Program) string {
	if p.Binary.PersistDays == nil {
		return "no values"
	}
	return fmt.Sprintf("%d days of values", *p.Binary.PersistDays)
}

// functions compares what a program asks of its tasks.rs. A break is named after the task.
func (d *differ) functions(old, now *wiring.Program, homes map[string][]string) {
	byName, byTask := map[string]*wiring.Function{}, map[string][]string{}
	for _, f := range now.Functions {
		byName[f.Name] = f
		byTask[f.Task] = append(byTask[f.Task], f.Name)
	}
	for _, f := range old.Functions {
		if f.TaskIndex < 0 {
			continue
		}
		task, same := d.taskNow(d.before.State.Tasks[f.TaskIndex]), byName[f.Name]
		// A task that has only lost one of its records has no function to take this one's place.
		isSuccessor := func(is *wiring.Function) bool {
			return is.Task == task.Name && !slices.ContainsFunc(old.Functions, func(was *wiring.Function) bool { return isSameFunction(was, is) })
		}
		switch {
		case same != nil && same.TaskIndex >= 0 && (same.Called || !f.Called):
			if !isSameFunction(f, same) {
				d.add("function", f.Task, "%s must change in tasks.rs: it %s", f.Name, wordFunction(same))
			}
		case task == nil || same != nil || homes[task.Name] == nil || byTask[task.Name] != nil && !slices.ContainsFunc(now.Functions, isSuccessor):
			d.add("function", f.Task, "%s is no longer called", f.Name)
		case byTask[task.Name] == nil:
			d.add("function", f.Task, "%s is no longer called here: move it to the tasks.rs of %s", f.Name, fault.Join(homes[task.Name], 4))
		default:
			d.add("function", f.Task, "%s is no longer called: the task is now %s in tasks.rs, so rename yours", f.Name, fault.Join(byTask[task.Name], 4))
		}
	}
}

func isSameFunction(a, b *wiring.Function) bool {
	return a.Name == b.Name && a.Kind == b.Kind && a.Output == b.Output && slices.Equal(a.Inputs, b.Inputs)
}

func wordFunction(f *wiring.Function) string {
	var parts []string
	if len(f.Inputs) > 0 {
		parts = append(parts, "reads "+fault.Join(f.Inputs, 8))
	}
	if f.Output != "" {
		parts = append(parts, "writes "+f.Output)
	}
	return cmp.Or(strings.Join(parts, " and "), "takes nothing")
}
