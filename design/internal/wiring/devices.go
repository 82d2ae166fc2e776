package wiring

import (
	"slices"

	"aimpipe/design/internal/model"
)

// splitByDevice works out which keys belong to one device, in a binary that has variant_env.
//
// One record says what the devices are: see deviceRecord. Another record is split by device too if it
// shares a variant with that one. Any other, such as one forecast for all, is whole on every device.
func (p *Program) splitByDevice() {
	if p.Binary.VariantEnv == "" || len(p.Keys) == 0 {
		return
	}
	leading, devices := p.deviceRecord(), map[string]bool{}
	for _, k := range p.Keys {
		if k.Definition == leading {
			devices[k.Variant] = true
			p.Variants = append(p.Variants, k.Variant)
		}
	}
	split := map[*model.Record]bool{}
	for _, k := range p.Keys {
		split[k.Definition] = split[k.Definition] || devices[k.Variant]
	}
	for _, k := range p.Keys {
		k.PerDevice = split[k.Definition]
		if k.PerDevice && !devices[k.Variant] {
			devices[k.Variant] = true
			p.Variants = append(p.Variants, k.Variant)
		}
	}
}

// deviceRecord is the first record with several keys that the program writes. Failing that, it is
// the first with several keys that it reads, then the first that it writes, and then the first of all.
func (p *Program) deviceRecord() *model.Record {
	count := map[*model.Record]int{}
	for _, k := range p.Keys {
		count[k.Definition]++
	}
	for _, fits := range []func(*Key) bool{
		func(k *Key) bool { return count[k.Definition] > 1 && k.Feeder != nil },
		func(k *Key) bool { return count[k.Definition] > 1 },
		func(k *Key) bool { return k.Feeder != nil },
	} {
		if i := slices.IndexFunc(p.Keys, fits); i >= 0 {
			return p.Keys[i].Definition
		}
	}
	return p.Keys[0].Definition
}

// OnDevice is the program as it runs for one of its Variants.
func (p *Program) OnDevice(variant string) *Program {
	device := *p
	device.Keys = slices.DeleteFunc(slices.Clone(p.Keys), func(k *Key) bool { return k.PerDevice && k.Variant != variant })
	return &device
}
