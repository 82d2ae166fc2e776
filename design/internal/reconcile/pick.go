package reconcile

import (
	"slices"

	"aimpipe/design/internal/wiring"
	"aimpipe/internal/fault"
)

// Pick returns the program of that binary. Given no name, it returns the one that fits the instance
// best: a binary, or else the hub, as which a design of several binaries can also run.
func Pick(plan *wiring.Plan, binary string, records []Observed) (*wiring.Program, error) {
	observed := byKey(records)
	if binary != "" {
		p, err := named(plan, binary)
		if err != nil {
			return nil, err
		}
		return onLikeliestDevice(p, observed), nil
	}
	if !plan.HasSeveralBinaries() {
		return onLikeliestDevice(plan.Programs[0], observed), nil
	}
	hub := plan.Hub()
	known := shared(hub, observed)
	best, least := hub, [2]int{}
	for _, p := range append(slices.Clip(plan.Programs), hub) {
		p = onLikeliestDevice(p, observed)
		both := shared(p, observed)
		if both == 0 {
			continue
		}
		var c Comparison
		c.keys(p, observed, false)
		// What counts first is the keys that only one side has, and then all other differences.
		misfit := [2]int{len(p.Keys) - both + known - both, len(c.Conflicts)}
		if best == hub && p != hub || slices.Compare(misfit[:], least[:]) < 0 {
			best, least = p, misfit
		}
	}
	return best, nil
}

// onLikeliestDevice narrows a binary that has variant_env to the variant whose keys the instance has.
func onLikeliestDevice(p *wiring.Program, observed map[string]*Observed) *wiring.Program {
	if p.Variants == nil {
		return p
	}
	count := map[string]int{}
	for _, k := range p.Keys {
		if k.PerDevice && observed[k.Name] != nil {
			count[k.Variant]++
		}
	}
	return p.OnDevice(slices.MaxFunc(p.Variants, func(a, b string) int { return count[a] - count[b] }))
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
