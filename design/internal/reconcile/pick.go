package reconcile

import (
	"cmp"
	"slices"

	"aimpipe/design/internal/wiring"
	"aimpipe/internal/fault"
)

// Pick returns the program of that binary. Given no name, it returns the one that fits the records
// best: a binary, or else the hub, as which a design of several binaries can also run.
func Pick(plan *wiring.Plan, binary string, records []Observed) (*wiring.Program, error) {
	if binary != "" {
		return named(plan, binary)
	}
	if !plan.HasSeveralBinaries() {
		return plan.Programs[0], nil
	}
	observed, hub := byKey(records), plan.Hub()
	known := shared(hub, observed)
	best, least := hub, [2]int{}
	for _, p := range append(slices.Clip(plan.Programs), hub) {
		both := shared(p, observed)
		if both == 0 {
			continue
		}
		var c Comparison
		c.keys(p, observed, false)
		// The keys that only one side has, and then all other differences.
		misfit := [2]int{len(p.Keys) - both + known - both, len(c.Conflicts)}
		if best == hub && p != hub || cmp.Or(misfit[0]-least[0], misfit[1]-least[1]) < 0 {
			best, least = p, misfit
		}
	}
	return best, nil
}

func named(plan *wiring.Plan, binary string) (*wiring.Program, error) {
	var names []string
	for _, p := range plan.Programs {
		if p.Binary.Name == binary || p.Crate == binary {
			return p, nil
		}
		if p.Binary.Name != "" {
			names = append(names, p.Binary.Name)
		}
	}
	return nil, fault.New(fault.CodeNotFound, "the design has no binary %s", fault.Quote(binary)).WithHint("%s", fault.Suggest(binary, names, "binaries"))
}

func shared(p *wiring.Program, observed map[string]*Observed) (count int) {
	for _, k := range p.Keys {
		if observed[k.Name] != nil {
			count++
		}
	}
	return count
}
